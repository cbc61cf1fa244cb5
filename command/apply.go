package command

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Approver decides on the exact plan that will be applied. It is called after
// the view has been shown that plan, and should return when ctx ends.
type Approver func(ctx context.Context, plan *plans.Plan) (bool, error)

// ErrRemoteApproval is the cause when a remote service cannot save a plan for an
// [Approver] to decide on. Such a run needs AutoApprove.
var ErrRemoteApproval = errors.New("the remote service cannot save a plan for approval")

// Apply plans and applies, or applies a saved plan. With no Approve, no
// AutoApprove and no saved plan it changes nothing, and ends as declined.
type Apply struct {
	Host Host
	Args arguments.Apply
	// Approve is asked about a plan that has changes, saved or new, unless
	// Args.AutoApprove is set. If it refuses, the error is views.ErrDeclined.
	Approve Approver
}

// Run applies, after init if the folder needs it.
func (c Apply) Run(ctx context.Context) (*Result, error) { return c.run(ctx, "apply") }

func (c Apply) run(ctx context.Context, operation string) (*Result, error) {
	return journaled(ctx, c.Host, operation, c.Args.RunID, c.Args.Validate(), func(ctx context.Context, r *run) {
		r.ShowSensitive = c.Args.View.ShowSensitive
		s := setupFor(c.Args.Flags(), c.Args.Vars, c.Args.State, c.Args.Backend)
		switch {
		case c.Args.PlanFile != "":
			c.applySaved(ctx, r, s)
		case !r.prepare(ctx, s) || !r.checkEarlierRuns(ctx, true):
		case r.Backend.Type == "cloud" && c.Args.AutoApprove:
			c.applyInOneStep(ctx, r)
		default:
			c.planAndApply(ctx, r)
		}
	})
}

func (c Apply) applyInOneStep(ctx context.Context, r *run) {
	r.PlanFile = ""
	args := append([]string{"-json", "-input=false", "-auto-approve"}, engine.Args(c.Args.Flags(), "plan", "apply")...)
	// The variables are a plan's, so every engine takes them.
	r.concludeApply(ctx, r.step(ctx, "apply", append([]string{"apply"}, r.withVariables("plan", args...)[1:]...)))
}

func (c Apply) applySaved(ctx context.Context, r *run, s setup) {
	if !r.prepareSaved(ctx, c.Args.PlanFile, s) {
		return
	}
	if c.Args.State.Path == "" {
		// The engine does not save -state, and would write terraform.tfstate.
		c.Args.State.Path = r.Note.StatePath
		r.useStateFile(r.Note.StatePath)
	}
	if r.checkEarlierRuns(ctx, true) && r.readPlan(ctx, true) && (c.Approve == nil || c.approved(ctx, r)) {
		r.concludeApply(ctx, c.applyStep(ctx, r))
	}
}

func (c Apply) planAndApply(ctx context.Context, r *run) {
	for deadline := time.Now().Add(c.Args.State.LockTimeout); ; {
		planned := r.planStep(ctx, engine.Args(c.Args.Flags(), "plan"), true)
		// Only this refusal tells a workspace that runs remotely from one that just keeps its state there.
		if refused := engine.RefusesSavedPlans(planned.problems); refused && c.Args.AutoApprove {
			c.applyInOneStep(ctx, r)
			return
		} else if refused {
			r.fail(errors.Join(ErrRemoteApproval, &diags.InvalidArgumentsError{}), "The plan cannot be approved here",
				"This run happens on a remote service that saves no plans, so there is no exact plan to approve. Use -auto-approve, or approve it in the service.")
			return
		}
		// With nobody to ask, the apply need not wait for the plan to be read.
		r.Unread = c.Args.AutoApprove && r.showIsLight()
		if !r.publish(ctx, planned) || !r.Unread && !r.readPlan(ctx, false) {
			return
		}
		// The engine may know of a kind of change that tfrun does not, which needs approval too.
		if r.result.Changed = r.result.Changed || planned.exit.Code == 2; !c.approved(ctx, r) {
			return
		}
		r.Step.Announced = true
		out := c.applyStep(ctx, r)
		if !c.Args.AutoApprove || !engine.Stale(out.problems) || time.Now().After(deadline) {
			r.concludeApply(ctx, out)
			return
		}
		r.log("Another run changed the state after the plan was made. Planning again.")
	}
}

func (c Apply) approved(ctx context.Context, r *run) bool {
	plan := r.result.Plan
	yes := c.Args.AutoApprove || c.Approve != nil && !r.result.Changed
	if !yes && c.Approve != nil {
		_ = r.pump.Flush(ctx, r.patience()) // a blocked view is reported at the end
		var err error
		if yes, err = c.Approve(ctx, plan); !r.check(cmp.Or(ctx.Err(), err)) {
			return false
		}
	}
	if !yes {
		r.result.Status = views.Declined
	}
	return yes
}

func (c Apply) applyStep(ctx context.Context, r *run) *outcome {
	r.noteStateFiles(c.Args.State)
	args := slices.Concat([]string{"-json", "-input=false"}, engine.Args(c.Args.Flags(), "apply"), []string{r.PlanFile})
	return r.step(ctx, "apply", r.withVariables("apply", args...))
}

// noteStateFiles lists the local state files to make private: those that the
// apply creates, and all of them when it has secrets. The engine's umask cannot
// do this, as it would also reach the files that providers write.
func (r *run) noteStateFiles(state arguments.State) {
	if r.Protect = nil; r.Backend.StatePath == "" {
		return
	}
	written := r.Backend.StatePath
	if state.OutPath != "" {
		r.StateOut, written = state.OutPath, config.Resolve(r.folder.Dir, state.OutPath)
	}
	paths := []string{written, written + ".backup"}
	if state.BackupPath != "" && state.BackupPath != "-" {
		paths = append(paths, config.Resolve(r.folder.Dir, state.BackupPath))
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil || !r.secrets.Empty() {
			r.Protect = append(r.Protect, path)
		}
	}
	if r.Backend.Workspace != backend.DefaultWorkspace && state.Path == "" && len(r.Protect) > 0 {
		r.Protect = append(r.Protect, filepath.Dir(r.Backend.StatePath))
	}
}

// concludeApply ends the run of an apply. A cancel no longer stops it: whatever
// happened must be told.
func (r *run) concludeApply(ctx context.Context, out *outcome) {
	if out.abandoned {
		return
	}
	for _, path := range r.Protect {
		if info, err := os.Stat(path); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
			_ = os.Chmod(path, info.Mode().Perm()&0o700) // another user's file stays theirs
		}
	}
	if r.StateOut != "" {
		r.result.StateOut = r.StateOut
		r.useStateFile(r.StateOut)
	}
	r.concludeRemoteApply(out)
	r.keepUnsavedState(out)
	if out.succeeded() {
		r.readOutputs(context.WithoutCancel(ctx), out)
	}
	r.publish(ctx, out)
}
