package provisioners

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Resource names a resource block: its module's key, and such as "a.b".
type Resource struct{ Module, Address string }

// Remove returns the files that had provisioners or action triggers, without them, and how many provisioners
// each resource runs when it is created. What those refer to stays among the resource's dependencies.
func Remove(sources []planfile.Source) (changed []planfile.Source, onCreate map[Resource]int, err error) {
	onCreate = map[Resource]int{}
	for _, source := range sources {
		resources, err := resourcesOf(source, "provisioner", "action_trigger")
		if err != nil {
			return nil, nil, err
		}
		var splices []textfile.Splice
		for _, r := range resources {
			removed := r.triggers
			if len(r.provisioners) > 0 {
				removed = slices.Concat(removed, r.provisioners, r.connections)
				creating := slices.DeleteFunc(slices.Clone(r.provisioners), runsOnDestroy)
				key := Resource{source.Module, r.address}
				onCreate[key] = max(onCreate[key], len(creating)) // an override file has the resource again
				at := r.provisioners[0].TypeRange.Start.Byte
				splices = append(splices, textfile.Splice{Start: at, End: at, Text: referringTo(slices.Concat(creating, r.connections), isJSON(source))})
			}
			for _, block := range removed {
				splices = append(splices, removal(block))
			}
		}
		if splices != nil {
			// In JSON one key can stand for several blocks.
			source.Text = textfile.Spliced(source.Text, slices.Compact(splices))
			changed = append(changed, source)
		}
	}
	return changed, onCreate, checkGone(changed)
}

func runsOnDestroy(provisioner block) bool {
	when := attributeOf(provisioner.Body, "when")
	return when != nil && hcl.ExprAsKeyword(when.Expr) == "destroy"
}

// removal takes a block out. In JSON it gives the block the key of a comment.
func removal(block block) textfile.Splice {
	if block.native != nil {
		return textfile.Splice{Start: block.TypeRange.Start.Byte, End: block.native.CloseBraceRange.End.Byte}
	}
	return textfile.Splice{Start: block.TypeRange.Start.Byte, End: block.TypeRange.End.Byte, Text: `"//"`}
}

// referringTo writes a connection block with all the references of the blocks. With no provisioner, the engine never evaluates it.
func referringTo(blocks []block, asJSON bool) string {
	references := map[string]bool{}
	for _, block := range blocks {
		for _, each := range append(blocksOf(block.Body, "connection", 0), block) {
			attributes, _ := each.Body.JustAttributes() // which it returns even beside a block
			delete(attributes, "when")
			delete(attributes, "on_failure")
			for _, attribute := range attributes {
				for _, reference := range attribute.Expr.Variables() {
					references[string(hclwrite.TokensForTraversal(reference).Bytes())] = true
				}
			}
		}
	}
	list := "[" + strings.Join(slices.Sorted(maps.Keys(references)), ", ") + "]"
	switch {
	case len(references) == 0:
		return ""
	case asJSON:
		return fmt.Sprintf(`"connection": {"host": %s}, `, jsontree.Marshal("${"+list+"}"))
	}
	return "connection { host = " + list + " }\n"
}

// checkGone makes sure, since a provisioner that is left would run a second time.
func checkGone(sources []planfile.Source) error {
	for _, source := range sources {
		resources, err := resourcesOf(source, "")
		if err != nil || slices.ContainsFunc(resources, func(r resource) bool { return len(r.provisioners)+len(r.triggers) > 0 }) {
			return fmt.Errorf("the provisioners of %s cannot be left out", source.Path)
		}
	}
	return nil
}
