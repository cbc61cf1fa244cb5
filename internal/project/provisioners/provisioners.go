// Package provisioners edits the provisioners in the configuration that a private copy of a plan holds.
package provisioners

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// resource is a resource or removed block, with those of its blocks that run something or say how.
type resource struct {
	// address is such as "a.b", and empty for a removed block.
	address                             string
	provisioners, connections, triggers []block
}

// block is one of either syntax. native is nil in JSON.
type block struct {
	*hcl.Block
	native *hclsyntax.Block
}

func isJSON(source planfile.Source) bool { return strings.HasSuffix(source.Path, ".json") }

// blocksOf returns the blocks of a type that has so many labels.
func blocksOf(body hcl.Body, kind string, labels int) (blocks []block) {
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, b := range native.Blocks {
			if b.Type == kind && len(b.Labels) == labels {
				blocks = append(blocks, block{b.AsHCLBlock(), b})
			}
		}
		return blocks
	}
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: make([]string, labels)}}}
	content, _, _ := body.PartialContent(schema) // the engine has accepted the configuration
	for _, b := range content.Blocks {
		blocks = append(blocks, block{Block: b})
	}
	return blocks
}

// attributeOf returns nil if the body has none of that name.
func attributeOf(body hcl.Body, name string) *hcl.Attribute {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	return content.Attributes[name]
}

// resourcesOf reads a file, unless it has none of the words. JSON can spell a word with escapes.
func resourcesOf(source planfile.Source, words ...string) (resources []resource, err error) {
	if isJSON(source) {
		words = append(words, `\u00`)
	}
	if !slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(source.Text, []byte(word)) }) {
		return nil, nil
	}
	file, problems := textfile.Parse(source.Text, source.Path, isJSON(source))
	if problems.HasErrors() {
		return nil, fmt.Errorf("%s cannot be read", source.Path)
	}
	for _, block := range slices.Concat(blocksOf(file.Body, "resource", 2), blocksOf(file.Body, "removed", 0)) {
		r := resource{
			address:      strings.Join(block.Labels, "."),
			provisioners: blocksOf(block.Body, "provisioner", 1),
			connections:  blocksOf(block.Body, "connection", 0),
		}
		for _, lifecycle := range blocksOf(block.Body, "lifecycle", 0) {
			r.triggers = append(r.triggers, blocksOf(lifecycle.Body, "action_trigger", 0)...)
		}
		resources = append(resources, r)
	}
	return resources, nil
}
