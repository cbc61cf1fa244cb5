package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Syntax gives a file's syntax tree, or for JSON that of each string.
func Syntax(file *hcl.File) (nodes []hclsyntax.Node) {
	if native, ok := file.Body.(*hclsyntax.Body); ok {
		return []hclsyntax.Node{native}
	}
	tree, _ := jsontree.Parse(file.Bytes)
	for _, text := range jsontree.Leaves(tree) {
		if textfile.CheckTemplate([]byte(text)) == nil {
			template, _ := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
			nodes = append(nodes, template)
		}
	}
	return nodes
}

// Visit calls visit for the nodes and all below them.
func Visit(nodes []hclsyntax.Node, visit func(hclsyntax.Node)) {
	for _, top := range nodes {
		_ = hclsyntax.VisitAll(top, func(node hclsyntax.Node) hcl.Diagnostics {
			visit(node)
			return nil
		})
	}
}

// StepName gives the attribute name or string key at one step of a reference, or "".
func StepName(reference hcl.Traversal, step int) string {
	if step >= len(reference) {
		return ""
	}
	switch step := reference[step].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if key := step.Key; key.Type() == cty.String && key.IsKnown() && !key.IsNull() {
			return key.AsString()
		}
	}
	return ""
}
