package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

// These names, and the JSON of what they carry, are in the histories of open
// workflows. A change to what a workflow does needs workflow.GetVersion.
const (
	rootWorkflow    = "tfrun.v1.Root"
	planActivity    = "tfrun.v1.Plan"
	applyActivity   = "tfrun.v1.Apply"
	attachActivity  = "tfrun.v1.Attach"
	discardActivity = "tfrun.v1.Discard"
	vacantActivity  = "tfrun.v1.Vacant"
	claimUpdate     = "tfrun.v1.Claim"
	statusMemo      = "tfrun.v1.Status"
)

const (
	// longestRun stands for no limit: heartbeats tell whether a run is alive.
	longestRun = 30 * 24 * time.Hour
	// maxTries bounds the retries of everything but a held lock.
	maxTries = 5
)

// job is one root's share of a request.
type job struct {
	Root Root `json:"root"`
	// Lenders holds the roots whose outputs it takes, by name.
	Lenders map[string]Root `json:"lenders,omitempty"`
	Options Options         `json:"options"`
	// Forecasts begins the keys under which a preview's roots pass on their planned outputs.
	Forecasts string `json:"forecasts,omitempty"`
}

// rootRun is the state of a root's workflow.
type rootRun struct {
	job
	result Result
	// stored says that the store may hold plans of this run.
	stored bool
	// applies counts the run ids that have been given out.
	applies int
	// claim is the apply that may start now, and the machine that has taken it.
	claim claim
}

func runRoot(ctx workflow.Context, j job) (Result, error) {
	execution := workflow.GetInfo(ctx).WorkflowExecution
	r := &rootRun{job: j}
	r.result.Status = Status{Root: nameOf(j.Root), Run: Run{WorkflowID: execution.ID, RunID: execution.RunID}}
	if err := r.acceptClaims(ctx); err != nil {
		return r.result, err
	}
	phase, last := r.run(ctx)
	r.result.Diagnostics = last.Diagnostics
	r.result.Errors = last.Errors
	r.result.Outputs = last.Outputs
	r.discardPlans(ctx)
	r.enter(ctx, phase, last)
	switch phase {
	case Failed:
		return r.result, temporal.NewNonRetryableApplicationError(r.result.Error, string(last.Kind), nil, r.result)
	case Cancelled:
		return r.result, temporal.NewCanceledError(r.result)
	}
	return r.result, nil
}

func (r *rootRun) run(ctx workflow.Context) (Phase, outcome) {
	for try := 1; ; try++ {
		// After a lost apply the state may be incomplete, so the next plan needs approval.
		review := !r.Options.AutoApprove || len(r.result.Lost) > 0
		out := r.retrying(ctx, func() outcome { return r.plan(ctx, review) })
		r.result.Changes = out.Changes
		r.result.Drift = out.Drift
		r.result.Commit = out.Commit
		r.result.Provisional = out.Provisional
		r.result.DecidedBy = ""
		switch {
		case out.Status != views.Succeeded:
			return phaseOf(out), out
		case r.Options.Operation == Preview && (out.Changed || out.Provisional):
			r.result.Preview = out.Plan
			return Planned, out
		case !out.Changed:
			return Unchanged, out
		case r.Options.Operation == Drift:
			return Drifted, out
		}
		plan := *out.Plan
		if review {
			if verdict := r.awaitDecision(ctx, plan); verdict.Status != views.Succeeded {
				return phaseOf(verdict), verdict
			}
		}
		losses := len(r.result.Lost)
		out = r.retrying(ctx, func() outcome { return r.apply(ctx, plan) })
		outdated := len(r.result.Lost) > losses || out.Kind == diags.KindStalePlan && !out.Touched
		if !outdated || try == maxTries || ctx.Err() != nil {
			return phaseOf(out), out
		}
		r.discardPlans(ctx)
	}
}

func phaseOf(out outcome) Phase {
	switch out.Status {
	case views.Succeeded:
		return Applied
	case views.Declined:
		return Declined
	case views.Cancelled:
		return Cancelled
	}
	return Failed
}

// enter publishes the status in the workflow's memo, where it can be read and
// listed with no worker running.
func (r *rootRun) enter(ctx workflow.Context, phase Phase, cause outcome) {
	r.result.Phase = phase
	r.result.ErrorKind = cause.Kind
	r.result.Error = cause.reason()
	if err := workflow.UpsertMemo(ctx, map[string]any{statusMemo: r.result.Status}); err != nil {
		workflow.GetLogger(ctx).Warn("Cannot publish the status", "Error", err)
	}
}

