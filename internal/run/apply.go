package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Approver is command.Approver. It may be nil.
type Approver func(context.Context, *plans.Plan) (bool, error)

// ErrRemoteApproval is command.ErrRemoteApproval.
var ErrRemoteApproval = errors.New("the remote service cannot save a plan for approval")

// Apply plans and applies, or applies a saved plan.
func Apply(ctx context.Context, host Host, args arguments.Apply, approve Approver) (*report.Result, error) {
	return apply(ctx, host, applyOperation, args, approve)
}

// Destroy is an apply whose plan removes everything.
func Destroy(ctx context.Context, host Host, args arguments.Apply, approve Approver) (*report.Result, error) {
	args.Operation.Destroy = true
	return apply(ctx, host, destroyOperation, args, approve)
}

func apply(ctx context.Context, host Host, operation string, args arguments.Apply, approve Approver) (*report.Result, error) {
	wants := setupToChange(args.Flags(), args.Vars, args.State, args.Backend)
	wants.runID = args.RunID
	wants.planPath = args.PlanFile
	wants.expectsState = args.Operation.Destroy || args.Operation.RefreshOnly
	return journaled(ctx, host, operation, wants, args.Validate(), func(ctx context.Context, s *session) error {
		s.showSensitive = args.View.ShowSensitive
		s.noise = plans.Noise(args.Noise)
		if err := host.Retry.check(args); err != nil {
			return err
		}
		if args.PlanFile != "" {
			return applySaved(ctx, s, wants, args, approve)
		}
		p, err := prepare(ctx, s, wants)
		if err != nil {
			return err
		}
		if err := checkEarlierRuns(ctx, s, p.Backend.Workspace, true); err != nil {
			return err
		}
		warnIfUnasked(s, args, approve)
		d := s.drive(p)
		inCloud, err := runsInCloud(ctx, d)
		if err != nil {
			return err
		}
		if inCloud {
			if wantsMinimalRefresh(args.Flags()) {
				warnOfFullRefresh(d, plansRemotely)
			}
			return applyInCloud(ctx, d, args, approve)
		}
		return applyWithRetries(ctx, d, args, approve)
	})
}

// planAndApply makes a plan, has it reviewed, and applies that same file. The
// state's lock is free in between, so the plan can go stale. With nobody to ask,
// it is then made again for as long as the lock would have been waited for.
func planAndApply(ctx context.Context, d *driver, args arguments.Apply, approve Approver) error {
	deadline := time.Now().Add(args.State.LockTimeout)
	planArgs := args
	planArgs.EngineFlags = d.Engine.FlagsForPlan(ctx, d.callOf(engine.Command{}, d.env), args.EngineFlags)
	for {
		planned, err := planToFile(ctx, d, planArgs.Flags(), goal{})
		if err != nil {
			return err
		}
		// Only this refusal tells a workspace that runs remotely from one that just keeps its state there.
		if engine.RefusesSavedPlans(planned.Problems) {
			return applyInOneStep(ctx, d, args)
		}
		if err := publishPlan(ctx, d, planned); err != nil {
			return err
		}

		// With nobody to ask, the apply need not wait for the plan to be read.
		then := goal{planShown: true, PlanUnread: args.AutoApprove && showIsLight(d) && d.unchecked == 0}
		if !then.PlanUnread {
			if err := readPlan(ctx, d, planned.Plan); err != nil {
				return err
			}
		}
		// The engine may know of a kind of change that tfrun does not, which needs approval too.
		d.record.Result.Changed = d.record.Result.Changed || planned.PlannedChanges()
		var reviewed code.Digests
		if !args.AutoApprove && approve != nil {
			reviewed = filesOfPlan(d.project, d.record.Result.Plan)
		}
		if err := review(ctx, d.record, args.AutoApprove, approve); err != nil {
			return err
		}
		if err := checkFiles(d.host.Dir, reviewed); err != nil {
			return err
		}

		applied, err := applyPlan(ctx, d, args, planned.Plan, then)
		if err != nil {
			return err
		}
		if !args.AutoApprove || !engine.Stale(applied.Problems) || time.Now().After(deadline) {
			return concludeApply(ctx, d, applied)
		}
		d.record.Log("Another run changed the state after the plan was made. Planning again.")
	}
}

// applySaved applies a plan that an earlier run saved. Giving one is approval enough.
func applySaved(ctx context.Context, s *session, wants setup, args arguments.Apply, approve Approver) error {
	file, err := inputs.ReadPlan(s.host.Dir, args.PlanFile)
	if err != nil {
		return err
	}
	// The engine does not save -state, and would write terraform.tfstate.
	args.State.Path = cmp.Or(args.State.Path, file.Note.StatePath)
	wants.statePath = args.State.Path
	wants.plan = file
	p, err := prepareSaved(ctx, s, wants, file)
	if err != nil {
		return err
	}
	if err := checkEarlierRuns(ctx, s, p.Backend.Workspace, true); err != nil {
		return err
	}
	warnIfUnasked(s, args, approve)
	d := s.drive(p)
	file, err = withCredentials(file, p.Backend)
	if err != nil {
		return err
	}
	plan, err := copyPlan(s, file)
	if err != nil {
		return err
	}
	approved := args.AutoApprove || approve == nil
	err = readSavedPlan(ctx, d, plan, true)
	if approved {
		err = allowUnread(d, plan, err)
	}
	if err != nil {
		return err
	}
	if err := review(ctx, d.record, approved, approve); err != nil {
		return err
	}
	if err := useFilesOfPlan(ctx, d, file); err != nil {
		return err
	}
	applied, err := applyPlan(ctx, d, args, plan, goal{})
	if err != nil {
		return err
	}
	return concludeApply(ctx, d, applied)
}

