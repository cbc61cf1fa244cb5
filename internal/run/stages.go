package run

import (
	"cmp"
	"context"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/edit"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/recovery"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// Each stage gets the parts of the session that it uses.

func (s *session) teller() account.Teller {
	return account.Teller{Steps: s.steps, Record: s.record, Journal: s.steps.Journal}
}

func (s *session) preparer() prepare.Preparer {
	preparer := prepare.Preparer{
		Options: s.host.Options, Steps: s.steps, Record: s.record,
		Publish: s.teller().Publish, Hosted: s.steps.Hosted, Private: s.private, AtEnd: s.atEnd,
	}
	if s.host.Store != nil {
		preparer.Space = s.host.Store.Name
		preparer.Borrow = s.borrow
	}
	return preparer
}

func (s *session) reader(display step.Display) stage.Reader {
	return stage.Reader{
		Steps: s.steps, Record: s.record, Journal: s.steps.Journal,
		NoDocument: s.host.NoPlanDocument,
		Display:    display, View: s.host.View, OtherStates: s.host.OtherStates, InputCauses: s.host.InputCauses, AtEnd: s.atEnd,
	}
}

func (s *session) planner(display step.Display) stage.Planner {
	return stage.Planner{Steps: s.steps, Record: s.record, Publish: s.teller().Publish, Reader: s.reader(display), GuardDefaultWorkspace: s.host.GuardDefaultWorkspace}
}

func (s *session) applier(display step.Display) stage.Applier {
	return stage.Applier{Steps: s.steps, Record: s.record, Teller: s.teller(), Reader: s.reader(display)}
}

func (s *session) editor() edit.Editor {
	return edit.Editor{Steps: s.steps, Record: s.record, Journal: s.steps.Journal}
}

// prepare makes the folder ready: by the saved plan that wants has, or else by its configuration.
func (s *session) prepare(ctx context.Context, wants prepare.Wants) (p prepare.Prepared, err error) {
	if flags := wants.Init.State; s.host.Store != nil && cmp.Or(wants.StatePath, flags.OutPath, flags.BackupPath) != "" {
		return p, s.host.notWithStore("a state in the file of -state, -state-out or -backup", "Leave the flag out.")
	}
	if wants.Plan != nil {
		p, err = s.preparer().ByPlan(ctx, wants)
	} else {
		p, err = s.preparer().ByConfig(ctx, wants)
	}
	s.workspace = cmp.Or(p.Backend.Workspace, s.workspace)
	return p, err
}

// prepareInTurn is prepare for a journaled run. It then finishes the journals that dead hosts have
// left, and tells of any unsaved state, which stands in the way of a run that is applying.
func (s *session) prepareInTurn(ctx context.Context, wants prepare.Wants, applying bool) (prepare.Prepared, error) {
	wants.OnRead = s.request.note
	p, err := s.prepare(ctx, wants)
	if err != nil {
		return p, err
	}
	if operation := s.steps.Journal.Operation; operation != journal.Init {
		if err := s.awaitStoredState(ctx, p.Location, wants.Init.State, operation != journal.Plan); err != nil {
			return p, err
		}
	}
	var earlier []recovery.Earlier
	journals, _ := s.journals.Unsettled()
	for _, j := range journals {
		if j.ID != s.steps.Journal.ID {
			result, now := settle(ctx, s.host, j)
			earlier = append(earlier, recovery.Earlier{Journal: j, Result: result, JustSettled: now})
		}
	}
	if err := s.host.stored.Err(); err != nil {
		return p, err
	}
	index := s.indexOf(p.Backend)
	earlier = append(earlier, s.runsElsewhere(ctx, index)...)
	if operation := s.steps.Journal.Operation; operation == journal.Apply || operation == journal.Destroy {
		s.atEnd(index.Add(s.steps.Journal, s.host.Dir, s.host.DataDir()))
	}
	return p, s.record.Check(recovery.Check(earlier, s.host.Folder, p.Backend, applying))
}

// indexOf returns the index of a state that other folders can reach too.
func (s *session) indexOf(state backend.Backend) journal.StateIndex {
	// A store has the runs of every folder. A launched run is not this host's to finish in a neighbour's.
	if state.StatePath != "" || s.host.Store != nil || s.host.Launch != nil {
		return journal.StateIndex{}
	}
	return journal.IndexOf(state.State.Digest(), s.host.Dir, s.host.Env)
}

// runsElsewhere settles and returns the other folders' applies in the index.
func (s *session) runsElsewhere(ctx context.Context, index journal.StateIndex) (earlier []recovery.Earlier) {
	own, _ := s.journals.(journal.Store) // with any other, the index is empty
	for j, run := range index.Outside(own) {
		host := s.host
		host.Dir = run.Dir
		host.Env = host.Env.With(engine.EnvDataDir, run.DataDir)
		result, _ := settle(ctx, host, j)
		earlier = append(earlier, recovery.Earlier{Journal: j, Result: result})
	}
	return earlier
}
