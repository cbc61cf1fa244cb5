package causes

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// test says what a change must do to an attribute to count as a cause.
type test int

const (
	isUnknown test = iota
	differs
	// isPending holds for any change of a managed object.
	isPending
)

func (t test) holds(c *change, attribute string) bool {
	switch t {
	case isUnknown:
		return slices.Contains(c.unknown, attribute) || attribute == "" && len(c.unknown) > 0
	case differs:
		return c.differsIn(attribute)
	default:
		return c.address.Mode == state.Managed
	}
}

// scope is the instances of a block, or of all in a module, that lie within one module instance and may have one key.
type scope struct {
	node   refs.Node
	module state.ModulePath
	key    state.Key
}

type question struct {
	scope
	attribute string
	test      test
}

// sources finds the changes at the end of a trail. It answers each question once, since all of a block's instances may ask it.
type sources struct {
	changes map[scope][]*change
	answers map[question][]plans.Cause
}

func newSources() *sources {
	return &sources{changes: map[scope][]*change{}, answers: map[question][]plans.Cause{}}
}

func (s *sources) add(c *change) {
	if c.Action == plans.NoOp || c.Deposed != "" {
		return
	}
	steps := c.address.Module.Steps()
	for depth := range len(steps) + 1 {
		module := state.NewModulePath(steps[:depth]...)
		scopes := []scope{{node: c.node, module: module}}
		if !c.address.Key.IsZero() {
			scopes = append(scopes, scope{c.node, module, c.address.Key})
		}
		for caller, inModule := c.node.Caller(); inModule; caller, inModule = caller.Caller() {
			scopes = append(scopes, scope{node: caller, module: module})
		}
		for _, in := range scopes {
			s.changes[in] = append(s.changes[in], c)
		}
	}
}

// reachedBy gives a cause for each block and action at the end of a trail that starts at the address.
func (s *sources) reachedBy(trail refs.Trail, from state.Address, test test) []plans.Cause {
	q := question{scope{node: trail.To, module: trail.Module(from)}, trail.Attribute, test}
	switch {
	case trail.To.Kind() == "module":
	case trail.SameKey:
		q.key = from.Key
	case trail.Key != nil:
		q.key = *trail.Key
	}
	if answer, known := s.answers[q]; known {
		return answer
	}
	type kind struct {
		node   refs.Node
		action plans.Action
	}
	var causes []plans.Cause
	at := map[kind]int{}
	for _, c := range s.changes[q.scope] {
		if !test.holds(c, q.attribute) {
			continue
		}
		if i, met := at[kind{c.node, c.Action}]; met {
			causes[i].Address = planjson.BlockOf(c.address)
			causes[i].Count++
			continue
		}
		at[kind{c.node, c.Action}] = len(causes)
		causes = append(causes, plans.Cause{Address: c.Address, Action: c.Action, Count: 1})
	}
	s.answers[q] = causes
	return causes
}
