package refs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/state"
)

// Trail is one way by which a value reaches an argument. It ends at a resource, a data source or
// a root variable, or under depends_on at a module. Its Argument and Range are not set.
type Trail struct {
	Ref
	// Via lists the references on the way, from the argument on.
	Via []Hop

	// depth counts the modules around the argument that the trail never leaves, and entered has the calls that it goes into from there.
	depth   int
	entered []call
}

// call is a module call, with the instance that is taken of it if it is repeated.
type call struct {
	name       string
	isRepeated bool
	instance   step
}

// Module gives the innermost module instance that is known to hold the trail's end, if it starts in that instance.
func (t Trail) Module(start state.Address) state.ModulePath {
	steps := start.Module.Steps()[:t.depth]
	for _, c := range t.entered {
		key := c.instance.key
		if c.instance.isOwn {
			key = start.Key
		}
		if c.isRepeated && key.IsZero() {
			break
		}
		steps = append(steps, state.ModuleStep{Name: c.name, Key: key})
	}
	return state.NewModulePath(steps...)
}

// Hop is a reference without its indexes, such as "aws_vpc.main.id", and its place.
type Hop struct {
	Name  string
	Range hcl.Range
}

// Declared returns the place of a node's block, which is zero if there is none, and the names of its arguments.
func (g *Graph) Declared(n Node) (hcl.Range, []string) {
	d := g.definitions(n.Call)[n.Name]
	if d == nil {
		return hcl.Range{}, nil
	}
	return d.place, slices.Sorted(maps.Keys(d.arguments))
}

// Trails follows one argument of a node through locals, modules and each.value. Where an
// object is written out and one member is taken, it follows only that member.
func (g *Graph) Trails(n Node, argument string) []Trail {
	w := walk{graph: g, met: map[string]bool{}, wantsModules: argument == "depends_on"}
	w.argument(position{node: n, isStart: true, depth: depthOf(n.Call)}, argument, nil)
	return w.found
}

func depthOf(call string) int {
	return len(strings.FieldsFunc(call, func(r rune) bool { return r == '.' }))
}

// step is an attribute or an index that is taken of a value. The zero value may be any.
type step struct {
	key state.Key
	// isOwn says that it is the key of the instance at the trail's start.
	isOwn bool
}

func (s step) name() string {
	name, _ := s.key.AsString()
	return name
}

func stepsOf(traversal hcl.Traversal) []step {
	steps := make([]step, len(traversal))
	for i, t := range traversal {
		if index, ok := t.(hcl.TraverseIndex); ok && keyOf(index.Key) != nil {
			steps[i].key = *keyOf(index.Key)
		} else if name := config.StepName(traversal, i); name != "" {
			steps[i].key = state.StringKey(name)
		}
	}
	return steps
}

// next takes the first step off a path.
func next(path []step) (step, []step) {
	if len(path) == 0 {
		return step{}, nil
	}
	return path[0], path[1:]
}

// position is the node in whose definition a walk is, and how it came there.
type position struct {
	node    Node
	isStart bool
	// The rest are as in a [Trail].
	depth   int
	entered []call
	via     []Hop
}

func (p position) in(n Node) position {
	depth := min(p.depth, depthOf(n.Call))
	return position{node: n, depth: depth, entered: p.entered[:depthOf(n.Call)-depth], via: p.via}
}

type walk struct {
	graph        *Graph
	wantsModules bool
	met          map[string]bool
	found        []Trail
}

// isNew keeps the walk from doing anything twice, and so ends a cycle too.
func (w *walk) isNew(at position, argument string, path []step) bool {
	key := fmt.Sprint(at.node, at.depth, at.entered, argument, path)
	defer func() { w.met[key] = true }()
	return !w.met[key]
}

// argument follows that part of an argument's value which the path takes.
func (w *walk) argument(at position, name string, path []step) {
	const longest = 6 // a shorter path takes more, so nothing is missed
	path = path[:min(len(path), longest)]
	if d := w.graph.definitions(at.node.Call)[at.node.Name]; d != nil && w.isNew(at, name, path) {
		for _, expr := range d.arguments[name] {
			w.expression(at, expr, path)
		}
	}
}

// keepShape has the functions whose result has the members of their arguments.
var keepShape = []string{"merge", "try", "coalesce", "tomap", "sensitive", "nonsensitive"}

