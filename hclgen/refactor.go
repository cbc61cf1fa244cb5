package hclgen

import (
	"github.com/tfrun-sdk/tfrun/state"
)

// Moved declares that what the state has at from is now at to. Both are references to resources, module calls or their
// instances; from is usually a [Ref], since it is no longer declared.
func (c *Config) Moved(from, to Expr) {
	d := &declaration{section: movedSection}
	var ends [2]state.Address
	for i, end := range []Expr{from, to} {
		var err error
		if ends[i], err = state.ParseAddress(d.any(end)); err != nil {
			d.problem("%v", err)
		}
		if i == 0 && len(d.refs) > 0 {
			d.movedFrom, d.refs = target(d.refs[0]), nil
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
