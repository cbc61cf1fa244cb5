package refs

import (
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// Taint follows the values of some sources, such as secrets, to all that may hold them.
type Taint struct {
	graph    *Graph
	isSource func(Ref) bool
	reaches  map[part]bool
}

// part is one argument of a node, or for "" all of it.
type part struct {
	Node
	argument string
}

// Taint starts from the references for which isSource holds.
func (g *Graph) Taint(isSource func(Ref) bool) *Taint {
	return &Taint{graph: g, isSource: isSource, reaches: map[part]bool{}}
}

// Reaches reports whether a source's value may be in a node, or in that one of its arguments if argument is not "".
func (t *Taint) Reaches(n Node, argument string) bool {
	if n.Kind() == "resource" {
		argument = engine.SourceOfAttribute(n.Name, argument)
	}
	at := part{n, argument}
	if known, met := t.reaches[at]; met {
		return known
	}
	t.reaches[at] = false // which ends a cycle
	for _, r := range t.graph.Uses(n) {
		if argument != "" && r.Argument != argument || r.Argument == "depends_on" || r.Argument == "count" {
			continue
		}
		taken := "" // a data source may put any of its arguments in any attribute
		if r.To.Kind() == "resource" {
			taken = r.Attribute
		}
		if t.isSource(r) || !r.To.IsRemoteState() && t.Reaches(r.To, taken) {
			t.reaches[at] = true
			break
		}
	}
	return t.reaches[at]
}

// IsRemoteState reports whether the node is a terraform_remote_state block.
func (n Node) IsRemoteState() bool {
	return strings.HasPrefix(n.Name, "data."+engine.RemoteStateType+".")
}

// MayTakeOutput reports whether a reference to a remote state may take that one of its outputs.
func (r Ref) MayTakeOutput(name string) bool {
	return r.Attribute == "" || r.Attribute == "outputs" && (r.Member == "" || r.Member == name)
}
