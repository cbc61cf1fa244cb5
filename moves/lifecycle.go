package moves

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/state"
)

// lifecycle is one attribute of a resource's lifecycle block. A plan's JSON has none of them.
type lifecycle struct {
	// resource is such as aws_vpc.main, and file is the path that declares it.
	resource, file string
	expr           hcl.Expression
}

// readLifecycles finds an attribute in the lifecycle blocks of a module. Mistakes are the engine's to report.
func readLifecycles(dir, attribute string, openTofu bool) (found []lifecycle) {
	names, _ := config.FileNames(dir, openTofu)
	for _, name := range names {
		path := filepath.Join(dir, name)
		src, _ := textfile.ReadRaw(path)
		if !bytes.Contains(src, []byte(attribute)) {
			continue
		}
		file, problems := textfile.Parse(src, name, strings.HasSuffix(name, ".json"))
		if problems.HasErrors() {
			continue
		}
		for _, resource := range config.Blocks(file.Body, "resource", "type", "name") {
			for _, block := range config.Blocks(resource.Body, "lifecycle") {
				if expr := config.Attribute(block.Body, attribute); expr != nil {
					found = append(found, lifecycle{strings.Join(resource.Labels, "."), path, expr})
				}
			}
		}
	}
	return found
}

// installedModules gives the folder of each module that init has recorded, by the prefix of its
// addresses, such as "module.a.module.b.". The root's prefix is empty.
func installedModules(root, dataDir string) map[string]string {
	text, _ := os.ReadFile(config.ManifestPath(dataDir)) // A root that calls no module has no manifest.
	dirs := map[string]string{"": root}
	for _, m := range config.ParseManifest(text) {
		if m.Key != "" {
			dirs["module."+strings.ReplaceAll(m.Key, ".", ".module.")+"."] = files.Resolve(root, filepath.FromSlash(m.Dir))
		}
	}
	return dirs
}

// ignoredChanges lists the paths under ignore_changes. An empty path stands for all.
type ignoredChanges []state.Path

// readIgnoredChanges returns the ignore_changes of each resource block.
func readIgnoredChanges(modules map[string]string, openTofu bool) map[string]ignoredChanges {
	byBlock := map[string]ignoredChanges{}
	for prefix, dir := range modules {
		for _, l := range readLifecycles(dir, "ignore_changes", openTofu) {
			items, problems := hcl.ExprList(l.expr)
			if problems.HasErrors() {
				byBlock[prefix+l.resource] = ignoredChanges{{}} // It is the keyword all.
			}
			for _, item := range items {
				byBlock[prefix+l.resource] = append(byBlock[prefix+l.resource], ignoredPath(item))
			}
		}
	}
	return byBlock
}

// ignoredPath ends before an index, since comparison does not look into lists. What it cannot read stands for all.
func ignoredPath(expr hcl.Expression) (path state.Path) {
	traversal, _ := hcl.RelTraversalForExpr(expr)
	if quoted, ok := config.Text(expr); ok {
		traversal, _ = hclsyntax.ParseTraversalAbs([]byte(quoted), "", hcl.InitialPos)
	}
	names, _ := namesIn(traversal)
	for _, name := range names {
		path = append(path, state.StringKey(name))
	}
	return path
}

// hides reports whether the engine would pass over a difference at path, or in a part of it.
func (ignored ignoredChanges) hides(path state.Path) bool {
	return slices.ContainsFunc(ignored, func(other state.Path) bool {
		shared := min(len(path), len(other))
		return slices.Equal(path[:shared], other[:shared])
	})
}

// allowDestroy turns prevent_destroy off in a module of the sandbox, and returns the resources that had it.
// The engine would refuse the very plan that shows what to pair. No line changes its number.
func allowDestroy(dir string, openTofu bool) (resources []string, err error) {
	// From the end of each file, so that an edit moves none of those still to be made.
	for _, l := range slices.Backward(readLifecycles(dir, "prevent_destroy", openTofu)) {
		src, err := textfile.ReadRaw(l.file)
		if err != nil {
			return nil, err
		}
		place := l.expr.Range()
		old := place.SliceBytes(src)
		if string(old) == "false" {
			continue
		}
		off := "false" + strings.Repeat("\n", bytes.Count(old, []byte("\n")))
		if err := sandbox.WriteFile(l.file, slices.Replace(src, place.Start.Byte, place.End.Byte, []byte(off)...)); err != nil {
			return nil, err
		}
		resources = append(resources, l.resource)
	}
	return resources, nil
}
