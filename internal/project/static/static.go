// Package static evaluates a configuration as far as that needs no provider. What a
// provider or the cloud decides is unknown, and so is whatever this package cannot
// work out: a value that it calls known is the engine's.
package static

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/state"
)

// mostSteps bounds the work on one root. Past it, all is unknown.
const mostSteps = 2_000_000

// Input describes a root module as one run would see it.
type Input struct {
	// Tree has absolute paths.
	Tree      *config.Tree
	Workspace string
	// Variable gives the value that the run has for a variable. It reports false for one that keeps its default.
	Variable func(name string) (cty.Value, bool)
}

// Root is a root module under evaluation. It is not safe for concurrent use.
type Root struct {
	Input
	library   *Library
	top       *instance
	functions *hcl.EvalContext
	steps     int
	// templates counts the template files that are being rendered, one inside the other.
	templates int
	reads     Reads
}

// Root starts to evaluate a root. Each value is worked out when it is first needed.
func (l *Library) Root(in Input) *Root {
	r := &Root{Input: in, library: l}
	r.top = r.newInstance(in.Tree.Root)
	return r
}

// instance is one instance of a module.
type instance struct {
	root *Root
	*module
	// call is as in [config.Tree.ByCall]. The address is such as `module.a["x"].`, with Unknown for a key that is not known.
	call, address string
	// caller is where the module block's arguments are evaluated. Both are zero in the root.
	caller    place
	arguments hcl.Attributes

	values   map[string]cty.Value
	texts    map[string][]string
	children map[string]*repetition
}

func (r *Root) newInstance(m *config.Module) *instance {
	return &instance{root: r, module: r.library.module(m), values: map[string]cty.Value{}, texts: map[string][]string{}, children: map[string]*repetition{}}
}

// place is where an expression stands: in a module, and within the blocks and loops that bind names such as "each".
type place struct {
	*instance
	bound map[string]cty.Value
	// inTemplate says that only the bound names exist.
	inTemplate bool
}

func (p place) with(name string, value cty.Value) place {
	bound := map[string]cty.Value{}
	maps.Copy(bound, p.bound)
	bound[name] = value
	p.bound = bound
	return p
}

func (p place) value(expr hcl.Expression) cty.Value {
	p.root.steps++
	facts := p.root.library.factsOf(expr)
	if facts.tooDeep || p.root.steps > mostSteps {
		return cty.DynamicVal
	}
	members := map[string]map[string]cty.Value{}
	context := p.root.context().NewChild()
	context.Variables = map[string]cty.Value{}
	for _, reference := range facts.references {
		kind, name := reference.RootName(), config.StepName(reference, 1)
		if value, isBound := p.bound[kind]; isBound {
			context.Variables[kind] = value
		} else if p.inTemplate || name == "" || !isEvaluated[kind] {
			context.Variables[kind] = cty.DynamicVal
		} else if members[kind] == nil {
			members[kind] = map[string]cty.Value{name: p.lookUp(kind, name, facts.references)}
		} else if _, done := members[kind][name]; !done {
			members[kind][name] = p.lookUp(kind, name, facts.references)
		}
	}
	for kind, values := range members {
		if _, whole := context.Variables[kind]; !whole {
			context.Variables[kind] = cty.ObjectVal(values)
		}
	}
	value, mistakes := expr.Value(context)
	if mistakes.HasErrors() && value.IsWhollyKnown() {
		return cty.DynamicVal
	}
	return value
}

var isEvaluated = map[string]bool{"var": true, "local": true, "module": true, "path": true, "terraform": true, "tofu": true}

// lookUp gives one named value. The references tell which outputs of a module are wanted.
func (m *instance) lookUp(kind, name string, references []hcl.Traversal) cty.Value {
	dir := m.root.Tree.Root.Dir
	switch kind + "." + name {
	case "path.module":
		relative, _ := filepath.Rel(dir, m.Dir) // it fails across volumes
		return cty.StringVal(filepath.ToSlash(cmp.Or(relative, m.Dir)))
	case "path.root":
		return cty.StringVal(".")
	case "path.cwd":
		return cty.StringVal(filepath.ToSlash(dir))
	case "terraform.workspace", "tofu.workspace":
		return cty.StringVal(m.root.Workspace)
	}
	if kind == "module" {
		return m.outputs(name, references)
	}
	return m.named(kind + "." + name)
}

// named gives the value of a name such as "var.size", "local.tags" or "output.id".
func (m *instance) named(name string) cty.Value {
	if _, met := m.values[name]; met {
		return m.values[name]
	}
	m.values[name] = cty.DynamicVal // which ends a cycle
	if variable, isVariable := strings.CutPrefix(name, "var."); isVariable {
		m.values[name] = m.variable(variable)
	} else if at, expr := m.definition(name); expr != nil {
		m.values[name] = at.value(expr)
	}
	return m.values[name]
}

// definition returns the expression that gives a name its value, and where that stands. It is nil if there is none.
func (m *instance) definition(name string) (place, hcl.Expression) {
	here := place{instance: m}
	switch kind, rest, _ := strings.Cut(name, "."); {
	case kind == "var" && m.arguments[rest] != nil:
		return m.caller, m.arguments[rest].Expr
	case kind == "local":
		return here, m.locals[rest]
	case kind == "output":
		return here, m.blocks[name].argument("value")
	}
	return here, nil
}

