package run

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/recovery"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// PushState gives the backend the state that a run could not save.
func PushState(ctx context.Context, host Host, id string, options arguments.Init) (*report.Result, error) {
	return repair(ctx, host, "push", id, options, recovery.HasUnsavedState, recovery.Repairer.Push)
}

// Unlock releases the lock that a killed run left behind.
func Unlock(ctx context.Context, host Host, id string, options arguments.Init) (*report.Result, error) {
	return repair(ctx, host, "unlock", id, options, recovery.WasKilled, recovery.Repairer.Unlock)
}

// repair works on the state of the run with the id, or for no id the latest that is wanted.
func repair(ctx context.Context, host Host, operation, id string, options arguments.Init, wanted func(*journal.Journal) bool, work func(recovery.Repairer, context.Context) error) (*report.Result, error) {
	return inspect(ctx, host, operation, nil, func(s *session) error {
		if _, err := List(ctx, host); err != nil {
			s.record.Warn("Some journals cannot be read", err.Error())
		}
		j, err := findRun(host, id, wanted)
		if err != nil {
			return err
		}
		kept, found := step.ReadCheckpoint(j, step.KeptCheckpoint)
		if !found {
			return report.InvalidArguments("Nothing to recover", "Run %s is still going, or it left neither a lock nor an unsaved state.", j.ID)
		}
		s.record.Identify(j.ID, operation)
		s.workspace = kept.Backend.Workspace
		p, err := s.preparer().ForRepair(ctx, kept, options)
		if err != nil {
			return err
		}
		return work(recovery.Repairer{Record: s.record, Journal: j, Step: kept.Step, State: step.State{Steps: s.steps, Folder: p.Folder}}, ctx)
	})
}