// applyInOneStep is for a remote service, where no plan is saved for review.
func applyInOneStep(ctx context.Context, d *driver, args arguments.Apply) error {
	if !args.AutoApprove {
		return diags.Failure(errors.Join(ErrRemoteApproval, &diags.InvalidArgumentsError{}), "The plan cannot be approved here",
			"This run happens on a remote service that hands over no plan to approve. Use -auto-approve, or approve it in the service.")
	}
	applied, err := d.step(ctx, d.PlanAndApply(args.Flags()), goal{})
	if err != nil {
		return err
	}
	return concludeApply(ctx, d, applied)
}

func warnIfUnasked(s *session, args arguments.Apply, approve Approver) {
	if args.AutoApprove && approve != nil {
		s.record.Warn("Approve is not asked", "AutoApprove applies whatever is planned, so the Approve callback is never called. Leave out one of the two.")
	}
}

// review returns nil if the announced plan may be applied.
func review(ctx context.Context, record *report.Recorder, approved bool, approve Approver) error {
	switch {
	case approved:
		return nil
	case approve == nil:
		return errDeclined
	case !record.Result.Changed:
		return nil
	}
	record.WaitForView(ctx)
	approved, err := approve(ctx, record.Result.Plan)
	if declined, ok := errors.AsType[*views.DeclinedError](err); ok && ctx.Err() == nil {
		record.Result.DeclineReason = record.Secrets.Text(declined.Reason)
		return errDeclined
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if !approved {
		return errDeclined
	}
	return nil
}

// applyPlan runs the step that changes the infrastructure.
func applyPlan(ctx context.Context, d *driver, args arguments.Apply, plan *planfile.Lazy, then goal) (*engine.Outcome, error) {
	if d.Backend.StatePath != "" {
		then.StateOut = args.State.OutPath
		then.Protect = stateFilesToProtect(d, args.State)
		protectAhead(then.Protect, args.State.OutPath == "")
	}
	command := d.ApplyPlan(args.Flags(), plan)
	if d.project.Encrypted() && !d.Engine.Has(engine.VariablesBesidePlan) {
		// The key to the plan may be a variable, and this engine takes it in no other way.
		command.Env = d.variables.AsEnvironment()
	}
	return d.step(ctx, command, then)
}

// stateFilesToProtect lists the local state files to make private: those that the
// apply creates, and all of them when it has secrets. The engine's umask cannot
// do this, as it would also reach the files that providers write.
func stateFilesToProtect(d *driver, state arguments.State) (protect []string) {
	written := files.Resolve(d.host.Dir, cmp.Or(state.OutPath, d.Backend.StatePath))
	paths := []string{written, written + ".backup"}
	if state.BackupPath != "" && state.BackupPath != "-" {
		paths = append(paths, files.Resolve(d.host.Dir, state.BackupPath))
	}
	for _, path := range paths {
		if !files.Exists(path) || !d.record.Secrets.Empty() {
			protect = append(protect, path)
		}
	}
	if d.Backend.Workspace != engine.DefaultWorkspace && state.Path == "" && len(protect) > 0 {
		protect = append(protect, filepath.Dir(d.Backend.StatePath))
	}
	return protect
}

// protectAhead makes the state private before the engine writes it, which keeps its mode. The engine takes an empty file for no state.
func protectAhead(paths []string, create bool) {
	makePrivate(paths)
	if create && len(paths) > 0 && strings.HasSuffix(paths[0], ".tfstate") {
		if file, err := os.OpenFile(paths[0], os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			file.Close()
		}
	}
}

func makePrivate(paths []string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
			_ = os.Chmod(path, info.Mode().Perm()&0o700) // another user's file stays theirs
		}
	}
}

// concludeApply secures the state and tells what the apply did. A cancel no
// longer stops it. A host that takes over from a dead one comes here too.
func concludeApply(ctx context.Context, d *driver, applied *engine.Outcome) error {
	makePrivate(d.checkpoint.Protect)
	d.record.Result.StateOut = d.checkpoint.StateOut
	d.stateLocation = withStateFile(d.session, d.stateLocation, d.checkpoint.StateOut)
	d.Recorded = d.checkpoint.Recorded
	d.checkpoint.stateLocation = d.stateLocation

	if applied.Remote != nil {
		applied.ConcludeRemoteApply(d.record.Result.Changed)
	}
	if !applied.StateLost.IsZero() || applied.StateDump != nil {
		// The engine's advice names a file that is about to be moved.
		applied.Problems = append(engine.WithoutStateAdvice(applied.Problems), keepUnsavedState(ctx, d, applied))
	}
	if applied.Succeeded() {
		d.record.Result.Outputs = readOutputs(context.WithoutCancel(ctx), d, applied.Outputs)
		d.record.RevealOutputs = d.showSensitive
		d.checkpoint.outputDigests = digestOutputs(d.record.Result.Outputs)
	}
	return publish(ctx, d, applied)
}