func (m *instance) variable(name string) cty.Value {
	declaration := m.blocks["variable."+name]
	value, given := cty.DynamicVal, false
	if at, expr := m.definition("var." + name); expr != nil {
		value, given = at.value(expr), true
	} else if m == m.root.top {
		value, given = m.root.Variable(name)
	}
	if given && value.IsNull() {
		nullable, _ := config.Text(declaration.argument("nullable"))
		given = nullable != "false"
	}
	if !given && declaration.argument("default") == nil {
		return cty.DynamicVal
	}
	if !given {
		value, _ = declaration.argument("default").Value(nil) // a wrong one is unknown
	}
	if declaration.argument("type") == nil {
		return value
	}
	return asDeclared(value, declaration.argument("type"))
}

func asDeclared(value cty.Value, declared hcl.Expression) cty.Value {
	wanted, defaults, mistakes := typeexpr.TypeConstraintWithDefaults(declared)
	if keyword := hcl.ExprAsKeyword(declared); keyword == "list" || keyword == "map" {
		return value // these old forms take elements of any type
	}
	if defaults != nil && !value.IsNull() {
		value = defaults.Apply(value)
	}
	if mistakes.HasErrors() {
		return cty.DynamicVal
	}
	converted, err := convert.Convert(value, wanted)
	if err != nil {
		return cty.DynamicVal
	}
	return converted
}

// repetition is the instances that count or for_each makes of a block. If those are not known, one stands for all.
type repetition struct {
	places []place
	keys   []state.Key
	// by is "count", "for_each", or empty for a block with neither.
	by      string
	unknown bool
	// modules holds the instances of a module block.
	modules []*instance
}

func (r *repetition) add(at place, key state.Key) {
	r.places = append(r.places, at)
	r.keys = append(r.keys, key)
}

// keyText gives the part of an address that follows the block's name.
func (r *repetition) keyText(i int) string {
	if r.unknown {
		return "[" + Unknown + "]"
	}
	return r.keys[i].String()
}

const mostInstances = 10_000

func (p place) repeat(b *block) *repetition {
	r := &repetition{}
	switch {
	case b.argument("count") != nil:
		r.by = "count"
		text, _ := config.ValueText(p.value(b.argument("count")))
		var count int
		if _, err := fmt.Sscan(text, &count); err != nil || count > mostInstances {
			r.unknown = true
			r.add(p.with("count", cty.DynamicVal), state.Key{})
		}
		for i := 0; i < count && !r.unknown; i++ {
			r.add(p.with("count", cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(int64(i))})), state.IntKey(i))
		}
	case b.argument("for_each") != nil:
		r.by = "for_each"
		for key, value := range elements(p.value(b.argument("for_each"))) {
			name, known := config.ValueText(key)
			r.unknown = r.unknown || !known
			r.add(p.with("each", cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})), state.StringKey(name))
		}
	default:
		r.add(p, state.Key{})
	}
	return r
}

// elements gives a collection's keys and values, or one unknown pair if it cannot tell them.
func elements(collection cty.Value) func(func(key, value cty.Value) bool) {
	if collection.IsKnown() && !collection.IsNull() && collection.CanIterateElements() && collection.LengthInt() <= mostInstances {
		return collection.Elements()
	}
	return func(yield func(key, value cty.Value) bool) { yield(cty.DynamicVal, cty.DynamicVal) }
}

// called returns the instances of a module block. It has no modules if their files are not at hand.
func (m *instance) called(name string) *repetition {
	if m.children[name] != nil {
		return m.children[name]
	}
	m.children[name] = &repetition{unknown: true} // which ends a cycle
	b := m.blocks["module."+name]
	call := strings.TrimPrefix(m.call+"."+name, ".")
	r := place{instance: m}.repeat(b)
	for i := 0; i < len(r.places) && m.root.Tree.ByCall[call] != nil && m.root.steps < mostSteps; i++ {
		child := m.root.newInstance(m.root.Tree.ByCall[call])
		child.call = call
		child.address = m.address + "module." + name + r.keyText(i) + "."
		child.caller = r.places[i]
		child.arguments = b.arguments
		r.modules = append(r.modules, child)
		m.root.steps += 10
	}
	m.children[name] = r
	return r
}

// outputs gives the value of module.NAME, with only the outputs that the references take.
func (m *instance) outputs(name string, references []hcl.Traversal) cty.Value {
	r := m.called(name)
	if r.unknown || len(r.modules) == 0 || len(r.modules) != len(r.places) {
		return cty.DynamicVal
	}
	wanted := map[string]bool{}
	for _, reference := range references {
		if reference.RootName() == "module" && config.StepName(reference, 1) == name {
			wanted[r.outputIn(reference)] = true
		}
	}
	var list []cty.Value
	byKey := map[string]cty.Value{}
	for i, child := range r.modules {
		outputs := map[string]cty.Value{}
		for _, output := range child.outputNames {
			if wanted[""] || wanted[output] {
				outputs[output] = child.named("output." + output)
			}
		}
		key, _ := r.keys[i].AsString()
		byKey[key] = cty.ObjectVal(outputs)
		list = append(list, byKey[key])
	}
	return map[string]cty.Value{"": list[0], "count": cty.TupleVal(list), "for_each": cty.ObjectVal(byKey)}[r.by]
}

// outputIn names the output that a reference to the module block takes, or gives "" if it may take any.
func (r *repetition) outputIn(reference hcl.Traversal) string {
	if r.by == "" {
		return config.StepName(reference, 2)
	}
	return config.StepName(reference, 3)
}

// eachInstance visits m and the instances of the modules below it, but for those that enter refuses.
func (m *instance) eachInstance(enter func(*config.Module) bool, visit func(*instance)) {
	visit(m)
	for _, name := range m.callNames {
		if child := m.root.Tree.ByCall[strings.TrimPrefix(m.call+"."+name, ".")]; child == nil || !enter(child) {
			continue
		}
		for _, child := range m.called(name).modules {
			child.eachInstance(enter, visit)
		}
	}
}