// retrying repeats a step for as long as the kind of its failure may pass by
// itself. A step that touched a resource is never repeated.
func (r *rootRun) retrying(ctx workflow.Context, step func() outcome) outcome {
	deadline := workflow.Now(ctx).Add(r.Options.LockTimeout)
	// A long wait must not fill the history.
	longest := max(30*time.Second, r.Options.LockTimeout/200)
	for tries, delay := 1, time.Second; ; delay = min(delay*3/2, longest) {
		out := step()
		r.result.Machine = cmp.Or(out.Machine, r.result.Machine)
		left := deadline.Sub(workflow.Now(ctx))
		switch {
		case out.Touched || out.Status != views.Failed:
			return out
		case out.Kind == diags.KindStateLocked && left > 0:
			delay = min(delay, left)
			r.enter(ctx, WaitingForLock, out)
		case (out.NotBegun || out.Kind == diags.KindProviderInstall) && tries < maxTries:
			tries++
		default:
			return out
		}
		if workflow.Sleep(ctx, delay) != nil {
			return failure(context.Canceled)
		}
	}
}

func (r *rootRun) activityOptions(attempts int32) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		StartToCloseTimeout: longestRun,
		HeartbeatTimeout:    r.Options.HeartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: attempts, MaximumInterval: 10 * time.Second},
	}
}

func (r *rootRun) plan(ctx workflow.Context, review bool) (out outcome) {
	r.enter(ctx, Planning, outcome{})
	task := planTask{job: r.job, Review: review}
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, r.activityOptions(maxTries)), planActivity, task).Get(ctx, &out)
	r.stored = r.stored || r.Options.Operation.applies() && (err != nil || out.Plan != nil)
	switch {
	case ctx.Err() != nil && out.Kind == "":
		return failure(context.Canceled)
	case err != nil:
		return workerFailure(err)
	}
	return out
}

func workerFailure(err error) outcome {
	if wrapper, ok := errors.AsType[*temporal.ActivityError](err); ok {
		err = wrapper.Unwrap()
	}
	return failure(refusal(nil, "The workers could not do the job", "The last attempt ended with: %s", err))
}

func (r *rootRun) awaitDecision(ctx workflow.Context, plan Plan) (verdict outcome) {
	r.result.Plan = &plan
	r.enter(ctx, AwaitingApproval, outcome{})
	decline := func(why string) {
		verdict.Status = views.Declined
		verdict.Diagnostics.Fail(nil, "The plan was not approved", why)
	}

	choice := workflow.NewSelector(ctx)
	choice.AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) { verdict = failure(context.Canceled) })
	choice.AddReceive(workflow.GetSignalChannel(ctx, DecisionSignal), func(signals workflow.ReceiveChannel, _ bool) {
		// Receive would block after a signal that is no Decision.
		var decision Decision
		if !signals.ReceiveAsync(&decision) || decision.PlanID != plan.ID {
			workflow.GetLogger(ctx).Warn("Ignored a decision that does not name the waiting plan", "Plan", plan.ID)
			return
		}
		r.result.DecidedBy = clip(decision.By, maxNameBytes)
		verdict.Status = views.Succeeded
		if !decision.Approve {
			decline("It was declined.")
		}
	})
	if timeout := r.Options.ApprovalTimeout; timeout > 0 {
		timerCtx, stop := workflow.WithCancel(ctx)
		defer stop()
		choice.AddFuture(workflow.NewTimer(timerCtx, timeout), func(workflow.Future) { decline(fmt.Sprintf("Nobody decided within %s.", timeout)) })
	}
	for verdict.Status == "" {
		choice.Select(ctx)
	}
	r.result.Plan = nil
	return verdict
}

// discardPlans deletes every plan of this run, even after a cancel.
func (r *rootRun) discardPlans(ctx workflow.Context) {
	if !r.stored {
		return
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	options := r.activityOptions(maxTries)
	options.StartToCloseTimeout, options.HeartbeatTimeout = r.Options.HeartbeatTimeout, 0
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), discardActivity).Get(ctx, nil)
	r.stored = err != nil
	if r.stored {
		r.result.Diagnostics.Warn("A saved plan was not deleted",
			fmt.Sprintf("It holds secrets. Delete the keys that begin with %s from the store.", planPrefix(r.result.RunID)))
	}
}
