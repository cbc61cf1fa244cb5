package run

import (
	"context"
	"errors"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Apply plans and applies, or applies a saved plan. The operation is an apply or a destroy.
func Apply(ctx context.Context, host Host, operation string, args arguments.Apply, approve stage.Approver, retry Retry) (*report.Result, error) {
	args.Operation.Destroy = args.Operation.Destroy || operation == journal.Destroy
	dir, invalid := host.Dir, args.Validate()
	host, args, err := occupyFolder(host, args)
	invalid.AddError(err)
	wants := prepare.ToChange(args.Flags(), args.Vars, args.State, args.Backend)
	wants.PlanPath = args.PlanFile
	wants.ExpectsState = args.Operation.Destroy || args.Operation.RefreshOnly
	display := step.Display{ShowSensitive: args.View.ShowSensitive, Noise: plans.Noise(args.Noise)}
	return journaled(ctx, host, operation, args.RunID, wants, invalid, func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		if err := retry.check(args); err != nil {
			return end, err
		}
		if host.Store != nil && host.Helper == "" {
			return end, host.notWithStore("an apply that outlives this process", "Give the host a plugin.Broker that has a Helper.")
		}
		var prepared prepare.Prepared
		if args.PlanFile != "" {
			prepared, err = s.prepareSaved(ctx, dir, &wants, &args)
		} else {
			prepared, err = s.prepareInTurn(ctx, wants, true)
		}
		if err != nil {
			return end, err
		}
		if args.AutoApprove && approve != nil {
			s.record.Warn("Approve is not asked", "AutoApprove applies whatever is planned, so the Approve callback is never called. Leave out one of the two.")
		}
		planner, applier := s.planner(display), s.applier(display)
		if wants.Plan != nil {
			return applySaved(ctx, s.preparer(), applier, prepared, wants.Plan, args, approve)
		}
		inCloud, err := stage.RunsInCloud(ctx, s.steps, prepared.Folder)
		if err != nil {
			return end, err
		}
		if inCloud {
			return applier.InCloud(ctx, prepared.Folder, args, approve, !host.NoRemoteApproval)
		}
		return retry.repeat(ctx, s.record, args, approve, func(args arguments.Apply, approve stage.Approver, mayGoStale func() bool) (report.Conclusion, error) {
			return planAndApply(ctx, planner, applier, prepared, args, approve, mayGoStale)
		})
	})
}

// planAndApply makes a plan, has it reviewed, and applies that same file. The state's lock is free in
// between, so the plan can go stale. If that may be tried again, the error is errStale and nothing is told of it.
func planAndApply(ctx context.Context, planner stage.Planner, applier stage.Applier, prepared prepare.Prepared, args arguments.Apply, approve stage.Approver, mayGoStale func() bool) (end report.Conclusion, err error) {
	planArgs := args
	planArgs.EngineFlags = prepared.Engine.FlagsForPlan(ctx, prepared.Call(engine.Command{}), args.EngineFlags)
	planned, err := planner.ForApply(ctx, prepared.Folder, planArgs.Flags())
	if errors.Is(err, stage.ErrCannotSave) {
		return applier.InOneStep(ctx, prepared.Folder, args)
	}
	if err != nil {
		return end, err
	}
	// With nobody to ask, the apply need not wait for the plan to be read.
	if !args.AutoApprove || !planned.Light || planned.Unchecked > 0 {
		planned, err = planner.Reader.Read(ctx, planned)
		if err != nil {
			return end, err
		}
	}
	if !args.AutoApprove {
		if err := stage.Review(ctx, planner.Record, planned, approve); err != nil {
			return report.Conclusion{Changed: &planned.Changed}, err
		}
	}
	applied, err := applier.Apply(ctx, planned, prepared.Variables, args)
	if err != nil {
		return end, err
	}
	if engine.Stale(applied.Problems) && mayGoStale() {
		return end, errStale
	}
	return applier.Conclude(ctx, applied, planned.Changed)
}

// applySaved applies a plan that an earlier run saved. Giving one is approval enough.
func applySaved(ctx context.Context, preparer prepare.Preparer, applier stage.Applier, prepared prepare.Prepared, file *planfile.File, args arguments.Apply, approve stage.Approver) (end report.Conclusion, err error) {
	file, err = stage.WithCredentials(file, prepared.Backend)
	if err != nil {
		return end, err
	}
	planned, err := stage.Copy(prepared.Folder, file)
	if err != nil {
		return end, err
	}
	planned, err = applier.Reader.ReadSaved(ctx, planned, prepared.Variables, true)
	if args.AutoApprove || approve == nil {
		err = applier.Reader.AllowUnread(planned, err)
	} else if err == nil {
		err = stage.Review(ctx, applier.Record, planned, approve)
	}
	if err != nil {
		return end, err
	}
	file, _ = planned.File.Read() // the copy, which has been read; the user's file may be gone by now
	planned.Folder, err = preparer.ByFilesOfPlan(ctx, planned.Folder, file)
	if err != nil {
		return end, err
	}
	applied, err := applier.Apply(ctx, planned, prepared.Variables, args)
	if err != nil {
		return end, err
	}
	return applier.Conclude(ctx, applied, planned.Changed)
}
