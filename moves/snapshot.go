package moves

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// snapshot is what matching needs of one plan.
type snapshot struct {
	// changes has every current managed instance, unchanged ones included, in address order.
	changes []*change
	// planned finds a change by its address in the plan, and stored by its address in the state.
	planned, stored map[state.Address]*change
	// configured has the arguments that each resource block sets.
	configured map[string]planjson.Arguments
	// ignored has the ignore_changes of each resource block.
	ignored map[string]ignoredChanges
}

type change struct {
	address, stored state.Address
	action          plans.Action
	provider        string
	values          planjson.Change
}

func newSnapshot() *snapshot {
	return &snapshot{
		planned: map[state.Address]*change{}, stored: map[state.Address]*change{},
		configured: map[string]planjson.Arguments{}, ignored: map[string]ignoredChanges{},
	}
}

func (s *snapshot) add(c *change) {
	s.changes = append(s.changes, c)
	s.planned[c.address] = c
	if c.hasObject() {
		s.stored[c.stored] = c
	}
}

// parseSnapshot reads the output of `show -json PLAN`. plans.Plan would not do: it drops the unchanged instances,
// which occupy addresses, and the configuration.
func parseSnapshot(document []byte) (*snapshot, error) {
	in, err := planjson.Decode(document)
	if err != nil {
		return nil, err
	}
	s := newSnapshot()
	s.configured = in.Configuration.Root.Blocks()
	for _, r := range in.ResourceChanges {
		address, err := state.ParseAddress(r.Address)
		if err != nil {
			return nil, err
		}
		if address.Mode != state.Managed || r.Deposed != "" {
			continue
		}
		c := &change{address: address, stored: address, action: plans.Action(r.Change.Action()), provider: r.ProviderName, values: r.Change}
		if r.PreviousAddress != "" {
			c.stored, err = state.ParseAddress(r.PreviousAddress)
			if err != nil {
				return nil, err
			}
		}
		s.add(c)
	}
	slices.SortFunc(s.changes, func(a, b *change) int { return a.address.Compare(b.address) })
	return s, nil
}

// hasObject reports whether the state has an object for c, which may be nil.
func (c *change) hasObject() bool {
	return c != nil && c.action != plans.Create && c.values.Importing == nil
}

// isDeclared reports whether the configuration has the address of c, which may be nil.
func (c *change) isDeclared() bool {
	return c != nil && c.action != plans.Delete && c.action != plans.Forget
}

// movedByUser tells a moved block of the configuration from the engine's own move between no key and index 0.
func (c *change) movedByUser() bool {
	implied := func(k state.Key) bool { return k.IsZero() || k == state.IntKey(0) }
	return c.stored != c.address && (c.stored.Resource() != c.address.Resource() || !implied(c.stored.Key) || !implied(c.address.Key))
}

// isCounted reports whether count numbers the instance, or a module around it.
func isCounted(addr state.Address) bool {
	return slices.ContainsFunc(append(addr.Module.Steps(), state.ModuleStep{Key: addr.Key}), func(step state.ModuleStep) bool {
		_, ok := step.Key.AsInt()
		return ok
	})
}
