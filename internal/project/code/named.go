package code

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Named lists the files and folders whose paths stand in the configuration. Those of provider and
// backend blocks are left out: they hold credentials, which differ from job to job.
func Named(snapshot *project.Snapshot) []string {
	return named(snapshot, func(block *hclsyntax.Block) []hclsyntax.Node {
		if block.Type == "provider" || block.Type == "terraform" || block.Type == "ephemeral" {
			return nil
		}
		return []hclsyntax.Node{block}
	})
}

// NamedByProvisioners is [Named] for provisioners alone, whose settings are not in a plan.
func NamedByProvisioners(snapshot *project.Snapshot) []string {
	return named(snapshot, func(block *hclsyntax.Block) (nodes []hclsyntax.Node) {
		for _, inner := range block.Body.Blocks {
			if inner.Type != "provisioner" {
				continue
			}
			for _, attr := range inner.Body.Attributes { // and not its connection, whose key may differ
				nodes = append(nodes, attr)
			}
		}
		return nodes
	})
}

func named(snapshot *project.Snapshot, pick func(*hclsyntax.Block) []hclsyntax.Node) []string {
	var words []string
	for _, m := range snapshot.Modules {
		for _, file := range m.Files {
			nodes := config.Syntax(file)
			if body, native := file.Body.(*hclsyntax.Body); native {
				nodes = nil
				for _, block := range body.Blocks {
					nodes = append(nodes, pick(block)...)
				}
			}
			for _, text := range texts(nodes, relative(snapshot.Dir, m.Dir)) {
				words = append(words, text)
				words = append(words, strings.FieldsFunc(redirection.ReplaceAllString(text, ""), isShellSeparator)...)
			}
		}
	}
	return Existing(snapshot.Dir, words)
}

// redirection fits the file to which a command writes.
var redirection = regexp.MustCompile(`(>>?|\btee( -a)?)\s*\S+`)

func isShellSeparator(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;&|<()@", r) }

// texts gives the strings below the nodes, with "*" for each part that is neither a literal nor a path.
func texts(nodes []hclsyntax.Node, moduleDir string) (all []string) {
	config.Visit(nodes, func(node hclsyntax.Node) {
		template, ok := node.(*hclsyntax.TemplateExpr)
		if !ok {
			return
		}
		var text strings.Builder
		for _, part := range template.Parts {
			text.WriteString(partText(part, moduleDir))
		}
		all = append(all, text.String())
	})
	return all
}

func partText(part hclsyntax.Expression, moduleDir string) string {
	switch part := part.(type) {
	case *hclsyntax.LiteralValueExpr:
		if part.Val.Type() == cty.String && part.Val.IsKnown() && !part.Val.IsNull() {
			return part.Val.AsString()
		}
	case *hclsyntax.ScopeTraversalExpr:
		if part.Traversal.RootName() == "path" && config.StepName(part.Traversal, 1) == "module" {
			return filepath.ToSlash(moduleDir)
		} else if part.Traversal.RootName() == "path" {
			return "."
		}
	}
	return "*"
}

// Existing picks the texts that are the path of a file, or of a folder with a slash in it, and
// expands "*" in those that have a name besides. It leaves out absolute paths outside the root
// module, and the folders that hold the root.
func Existing(root string, texts []string) (paths []string) {
	entries, _ := os.ReadDir(root)
	starts := map[string]bool{".": true, "..": true}
	for _, entry := range entries {
		starts[entry.Name()] = true
	}
	const longestPath = 4096
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		path := relative(root, text)
		start, _, hasSlash := strings.Cut(filepath.ToSlash(path), "/")
		if !starts[start] || len(path) > longestPath {
			continue
		}
		for _, found := range expand(root, path) {
			full := files.Resolve(root, found)
			info, err := os.Stat(full)
			if err == nil && (!info.IsDir() || hasSlash && !files.Within(files.Physical(full), files.Physical(root))) {
				paths = append(paths, found)
			}
		}
	}
	return paths
}

func expand(root, pattern string) []string {
	before, after, wild := strings.Cut(pattern, "*")
	if !wild {
		return []string{filepath.Clean(pattern)}
	}
	dir, start := filepath.Split(before)
	if filepath.Clean(dir) == "." && strings.Trim(start+after, "*/") == "" {
		return nil // it could be anything
	}
	names, _ := fs.Glob(os.DirFS(files.Resolve(root, dir)), start+"*"+after)
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}
