package static

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
)

// Unknown stands in a text for a part that is not known, which may be any text.
const Unknown = engine.UnknownSetting

var unknownText = []string{Unknown}

// Fits reports whether a text with [Unknown] parts may turn out to be the other.
func Fits(pattern, text string) bool {
	parts := strings.Split(pattern, Unknown)
	if len(parts) == 1 {
		return pattern == text
	}
	rest, found := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, rest, found = strings.Cut(rest, part)
		}
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}

// leaves gives the known strings in a value.
func leaves(value cty.Value) (texts []string) {
	for _, part := range cty.DeepValues(value) {
		if part.Type() == cty.String && part.IsKnown() && !part.IsNull() {
			texts = append(texts, part.AsString())
		}
	}
	return texts
}

// textsOf gives each string that an expression's value may be or hold.
func (p place) textsOf(expr hcl.Expression) []string {
	value := p.value(expr)
	if text, known := config.ValueText(value); known {
		return []string{text}
	}
	texts := leaves(value)
	if value.IsWhollyKnown() {
		return texts
	}
	facts := p.root.library.factsOf(expr)
	if facts.tooDeep || p.root.steps > mostSteps {
		return unknownText
	}
	for _, native := range facts.native {
		texts = append(texts, p.sketch(native)...)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// handsOn lists the functions whose result holds only strings that their arguments hold.
var handsOn = strings.Fields("abspath coalesce coalescelist compact concat distinct element flatten lookup merge nonsensitive one sensitive tolist tomap toset tostring try values")

// sketch is textsOf for an expression whose value is not wholly known.
func (p place) sketch(expr hclsyntax.Expression) (texts []string) {
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		texts = []string{""}
		for _, part := range expr.Parts {
			texts = p.joined(texts, p.textsOf(part))
		}
		return texts
	case *hclsyntax.ScopeTraversalExpr:
		return p.sketchReference(expr.Traversal)
	case *hclsyntax.FunctionCallExpr:
		if expr.Name == "format" && len(expr.Args) > 0 && !expr.ExpandFinal {
			return p.sketchFormat(expr.Args)
		}
		if slices.Contains(handsOn, expr.Name) {
			return p.textsOfParts(expr)
		}
	case *hclsyntax.ConditionalExpr, *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.ForExpr, *hclsyntax.IndexExpr, *hclsyntax.TemplateWrapExpr, *hclsyntax.ParenthesesExpr:
		return p.textsOfParts(expr)
	case *hclsyntax.RelativeTraversalExpr:
		if indexed, ok := expr.Source.(*hclsyntax.IndexExpr); ok {
			if reference, ok := indexed.Collection.(*hclsyntax.ScopeTraversalExpr); ok {
				return p.sketchReference(slices.Concat(reference.Traversal, hcl.Traversal{hcl.TraverseIndex{Key: cty.Zero}}, expr.Traversal))
			}
		}
	}
	// The result may still be made of a path among the parts.
	p.root.reads.name(p.textsOfParts(expr))
	return unknownText
}

// textsOfParts leaves out the parts that only choose among the others.
func (p place) textsOfParts(expr hclsyntax.Expression) (texts []string) {
	for at, part := range p.parts(expr) {
		if !part.chooses {
			texts = append(texts, at.textsOf(part.expr)...)
		}
	}
	return texts
}

// joined gives each start with each end.
func (p place) joined(starts, ends []string) (texts []string) {
	const most = 64
	if len(starts)*len(ends) > most || len(ends) == 0 {
		p.root.reads.name(ends)
		ends = unknownText
	}
	for _, start := range starts {
		for _, end := range ends {
			texts = append(texts, start+end)
		}
	}
	return texts
}

var verb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]`)

func (p place) sketchFormat(args []hclsyntax.Expression) []string {
	format, known := config.ValueText(p.value(args[0]))
	verbs, between := verb.FindAllString(format, -1), verb.Split(format, -1)
	isPlain := func(verb string) bool { return verb == "%s" || verb == "%d" || verb == "%v" }
	if !known || len(verbs) != len(args)-1 || slices.ContainsFunc(verbs, func(verb string) bool { return !isPlain(verb) }) {
		for _, arg := range args {
			p.root.reads.name(p.textsOf(arg))
		}
		return []string{between[0] + Unknown + between[len(between)-1]}
	}
	texts := between[:1]
	for i, arg := range args[1:] {
		texts = p.joined(p.joined(texts, p.textsOf(arg)), between[i+1:i+2])
	}
	return texts
}

func (p place) sketchReference(reference hcl.Traversal) []string {
	kind, name := reference.RootName(), config.StepName(reference, 1)
	if _, isBound := p.bound[kind]; isBound || p.inTemplate {
		return unknownText
	}
	switch kind {
	case "var", "local":
		return p.textsOfName(kind + "." + name)
	case "module":
		return p.sketchOutput(name, reference)
	case "data", "ephemeral":
		return p.sketchArgument(kind+"."+name+"."+config.StepName(reference, 2), reference[min(3, len(reference)):])
	}
	return p.sketchArgument("resource."+kind+"."+name, reference[min(2, len(reference)):])
}

func (m *instance) remembered(name string, work func() []string) []string {
	if _, met := m.texts[name]; !met {
		m.texts[name] = unknownText // which ends a cycle
		m.texts[name] = work()
	}
	return m.texts[name]
}

func (m *instance) textsOfName(name string) []string {
	return m.remembered(name, func() []string {
		if at, expr := m.definition(name); expr != nil {
			// A variable's type may add defaults.
			return append(leaves(m.named(name)), at.textsOf(expr)...)
		}
		return unknownText
	})
}

func (m *instance) sketchOutput(call string, reference hcl.Traversal) (texts []string) {
	r := m.called(call)
	if r.outputIn(reference) == "" || r.modules == nil {
		return unknownText
	}
	for _, child := range r.modules {
		texts = append(texts, child.textsOfName("output."+r.outputIn(reference))...)
	}
	return texts
}

// sketchArgument takes an attribute of a resource to be what its block gives it, as the path of an archive is.
func (m *instance) sketchArgument(name string, rest hcl.Traversal) []string {
	b := m.blocks[name]
	argument := config.StepName(rest, 0)
	if b.argument("count") != nil || b.argument("for_each") != nil {
		argument = config.StepName(rest, 1)
	}
	if b.argument(argument) == nil {
		return unknownText
	}
	return m.remembered(name+"."+argument, func() (texts []string) {
		for _, at := range (place{instance: m}).repeat(b).places {
			texts = append(texts, at.textsOf(b.argument(argument))...)
		}
		return texts
	})
}

// part is an expression within another.
type part struct {
	expr hclsyntax.Expression
	// chooses says that it is a condition, a key or the like, whose value is not in the result.
	chooses bool
}

// parts gives the expressions directly within one, each as often as it is evaluated.
func (p place) parts(expr hclsyntax.Expression) iter.Seq2[place, part] {
	var choosing, values []hclsyntax.Expression
	switch expr := expr.(type) {
	case *hclsyntax.ForExpr:
		return p.partsOfLoop(expr)
	case *hclsyntax.ConditionalExpr:
		choosing = append(choosing, expr.Condition)
		condition, _ := config.ValueText(p.value(expr.Condition))
		if condition != "false" {
			values = append(values, expr.TrueResult)
		}
		if condition != "true" {
			values = append(values, expr.FalseResult)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range expr.Items {
			choosing = append(choosing, item.KeyExpr)
			values = append(values, item.ValueExpr)
		}
	case *hclsyntax.IndexExpr:
		choosing = append(choosing, expr.Key)
		values = append(values, expr.Collection)
	default:
		values = operands(expr)
	}
	return func(yield func(place, part) bool) {
		for i, expr := range slices.Concat(choosing, values) {
			if !yield(p, part{expr, i < len(choosing)}) {
				return
			}
		}
	}
}

func operands(expr hclsyntax.Expression) []hclsyntax.Expression {
	switch expr := expr.(type) {
	case *hclsyntax.FunctionCallExpr:
		return expr.Args
	case *hclsyntax.TemplateExpr:
		return expr.Parts
	case *hclsyntax.TupleConsExpr:
		return expr.Exprs
	case *hclsyntax.BinaryOpExpr:
		return []hclsyntax.Expression{expr.LHS, expr.RHS}
	case *hclsyntax.UnaryOpExpr:
		return []hclsyntax.Expression{expr.Val}
	case *hclsyntax.TemplateWrapExpr:
		return []hclsyntax.Expression{expr.Wrapped}
	case *hclsyntax.TemplateJoinExpr:
		return []hclsyntax.Expression{expr.Tuple}
	case *hclsyntax.ParenthesesExpr:
		return []hclsyntax.Expression{expr.Expression}
	case *hclsyntax.ObjectConsKeyExpr:
		return []hclsyntax.Expression{expr.Wrapped}
	case *hclsyntax.RelativeTraversalExpr:
		return []hclsyntax.Expression{expr.Source}
	case *hclsyntax.SplatExpr:
		return []hclsyntax.Expression{expr.Source, expr.Each}
	}
	return nil
}

func (p place) partsOfLoop(loop *hclsyntax.ForExpr) iter.Seq2[place, part] {
	return func(yield func(place, part) bool) {
		collection := p.value(loop.CollExpr)
		if !yield(p, part{loop.CollExpr, collection.IsWhollyKnown()}) {
			return
		}
		for key, value := range elements(collection) {
			at := p.with(loop.KeyVar, key).with(loop.ValVar, value)
			inner := []part{{loop.CondExpr, true}, {loop.KeyExpr, true}, {loop.ValExpr, false}}
			if loop.CondExpr != nil && at.value(loop.CondExpr).RawEquals(cty.False) {
				inner = inner[:1]
			}
			for _, each := range inner {
				if p.root.steps > mostSteps || each.expr != nil && !yield(at, each) {
					return
				}
			}
		}
	}
}