func (w *walk) expression(at position, expr hcl.Expression, path []step) {
	first, rest := next(path)
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		w.reference(at, e.Traversal, path)
	case *hclsyntax.RelativeTraversalExpr:
		w.expression(at, e.Source, append(stepsOf(e.Traversal), path...))
	case *hclsyntax.IndexExpr:
		w.expression(at, e.Collection, append([]step{{isOwn: at.isStart && isOwnKey(e.Key)}}, path...))
		w.expression(at, e.Key, nil)
	case *hclsyntax.SplatExpr:
		var taken []step
		if each, ok := e.Each.(*hclsyntax.RelativeTraversalExpr); ok && each.Source == e.Item {
			taken = append(stepsOf(each.Traversal), rest...)
		}
		w.expression(at, e.Source, append([]step{first}, taken...))
		w.expression(at, e.Each, nil)
	case *hclsyntax.ConditionalExpr:
		w.expression(at, e.Condition, nil)
		w.expression(at, e.TrueResult, path)
		w.expression(at, e.FalseResult, path)
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			if name, isConstant := config.Text(item.KeyExpr); !isConstant || first.name() == "" || first.name() == name {
				w.expression(at, item.KeyExpr, nil)
				w.expression(at, item.ValueExpr, rest)
			}
		}
	case *hclsyntax.FunctionCallExpr:
		if !slices.Contains(keepShape, e.Name) || e.ExpandFinal {
			path = nil
		}
		for _, argument := range e.Args {
			w.expression(at, argument, path)
		}
	case hclsyntax.Expression:
		w.within(at, e)
	default: // it is JSON
		for _, traversal := range expr.Variables() {
			w.reference(at, traversal, nil)
		}
	}
}

// within follows the outermost parts of an expression that [walk.expression] knows.
func (w *walk) within(at position, expr hclsyntax.Expression) {
	var followed hcl.Range
	config.Visit([]hclsyntax.Node{expr}, func(node hclsyntax.Node) {
		switch node.(type) {
		case *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr, *hclsyntax.IndexExpr, *hclsyntax.SplatExpr:
			if !followed.ContainsOffset(node.Range().Start.Byte) {
				followed = node.Range()
				w.expression(at, node.(hclsyntax.Expression), nil)
			}
		}
	})
}

func (w *walk) reference(at position, traversal hcl.Traversal, path []step) {
	name := mentionOf(traversal).name
	target := Node{Call: at.node.Call, Name: name}
	defined := w.graph.definitions(target.Call)[name]
	path = append(stepsOf(traversal[min(len(traversal), strings.Count(name, ".")+1):]), path...)
	first, rest := next(path)
	at.via = append(slices.Clip(at.via), Hop{nameOf(traversal), traversal.SourceRange()})
	caller, inModule := target.Caller()
	switch kind := target.Kind(); {
	case name == "each" && first.name() == "value":
		w.argument(at, "for_each", append([]step{{isOwn: at.isStart}}, rest...))
	case defined == nil:
	case kind == "local":
		w.argument(at.in(target), "value", path)
	case kind == "var" && inModule:
		w.argument(at.in(caller), strings.TrimPrefix(name, "var."), path)
	case kind == "module" && !w.wantsModules:
		entered := call{name: strings.TrimPrefix(name, "module."), isRepeated: defined.isRepeated()}
		if entered.isRepeated {
			entered.instance = first
			first, rest = next(rest)
		}
		at.entered = append(slices.Clip(at.entered), entered)
		child := strings.TrimPrefix(target.Call+"."+entered.name, ".")
		for _, output := range w.outputsOf(child, first.name()) {
			w.argument(at.in(Node{Call: child, Name: output}), "value", rest)
		}
	case w.isNew(at.in(target), "", path):
		w.found = append(w.found, Trail{Ref: taking(target, defined, path), Via: at.via, depth: at.depth, entered: at.entered})
	}
}

// outputsOf gives the node of a module's output, or for "" those of all.
func (w *walk) outputsOf(module, name string) []string {
	if name != "" {
		return []string{"output." + name}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.graph.definitions(module))), func(name string) bool { return !strings.HasPrefix(name, "output.") })
}

// taking reads from a path the instance, the attribute and the member that it takes.
func taking(target Node, defined *definition, path []step) Ref {
	ref := Ref{To: target}
	first, rest := next(path)
	if defined.isRepeated() {
		ref.SameKey = first.isOwn
		if !first.key.IsZero() {
			ref.Key = &first.key
		}
	}
	if defined.isRepeated() || first.name() == "" { // a splat makes a list of a single object too
		path = rest
	}
	attribute, rest := next(path)
	member, _ := next(rest)
	ref.Attribute = attribute.name()
	ref.Member = member.name()
	return ref
}

func nameOf(traversal hcl.Traversal) string {
	name := traversal.RootName()
	for _, t := range traversal {
		if attribute, ok := t.(hcl.TraverseAttr); ok {
			name += "." + attribute.Name
		}
	}
	return name
}
