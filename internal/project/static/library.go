package static

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Library keeps what has been read from modules, which many roots may share. It is not safe for concurrent use.
type Library struct {
	modules map[*config.Module]*module
	facts   map[hcl.Expression]*facts
	// pure has the functions that need no root, and a stand-in for each other one that has been met.
	pure *hcl.EvalContext
}

// NewLibrary returns an empty library.
func NewLibrary() *Library {
	return &Library{modules: map[*config.Module]*module{}, facts: map[hcl.Expression]*facts{}, pure: &hcl.EvalContext{Functions: pureFunctions()}}
}

// module is a module's blocks, with its override files applied.
type module struct {
	*config.Module
	// blocks is keyed by names such as "resource.aws_vpc.main" and "output.id". Those with no name of their own are numbered.
	blocks map[string]*block
	// The rest are in sorted order.
	blockNames, outputNames, callNames []string
	locals                             map[string]hcl.Expression
}

// block is a block of any kind. A nil one has no arguments.
type block struct {
	kind      string
	labels    []string
	arguments hcl.Attributes
	nested    []*block
}

func (b *block) argument(name string) hcl.Expression {
	if b == nil || b.arguments[name] == nil {
		return nil
	}
	return b.arguments[name].Expr
}

func (b *block) add(body hcl.Body) {
	arguments, _ := body.JustAttributes() // it complains of nested blocks, and gives the attributes
	maps.Copy(b.arguments, arguments)
	native, _ := body.(*hclsyntax.Body)
	for i := 0; native != nil && i < len(native.Blocks); i++ {
		inner := &block{kind: native.Blocks[i].Type, labels: native.Blocks[i].Labels, arguments: hcl.Attributes{}}
		inner.add(native.Blocks[i].Body)
		b.nested = append(b.nested, inner)
	}
}

var blockSchema = func() *hcl.BodySchema {
	schema := &hcl.BodySchema{}
	for labels, kinds := range []string{"locals terraform import removed", "variable output module provider check", "resource data ephemeral action"} {
		for kind := range strings.FieldsSeq(kinds) {
			schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: kind, LabelNames: []string{"type", "name"}[:labels]})
		}
	}
	return schema
}()

func (l *Library) module(source *config.Module) *module {
	if l.modules[source] != nil {
		return l.modules[source]
	}
	m := &module{Module: source, blocks: map[string]*block{}, locals: map[string]hcl.Expression{}, callNames: slices.Sorted(maps.Keys(source.Calls))}
	for _, file := range source.Files {
		content, _, _ := file.Body.PartialContent(blockSchema) // the engine reports mistakes
		for _, found := range content.Blocks {
			m.add(found)
		}
	}
	m.blockNames = slices.Sorted(maps.Keys(m.blocks))
	for _, name := range m.blockNames {
		if output, isOutput := strings.CutPrefix(name, "output."); isOutput {
			m.outputNames = append(m.outputNames, output)
		}
	}
	l.modules[source] = m
	return m
}

func (m *module) add(found *hcl.Block) {
	name := strings.Join(append([]string{found.Type}, found.Labels...), ".")
	if len(found.Labels) == 0 || found.Type == "provider" {
		name += "." + found.DefRange.String()
	}
	if m.blocks[name] == nil {
		m.blocks[name] = &block{kind: found.Type, labels: found.Labels, arguments: hcl.Attributes{}}
	}
	b := m.blocks[name]
	b.add(found.Body)
	for local, attr := range b.arguments {
		if b.kind == "locals" {
			m.locals[local] = attr.Expr
		}
	}
	for _, inner := range b.nested {
		if b.kind == "check" && inner.kind == "data" && len(inner.labels) == 2 {
			m.blocks["data."+strings.Join(inner.labels, ".")] = inner
		}
	}
}

// facts is what can be told of an expression without evaluating it.
type facts struct {
	references []hcl.Traversal
	// native is the expression itself, or for one in JSON the template in each of its strings.
	native []hclsyntax.Expression
	// readsFiles says that it calls a function which does.
	readsFiles bool
	// tooDeep says that a string of JSON, which evaluation would parse with no limit, passes the limit on nesting.
	tooDeep bool
}

func (l *Library) factsOf(expr hcl.Expression) *facts {
	if l.facts[expr] != nil {
		return l.facts[expr]
	}
	f := &facts{}
	l.facts[expr] = f
	if native, ok := expr.(hclsyntax.Expression); ok {
		f.native = []hclsyntax.Expression{native}
	} else if f.native, f.tooDeep = templatesIn(expr); f.tooDeep {
		return f
	}
	f.references = expr.Variables()
	for _, native := range f.native {
		config.Visit([]hclsyntax.Node{native}, func(node hclsyntax.Node) {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				f.readsFiles = f.readsFiles || engine.ReadsFiles(call.Name) || strings.HasSuffix(call.Name, "templatestring")
				if _, known := l.pure.Functions[call.Name]; !known {
					l.pure.Functions[call.Name] = unknownFunction
				}
			}
		})
	}
	return f
}

func templatesIn(expr hcl.Expression) (templates []hclsyntax.Expression, tooDeep bool) {
	literal, _ := expr.Value(nil) // without a context, strings come as they are written
	texts := leaves(literal)
	for _, part := range cty.DeepValues(literal) {
		if part.Type().IsObjectType() {
			texts = slices.AppendSeq(texts, maps.Keys(part.Type().AttributeTypes()))
		}
	}
	for _, text := range texts {
		if textfile.CheckTemplate([]byte(text)) != nil {
			return nil, true
		}
		if template, mistakes := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos); !mistakes.HasErrors() {
			templates = append(templates, template)
		}
	}
	return templates, false
}
