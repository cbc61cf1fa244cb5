package hclgen

import (
	"strings"

	"github.com/tfrun-sdk/tfrun/state"
)

// Moved declares that what the state has at from is now at to. Both are references to resources, module calls or their
// instances; from is usually a [Ref], since it is no longer declared.
func (c *Config) Moved(from, to Expr) {
	d := &declaration{section: movedSection}
	var ends [2]state.Address
	for i, end := range []Expr{from, to} {
		addr, err := state.ParseAddress(d.any(end))
		if err != nil {
			d.problem("%v", err)
		}
		ends[i] = addr
		if i == 0 && len(d.refs) > 0 {
			d.movedFrom = target(d.refs[0])
			d.refs = nil
		}
	}
	switch {
	case len(d.problems) > 0:
	case ends[0] == ends[1]:
		d.problem("it moves to where it is")
	case ends[0].IsModule() != ends[1].IsModule():
		d.problem("one end is a module, and the other a resource")
	}
	d.name = "moved from " + ends[0].String()
	c.add(d, block("moved", "from = "+ends[0].String()+"\nto = "+ends[1].String()+"\n"))
}

// Removed says what becomes of the objects of a resource or module call that is no longer declared.
type Removed struct {
	// From is a [Ref] to a whole resource or module call, without instance keys.
	From Expr
	// Destroy destroys the objects. Without it they leave the state and go on existing.
	Destroy bool
}

// Removed declares a removed block. It needs Terraform 1.7 or OpenTofu 1.10.
func (c *Config) Removed(r Removed) {
	d := &declaration{section: removedSection}
	from := d.any(r.From)
	d.refs = nil // what it names must not be declared
	addr, err := state.ParseAddress(from)
	switch {
	case err != nil:
		d.problem("%v", err)
	case strings.Contains(from, "["):
		d.problem("From must be a whole resource or module call, and not an instance")
	case !addr.IsModule() && addr.Mode != state.Managed:
		d.problem("From must be a managed resource or a module call")
	}
	d.name = "removed from " + from
	d.removes = from
	c.add(d, block("removed", sections("from = "+addr.String()+"\n", block("lifecycle", d.attribute("destroy", r.Destroy)))))
}

// Import brings an existing object under management.
type Import struct {
	// To refers to a resource or its instance.
	To Expr
	// ID is a string or an Expr.
	ID any
	// ForEach is as in [Resource].
	ForEach  any
	Provider ProviderRef
}

// Import declares an import block.
func (c *Config) Import(i Import) {
	d := &declaration{section: importSection, name: "import to " + i.To.String()}
	if isNil(i.To) || isNil(i.ID) || i.ID == "" {
		d.problem("an import needs To and ID")
	}
	lines := d.repetition(nil, i.ForEach) + d.providerLine(i.Provider) + d.attribute("to", i.To) + d.attribute("id", i.ID)
	if d.hasForEach {
		// Blocks that iterate over different keys can spell their target alike.
		d.name += " with " + lines
	} else if addr, err := state.ParseAddress(i.To.String()); isTraversal(i.To.String()) && (err != nil || addr.Mode != state.Managed) {
		d.problem("To must be a managed resource or its instance")
	}
	c.add(d, block("import", lines))
}
