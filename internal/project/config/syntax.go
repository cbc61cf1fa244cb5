package config

import (
	"math/big"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Blocks returns the body's blocks of one type.
func Blocks(body hcl.Body, kind string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
	return content.Blocks
}

// Attribute returns the expression of one of the body's attributes, or nil.
func Attribute(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attr := content.Attributes[name]; attr != nil {
		return attr.Expr
	}
	return nil
}

// Text gives the value of a constant string, number or boolean as text. The expression may be nil.
func Text(expr hcl.Expression) (string, bool) {
	if expr == nil {
		return "", false
	}
	value, problems := expr.Value(nil)
	if problems.HasErrors() {
		return "", false
	}
	return ValueText(value)
}

// ValueText gives a known string, number or boolean as text.
func ValueText(value cty.Value) (string, bool) {
	if value.Type() == cty.Number && value.IsKnown() && !value.IsNull() {
		// The conversion below is a hundred times slower, and every count.index comes here.
		if whole, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact {
			return strconv.FormatInt(whole, 10), true
		}
	}
	text, err := convert.Convert(value, cty.String)
	if err != nil || !text.IsKnown() || text.IsNull() {
		return "", false
	}
	return text.AsString(), true
}

// MayBeTrue reports whether a switch such as sensitive is set, and not to false. The expression may be nil.
func MayBeTrue(expr hcl.Expression) bool {
	text, _ := Text(expr)
	return expr != nil && text != "false"
}

// Syntax gives a file's syntax tree, or for JSON that of each string.
func Syntax(file *hcl.File) (nodes []hclsyntax.Node) {
	if native, ok := file.Body.(*hclsyntax.Body); ok {
		return []hclsyntax.Node{native}
	}
	for _, text := range jsontree.Leaves(jsontree.Tree(file.Bytes)) {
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
