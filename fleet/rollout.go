package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/roots"
)

// RolloutWorkflow names the workflow that takes a [Request] and returns a [Report].
// A host's own workflow can start it as a child. It completes even if roots fail.
const RolloutWorkflow = "tfrun.v1.Rollout"

// A rollout starts no more roots past these, since Temporal would soon terminate it.
const (
	maxHistoryEvents = 40_000
	maxHistoryBytes  = 40 << 20
)

func rollout(ctx workflow.Context, request Request) (Report, error) {
	if err := request.Validate().Err(); err != nil {
		return Report{}, temporal.NewNonRetryableApplicationError(err.Error(), string(diags.KindInvalidArguments), nil)
	}
	all := request.Roots
	options := request.Options.withDefaults()
	graph := roots.NewGraph(all, options.Operation.order())
	byName := map[string]Root{}
	for _, root := range all {
		byName[nameOf(root)] = root
	}
	statuses := make([]Status, len(all))
	finish := func(i int) { graph.Finish(i, all[i].ReadOnly || statuses[i].Phase.succeeded()) }

	ended := workflow.NewChannel(ctx)
	starts := &pacer{}
	for running := 0; running > 0 || graph.Ready(); {
		if !graph.Ready() || running == cmp.Or(request.Concurrency, 10) {
			var i int
			ended.Receive(ctx, &i)
			running--
			finish(i)
			continue
		}
		i, blocker := graph.Take()
		if reason := reasonToSkip(ctx, all, blocker); reason != "" || all[i].ReadOnly {
			statuses[i] = notStarted(all[i], Skipped, reason)
			finish(i)
			continue
		}
		running++
		workflow.Go(ctx, func(ctx workflow.Context) {
			statuses[i] = runWhenStateIsFree(ctx, starts, newJob(ctx, all[i], byName, options))
			ended.Send(ctx, i)
		})
	}
	if options.Operation == Preview {
		discardForecasts(ctx, options)
	}

	report := newReport(all, statuses)
	if ctx.Err() != nil {
		return report, temporal.NewCanceledError(report)
	}
	return report, nil
}

func newReport(all []Root, statuses []Status) (report Report) {
	for i, status := range statuses {
		if !all[i].ReadOnly {
			// The report must fit a payload even when every root has failed.
			status.Error = clip(status.Error, 400_000/len(all))
			status.DecidedBy = clip(status.DecidedBy, maxNameBytes)
			report.Roots = append(report.Roots, status)
		}
	}
	return report
}

func reasonToSkip(ctx workflow.Context, all []Root, blocker int) string {
	info := workflow.GetInfo(ctx)
	switch {
	case ctx.Err() != nil:
		return "The rollout was cancelled."
	case blocker >= 0:
		return fmt.Sprintf("It must follow %q, which did not succeed.", nameOf(all[blocker]))
	case info.GetCurrentHistoryLength() > maxHistoryEvents || info.GetCurrentHistorySize() > maxHistoryBytes:
		return "The rollout's history is nearly full. Start another."
	}
	return ""
}

func notStarted(root Root, phase Phase, reason string) Status {
	return Status{Root: nameOf(root), Run: Run{WorkflowID: WorkflowID(root)}, Phase: phase, Error: reason}
}

func newJob(ctx workflow.Context, root Root, byName map[string]Root, options Options) job {
	j := job{Root: root, Options: options, Lenders: map[string]Root{}}
	for _, name := range root.Lenders() {
		lender := byName[name]
		lender.Inputs, lender.DependsOn, lender.RemoteStates = nil, nil, nil
		j.Lenders[name] = lender
	}
	if options.Operation == Preview {
		j.Forecasts = planPrefix(workflow.GetInfo(ctx).WorkflowExecution.RunID)
	}
	return j
}

// runWhenStateIsFree runs a root as soon as no other workflow has its state.
func runWhenStateIsFree(ctx workflow.Context, starts *pacer, j job) Status {
	id := WorkflowID(j.Root)
	childCtx := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          id,
		WaitForCancellation: true,
		Memo:                map[string]any{statusMemo: notStarted(j.Root, Planning, "")},
		ParentClosePolicy:   enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	const taken = "Another run of this state is open."
	for deadline := workflow.Now(ctx).Add(j.Options.LockTimeout); ctx.Err() == nil; {
		var result Result
		err := starts.start(childCtx, j).Get(ctx, &result)
		if !errors.As(err, new(*temporal.ChildWorkflowExecutionAlreadyStartedError)) {
			if err == nil || detailsOf(err, &result) {
				return result.Status
			}
			status := notStarted(j.Root, Failed, fmt.Sprintf("Its workflow ended with no result, so an apply may still be running: %s.", err))
			if temporal.IsCanceledError(err) {
				status.Phase, status.Error = Cancelled, "The rollout was cancelled."
			}
			return status
		}
		if j.Options.Operation == Drift {
			return notStarted(j.Root, Skipped, taken)
		}
		// An activity's retries, unlike a workflow's, add nothing to the history.
		left := deadline.Sub(workflow.Now(ctx))
		waitCtx := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			StartToCloseTimeout:    time.Minute,
			ScheduleToCloseTimeout: left,
			RetryPolicy:            &temporal.RetryPolicy{BackoffCoefficient: 1.3, MaximumInterval: 30 * time.Second},
		})
		timedOut := left <= 0
		if !timedOut {
			err := workflow.ExecuteActivity(waitCtx, vacantActivity, id).Get(ctx, nil)
			timedOut = err != nil && ctx.Err() == nil
		}
		if timedOut {
			status := notStarted(j.Root, Failed, taken)
			status.ErrorKind = diags.KindStateLocked
			return status
		}
	}
	return notStarted(j.Root, Skipped, "The rollout was cancelled.")
}

// detailsOf reads what a failed or cancelled workflow or activity left in its error.
func detailsOf(err error, into any) bool {
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failed.HasDetails() && failed.Details(into) == nil
	}
	cancelled, ok := errors.AsType[*temporal.CanceledError](err)
	return ok && cancelled.HasDetails() && cancelled.Details(into) == nil
}
