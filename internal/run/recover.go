package run

import (
	"context"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/rebuild"
	"github.com/tfrun-sdk/tfrun/internal/run/recovery"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/views"
)

// Recover repairs after the run with the id, or for no id after every run that needs it. It has a journal, since it may be killed too.
func Recover(ctx context.Context, host Host, id string, options arguments.Init, acceptMissing bool) (*report.Result, error) {
	host, options = host.inBundleWith(options)
	return journaled(ctx, host, journal.Recover, "", prepare.Wants{}, nil, func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		if err := s.awaitOrphans(ctx); err != nil {
			return end, err
		}
		damaged, err := s.damagedRuns(ctx, id, options)
		if err != nil {
			return end, err
		}
		if len(damaged) == 0 {
			s.record.Log("No run needs repair. Commands that tfrun only hands to the engine, such as `state rm`, have no journal: if one has left a lock, use `force-unlock`.")
		}
		for _, run := range damaged {
			repair, repairErr := s.recoverRun(ctx, run, options, acceptMissing)
			if repairErr == nil || repair.Unlocked {
				end.Repairs = append(end.Repairs, repair)
			}
			s.record.Fail(repairErr)
		}
		end.Changed = new(slices.ContainsFunc(end.Repairs, func(r views.Repair) bool { return r.Pushed }))
		return end, s.host.stored.Err()
	})
}

// awaitOrphans waits for the engines whose hosts have died, as after a CI job's cancel. How they end decides what needs repair.
func (s *session) awaitOrphans(ctx context.Context) error {
	journals, _ := s.journals.Unsettled() // damagedRuns tells of those that cannot be read
	for _, j := range journals {
		if j.ID == s.steps.Journal.ID {
			continue
		}
		for j.Mirror != nil && !j.TryOwn() && j.Mirror.Silent() && ctx.Err() == nil {
			time.Sleep(journal.PollInterval) // until it shows whether its machine is gone
		}
		if !j.TryOwn() {
			if j.Operation != journal.Recover {
				s.record.Log("Run %s is still going on, and is left alone.", j.ID)
			}
			continue
		}
		j.Release()
		if step.Busy(j) {
			s.record.Log("Waiting for the engine of run %s, whose host has ended.", j.ID)
		}
		for step.Busy(j) {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(journal.PollInterval):
			}
		}
	}
	return nil
}

// damagedRuns lists the runs to repair: the folder's own, and those of other folders on its state. A host that names a workspace gets only that one's.
func (s *session) damagedRuns(ctx context.Context, id string, options arguments.Init) ([]recovery.Damaged, error) {
	if _, err := List(ctx, s.host); err != nil {
		s.record.Warn("Some journals cannot be read", err.Error())
	}
	journals, _ := s.journals.List()
	here, _ := s.preparer().Peek(ctx, prepare.Wants{Init: options}, false)
	for _, run := range s.runsElsewhere(ctx, s.indexOf(here.Backend)) {
		journals = append(journals, run.Journal)
	}
	if id != "" && !slices.ContainsFunc(journals, func(j *journal.Journal) bool { return j.ID == id }) {
		_, err := findRun(s.host, id, nil)
		return nil, err
	}
	damaged := recovery.FindDamaged(journals)
	workspace := s.steps.Journal.Workspace
	return slices.DeleteFunc(damaged, func(run recovery.Damaged) bool {
		return id != "" && run.Journal.ID != id || id == "" && workspace != "" && run.Kept.Backend.Workspace != workspace
	}), nil
}

func (s *session) recoverRun(ctx context.Context, run recovery.Damaged, options arguments.Init, acceptMissing bool) (views.Repair, error) {
	if !run.Journal.TryOwn() {
		return views.Repair{}, report.InvalidArguments("The run is being repaired", "Another command is at work on run %s.", run.Journal.ID)
	}
	defer run.Journal.Release()
	repairer, err := s.repairer(ctx, run, options)
	if err != nil {
		return views.Repair{}, err
	}
	repairer.AcceptMissing = acceptMissing
	return repairer.Repair(ctx)
}

func (s *session) repairer(ctx context.Context, run recovery.Damaged, options arguments.Init) (recovery.Repairer, error) {
	s.workspace = run.Kept.Backend.Workspace
	run.Kept.Location = run.Kept.At(s.host.Dir)
	preparer := s.preparer()
	p, err := preparer.ForRepair(ctx, run.Kept, options)
	if err == nil && run.Kept.Stored {
		_, err = s.borrow(p.Location)
	}
	if err == nil {
		err = s.awaitStoredState(ctx, p.Location, arguments.State{}, true)
	}
	repairer := recovery.Repairer{Record: s.record, Journal: run.Journal, Step: run.Kept.Step, State: step.State{Steps: s.steps, Folder: p.Folder}}
	repairer.Rebuilder = func(ctx context.Context, plan *planfile.File) (rebuild.Rebuilder, error) {
		ready, plan, err := preparer.ForReplay(ctx, p, plan, options.Vars)
		return rebuild.Rebuilder{Folder: ready.Folder, Plan: plan, Variables: ready.Variables, Broker: s.host.Broker}, err
	}
	if store, err := s.host.runs(false); err == nil {
		journals, _ := store.List()
		for _, other := range recovery.FindDamaged(journals) {
			if other.Kept.MayBe(run.Kept.Backend) {
				repairer.Others = append(repairer.Others, other.Kept.Step)
			}
		}
	}
	return repairer, err
}

// PushState gives the backend the state that a run could not save.
func PushState(ctx context.Context, host Host, id string, options arguments.Init) (*report.Result, error) {
	return repairOne(ctx, host, "push", id, options, recovery.HasUnsavedState, func(r recovery.Repairer) error { return r.Push(ctx) })
}

// Unlock releases the lock that a killed run left behind.
func Unlock(ctx context.Context, host Host, id string, options arguments.Init) (*report.Result, error) {
	return repairOne(ctx, host, "unlock", id, options, recovery.WasKilled, func(r recovery.Repairer) error {
		released, err := r.Unlock(ctx)
		if err == nil && !released {
			r.Record.Log("The state is not locked.")
		}
		return err
	})
}

// repairOne works on the state of the run with the id, or for no id the latest that is wanted.
func repairOne(ctx context.Context, host Host, operation, id string, options arguments.Init, wanted func(*journal.Journal) bool, work func(recovery.Repairer) error) (*report.Result, error) {
	host, options = host.inBundleWith(options)
	return inspect(ctx, host, operation, nil, func(s *session) error {
		if err := host.notWithStore("this part of a repair", "Use Recover."); err != nil {
			return err
		}
		if _, err := List(ctx, host); err != nil {
			s.record.Warn("Some journals cannot be read", err.Error())
		}
		j, err := findRun(host, id, wanted)
		if err != nil {
			return err
		}
		kept, found := recovery.KeptBy(j)
		if !found {
			return report.InvalidArguments("Nothing to recover", "Run %s is still going, or it left neither a lock nor an unsaved state.", j.ID)
		}
		s.record.Identify(j.ID, operation)
		repairer, err := s.repairer(ctx, recovery.Damaged{Journal: j, Kept: kept}, options)
		if err != nil {
			return err
		}
		return work(repairer)
	})
}
