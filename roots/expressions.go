package roots

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
)

// expressions holds the parts of a module that may lead to another root, or to a file.
type expressions struct {
	locals map[string]hcl.Expression
	// remoteStates holds the arguments of each terraform_remote_state block, by its name.
	remoteStates map[string]hcl.Attributes
	// outputsUsed names the outputs that are taken from each of those. "" stands for any.
	outputsUsed map[string][]string
	// fileCalls are the calls of functions that read files.
	fileCalls []*hclsyntax.FunctionCallExpr
	// pathLike are the strings that look like a path, whatever is done with them.
	pathLike []*hclsyntax.TemplateExpr
}

func (r *repository) expressionsOf(m *config.Module) *expressions {
	if r.expressions[m] == nil {
		r.expressions[m] = readExpressions(m)
	}
	return r.expressions[m]
}

func readExpressions(m *config.Module) *expressions {
	x := &expressions{locals: map[string]hcl.Expression{}, remoteStates: map[string]hcl.Attributes{}, outputsUsed: map[string][]string{}}
	for _, block := range m.Blocks("locals") {
		attrs, _ := block.Body.JustAttributes()
		for name, attr := range attrs {
			x.locals[name] = attr.Expr
		}
	}
	for _, block := range m.Blocks("data", "type", "name") {
		if name := block.Labels[1]; block.Labels[0] == engine.RemoteStateType {
			x.remoteStates[name] = merged(x.remoteStates[name], config.Attributes(block.Body, "backend", "config", "workspace"))
		}
	}
	for _, file := range m.Files {
		config.Visit(config.Syntax(file), x.note)
	}
	return x
}

func (x *expressions) note(node hclsyntax.Node) {
	switch node := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		if engine.ReadsFiles(node.Name) && len(node.Args) > 0 {
			x.fileCalls = append(x.fileCalls, node)
		}
	case *hclsyntax.TemplateExpr:
		if slices.ContainsFunc(node.Parts, looksLikePath) {
			x.pathLike = append(x.pathLike, node)
		}
	case *hclsyntax.ScopeTraversalExpr:
		// data.terraform_remote_state.NAME.outputs.OUTPUT
		if reference := node.Traversal; reference.RootName() == "data" && config.StepName(reference, 1) == engine.RemoteStateType {
			name, output := config.StepName(reference, 2), ""
			if config.StepName(reference, 3) == "outputs" {
				output = config.StepName(reference, 4)
			}
			x.outputsUsed[name] = append(x.outputsUsed[name], output)
		}
	}
}

func looksLikePath(part hclsyntax.Expression) bool {
	switch part := part.(type) {
	case *hclsyntax.LiteralValueExpr:
		text, _ := asText(part.Val)
		return strings.Contains(text, "../") || strings.Contains(text, "/..") || text == ".."
	case *hclsyntax.ScopeTraversalExpr:
		return part.Traversal.RootName() == "path"
	}
	return false
}

// outputsOf names the outputs that are used of a remote state, or gives nil if any may be.
func (x *expressions) outputsOf(name string) []string {
	if slices.Contains(x.outputsUsed[name], "") {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(x.outputsUsed[name])))
}
