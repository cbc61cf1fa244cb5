package moves

import (
	"context"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// planWith is [rehearsal.planAsItIs], but that it gets past the objects whose provider block has
// gone with their module. The engine cannot plan to delete those, and yet can move them. So they are
// left out of the state, and are put in the snapshot as deletions.
func (r *rehearsal) planWith(ctx context.Context, blocks string, edited []byte) (*snapshot, error) {
	next, err := r.planAsItIs(ctx, blocks, edited)
	r.orphanErr = nil
	if len(engine.WithoutProviderBlock(err)) == 0 {
		return next, err
	}
	r.orphanErr = err
	if err := r.detach(ctx); err != nil {
		return nil, err
	}
	if edited == nil {
		edited = r.original
	}
	file, parseErr := parseStateFile(edited)
	if parseErr != nil {
		return nil, err
	}
	var orphans []*change
	for err != nil {
		more := file.takeOut(engine.WithoutProviderBlock(err))
		if more == nil {
			return nil, err
		}
		orphans = append(orphans, more...)
		next, err = r.planAsItIs(ctx, blocks, file.encodeNext())
	}
	for _, c := range slices.DeleteFunc(orphans, func(c *change) bool { return c.address.Mode != state.Managed }) {
		next.add(c)
		r.last.Changes = append(r.last.Changes, plans.Change{Address: c.address.String(), Action: plans.Delete})
	}
	slices.SortFunc(next.changes, func(a, b *change) int { return a.address.Compare(b.address) })
	return next, nil
}

// takeOut removes the instances and resources at the addresses, and returns the deletion of each.
func (f *stateFile) takeOut(addresses []string) (deletions []*change) {
	for address, object := range f.objects {
		if !slices.Contains(addresses, address.String()) && !slices.Contains(addresses, address.Resource().String()) {
			continue
		}
		delete(f.objects, address)
		deletions = append(deletions, &change{
			address: address, stored: address, action: plans.Delete, provider: engine.SourceOfProviderConfig(object.Provider),
			values: planjson.Change{Actions: []string{string(plans.Delete)}, Before: object.Instances[0]["attributes"]},
		})
	}
	return deletions
}
