package all

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/roots"
)

// Some terraform_remote_state blocks show whose state they read only in a plan: those in a
// module that init has yet to fetch, and those whose settings come from a provider.
// Such a plan is shown to nobody. It is made again once the root has its place in the order.

// noteReads reports whether the plan has read a state that the root must first be lent, or be put after.
func (u *unit) noteReads(s *session, plan *plans.Plan) bool {
	missed := s.selection.Reads(u.Root, u.host.Env, plan)
	matters := func(read roots.RemoteState) bool {
		lender := s.byName[read.Root]
		if read.Sensitive || lender == nil || lender.ReadOnly {
			return read.Sensitive
		}
		return !slices.Contains(u.Dependencies(), read.Root) || lender.lends.change()
	}
	if !slices.ContainsFunc(missed, matters) {
		return false
	}
	u.missed.Store(&missed)
	return true
}

// change reports whether an output differs from the one in the state.
func (o *outputs) change() bool {
	return o != nil && slices.ContainsFunc(slices.Collect(maps.Values(o.ByName)), func(each output) bool { return each.Changes })
}

// postpone forgets the root's run.
func (u *unit) postpone() {
	why := u.outcome.Why
	u.outcome = Root{RootResult: skipped(u.Root)}
	u.outcome.Why = why
	u.plan = nil
	u.lends = nil
	u.applied = false
	u.final = false
}

// learnReads gives the roots what their plans have shown them to read, and reports whether there was any.
func learnReads(ctx context.Context, s *session) (learned bool) {
	for _, u := range s.selected() {
		missed := u.missed.Swap(nil)
		if missed == nil {
			continue
		}
		learned = true
		for _, read := range *missed {
			u.learn(ctx, s, read)
		}
	}
	return learned
}

func (u *unit) learn(ctx context.Context, s *session, read roots.RemoteState) {
	s.addLender(ctx, read.Root)
	before := u.RemoteStates
	u.RemoteStates = append(slices.Clip(before), read)
	if cycle := roots.Cycle(s.roots()); cycle != nil {
		u.RemoteStates = before
		u.watched = false
		s.warnings.Warn("A root reads the state of one that follows it", fmt.Sprintf(
			`%s reads %s in %s, and is planned with its present outputs. If that is meant, list it under "independent_of" in tfrun.json.`, u.Name, read.Root, read.Address))
		return
	}
	u.learned = append(u.learned, read)
}

// addLender makes a root that was not needed so far lend its outputs.
func (s *session) addLender(ctx context.Context, name string) {
	i := slices.IndexFunc(s.selection.Others, func(root roots.Root) bool { return root.Name == name })
	if s.byName[name] != nil || i < 0 {
		return
	}
	s.add(ctx, s.selection.Others[i])
	s.byName[name].ReadOnly = true
	for _, next := range s.byName[name].Dependencies() {
		s.addLender(ctx, next)
	}
}

func (s *session) roots() []roots.Root {
	all := make([]roots.Root, len(s.units))
	for i, u := range s.units {
		all[i] = u.Root
	}
	return all
}
