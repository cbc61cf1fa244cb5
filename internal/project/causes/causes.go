// Package causes finds, for each change of a plan, the other changes that bring it about. It
// follows the configuration's references, and keeps those whose values the plan shows to change.
package causes

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// Trace sets the Place and the Causes of the plan's changes and outputs. inputs is command.Host.InputCauses.
func Trace(plan *plans.Plan, tree *config.Tree, inputs map[string][]plans.Cause) {
	t := tracer{graph: refs.New(tree), inputs: inputs, sources: newSources(), trails: map[argument][]refs.Trail{}}
	var all []*change
	for i := range plan.Changes {
		address, _ := state.ParseAddress(plan.Changes[i].Address) // it is the engine's
		c := &change{Change: &plan.Changes[i], address: address, node: refs.NodeOf(address), unknown: plan.Changes[i].After.UnknownAttributes()}
		all = append(all, c)
		t.sources.add(c)
	}
	for i := range plan.Outputs {
		all = append(all, &change{Change: &plan.Outputs[i], node: refs.Node{Name: "output." + plan.Outputs[i].Address}})
	}
	for _, c := range all {
		place, arguments := t.graph.Declared(c.node)
		c.Place = plans.Place{File: place.Filename, Line: place.Start.Line}
		c.Causes = t.causesOf(c, arguments)
	}
}

type change struct {
	*plans.Change
	address state.Address
	node    refs.Node
	// unknown names the attributes that are not wholly known.
	unknown []string
}

// argument is one of a block.
type argument struct {
	node refs.Node
	name string
}

type tracer struct {
	graph   *refs.Graph
	inputs  map[string][]plans.Cause
	sources *sources
	trails  map[argument][]refs.Trail
}

func (t *tracer) causesOf(c *change, arguments []string) (causes []plans.Cause) {
	if c.After.IsNull() {
		return nil
	}
	if c.node.Kind() == "output" {
		if !c.After.IsKnown() {
			return t.explain(c, "value", isUnknown)
		}
		return slices.DeleteFunc(t.explain(c, "value", differs), func(cause plans.Cause) bool { return c.Action == plans.Create && cause.Root == "" })
	}
	for _, name := range arguments {
		var found []plans.Cause
		switch {
		case name == "replace_triggered_by" && c.Reason != "replace_by_triggers":
		case slices.Contains(c.unknown, name):
			found = t.explain(c, name, isUnknown)
		case c.forces(name):
			found = t.explain(c, name, differs)
		case c.Reason == "read_because_dependency_pending":
			found = t.explain(c, name, isPending)
		case len(t.inputs) > 0 && name != "depends_on":
			// Another root's unknown value has a placeholder here, so the plan shows it as an ordinary edit.
			found = slices.DeleteFunc(t.explain(c, name, differs), func(cause plans.Cause) bool { return cause.Root == "" || !c.differsIn(name) })
		}
		for _, cause := range found {
			cause.Forces = c.forces(name)
			causes = append(causes, cause)
		}
	}
	for caller, inModule := c.node.Caller(); inModule && c.Reason == "read_because_dependency_pending"; caller, inModule = caller.Caller() {
		causes = append(causes, t.explain(&change{Change: c.Change, address: c.address, node: caller}, "depends_on", isPending)...)
	}
	return causes
}

// explain gives the changes that reach an argument, and pass the test.
func (t *tracer) explain(c *change, name string, test test) (causes []plans.Cause) {
	const most = 20 // a module that is waited for may have thousands
	key := argument{c.node, name}
	if _, known := t.trails[key]; !known {
		t.trails[key] = t.graph.Trails(c.node, name)
	}
	var outside []plans.Cause
	for _, trail := range t.trails[key] {
		found := slices.Concat(t.sources.reachedBy(trail, c.address, test), t.fromOtherRoots(trail))
		if len(found) == 0 && trail.To.IsRemoteState() && test == differs {
			outside = append(outside, plans.Cause{Attribute: name, Via: referencesOf(trail)})
		}
		for _, cause := range found {
			isSame := func(other plans.Cause) bool { return other.Address == cause.Address && other.Root == cause.Root }
			if len(causes) < most && !slices.ContainsFunc(causes, isSame) {
				cause.Attribute = name
				cause.Via = referencesOf(trail)
				causes = append(causes, cause)
			}
		}
	}
	// Otherwise an argument that is unknown for no reason is mostly one that is null, and that the provider fills in.
	matters := c.forces(name) || c.Action == plans.Update || c.Action == plans.Read || c.node.Kind() == "output"
	if causes == nil && test == isUnknown && matters {
		return []plans.Cause{{Attribute: name}}
	}
	return append(causes, outside...)
}

func (c *change) forces(argument string) bool {
	return argument == "replace_triggered_by" || slices.ContainsFunc(c.ReplacePaths, func(path []string) bool { return len(path) > 0 && path[0] == argument })
}

// fromOtherRoots gives the changes behind a root variable or a remote state's output.
func (t *tracer) fromOtherRoots(trail refs.Trail) (causes []plans.Cause) {
	if trail.To.Kind() == "var" {
		return t.inputs[trail.To.String()]
	}
	if trail.To.IsRemoteState() {
		for _, cause := range t.inputs[trail.To.String()] {
			if trail.MayTakeOutput(strings.TrimPrefix(cause.Address, "output.")) {
				causes = append(causes, cause)
			}
		}
	}
	return causes
}

func referencesOf(trail refs.Trail) (via []plans.Reference) {
	for _, hop := range trail.Via {
		via = append(via, plans.Reference{Name: hop.Name, Place: plans.Place{File: hop.Range.Filename, Line: hop.Range.Start.Line}})
	}
	return via
}

// differsIn reports whether the change touches an attribute, or for "" any.
func (c *change) differsIn(attribute string) bool {
	if attribute == "" || slices.Contains(c.unknown, attribute) {
		return true
	}
	before, _ := c.Before.Get(attribute).Reveal()
	after, _ := c.After.Get(attribute).Reveal()
	return before.String() != after.String()
}
