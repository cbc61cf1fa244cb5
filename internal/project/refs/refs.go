// Package refs follows the references of a configuration, from any of its named values to
// those that it is made from. It evaluates nothing, so it errs on the side of too many.
package refs

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/state"
)

// Node is a named value, whatever its instances.
type Node struct {
	// Call names its module, such as "network.subnets". The root's is "".
	Call string
	// Name is such as "aws_vpc.main", "data.aws_ami.base", "var.size", "local.tags", "output.id" or "module.network".
	// [Providers] stands for all of the module's provider blocks.
	Name string
}

// Providers is the Name of a module's provider blocks.
const Providers = "provider.*"

// NodeOf returns the block that declares an instance.
func NodeOf(address state.Address) Node {
	var calls []string
	for _, step := range address.Module.Steps() {
		calls = append(calls, step.Name)
	}
	name := address.Type + "." + address.Name
	if address.Mode != state.Managed {
		name = "data." + name
	}
	return Node{Call: strings.Join(calls, "."), Name: name}
}

// Kind is the first word of the name, or "resource".
func (n Node) Kind() string {
	kind, _, _ := strings.Cut(n.Name, ".")
	if slices.Contains([]string{"var", "local", "output", "module", "data", "ephemeral", "provider"}, kind) {
		return kind
	}
	return "resource"
}

// Caller returns the module block that calls the node's module. It reports false in the root.
func (n Node) Caller() (Node, bool) {
	i := strings.LastIndexByte(n.Call, '.')
	return Node{Call: n.Call[:max(i, 0)], Name: "module." + n.Call[i+1:]}, n.Call != ""
}

// String gives the address without instance keys, such as "module.network.aws_vpc.main".
func (n Node) String() string {
	if n.Call == "" {
		return n.Name
	}
	return "module." + strings.ReplaceAll(n.Call, ".", ".module.") + "." + n.Name
}

// Ref is one reference.
type Ref struct {
	To Node
	// Attribute is the one that is taken of a resource. It is empty if any may be.
	Attribute string
	// Member is the one that is taken of that attribute, such as an output of a remote state. It is empty if any may be.
	Member string
	// Key is the instance that is taken, if it is a constant. SameKey says that it is the one with the referrer's own key.
	Key     *state.Key
	SameKey bool
	// Argument is the argument or the nested block in which the reference stands, at the top of its own block.
	Argument string
	Range    hcl.Range
}

// Graph reads each module when it is first asked about. It is not safe for concurrent use.
type Graph struct {
	tree    *config.Tree
	modules map[*config.Module]definitions
}

// New returns the graph of a tree.
func New(tree *config.Tree) *Graph {
	return &Graph{tree: tree, modules: map[*config.Module]definitions{}}
}

func (g *Graph) definitions(call string) definitions {
	m := g.tree.ByCall[call]
	if m != nil && g.modules[m] == nil {
		g.modules[m] = define(m)
	}
	return g.modules[m]
}

// Uses lists the references in a node's definition. A module's variable is defined by its caller's argument.
func (g *Graph) Uses(n Node) (found []Ref) {
	if caller, inModule := n.Caller(); inModule && n.Kind() == "var" {
		found = slices.DeleteFunc(g.Uses(caller), func(r Ref) bool { return "var."+r.Argument != n.Name })
		for i := range found {
			found[i].SameKey = false // that key is the module's
		}
		return found
	}
	defined := g.definitions(n.Call)
	if defined[n.Name] == nil {
		return nil
	}
	mentions := defined[n.Name].mentions
	for _, m := range mentions {
		if m.name != "each" && m.name != "count" {
			found = append(found, g.resolve(n.Call, m)...)
			continue
		}
		// each.value is made of what for_each is.
		for _, source := range mentions {
			if source.Argument == "for_each" && m.Attribute == "value" {
				source.Argument = m.Argument
				found = append(found, g.resolve(n.Call, source)...)
			}
		}
	}
	return found
}

// resolve gives the nodes that a mention stands for: none for a name that is not declared, and the outputs for a module.
func (g *Graph) resolve(call string, m mention) (found []Ref) {
	if g.definitions(call)[m.name] == nil {
		return nil
	}
	child, isModule := strings.CutPrefix(m.name, "module.")
	if !isModule {
		m.To = Node{Call: call, Name: m.name}
		return []Ref{m.Ref}
	}
	child = strings.TrimPrefix(call+"."+child, ".")
	for _, name := range slices.Sorted(maps.Keys(g.definitions(child))) {
		if output, isOutput := strings.CutPrefix(name, "output."); isOutput && (m.Attribute == "" || m.Attribute == output) {
			found = append(found, Ref{To: Node{Call: child, Name: name}, Argument: m.Argument, Range: m.Range})
		}
	}
	return found
}

// Inputs lists the references to the managed resources whose values reach a node, however they are
// passed on: through its arguments, through the repetition of the modules around it, and through providers.
func (g *Graph) Inputs(n Node) (found []Ref) {
	seen := map[Node]bool{}
	var follow func(refs []Ref, direct bool)
	follow = func(refs []Ref, direct bool) {
		for _, r := range refs {
			r.SameKey = r.SameKey && direct
			switch {
			case r.Argument == "depends_on":
			case r.To.Kind() == "resource":
				found = append(found, r)
			case !seen[r.To]:
				seen[r.To] = true
				follow(g.Uses(r.To), false)
			}
		}
	}
	follow(g.Uses(n), true)
	for inModule := true; inModule; {
		follow(g.Uses(Node{Call: n.Call, Name: Providers}), false)
		if n, inModule = n.Caller(); inModule {
			follow(slices.DeleteFunc(g.Uses(n), func(r Ref) bool { return r.Argument != "count" && r.Argument != "for_each" }), false)
		}
	}
	return found
}
