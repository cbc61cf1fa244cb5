package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tfrun-sdk/tfrun/diags"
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
	roots, options := request.Roots, request.Options.withDefaults()
	g, index := newGraph(roots, options.Operation), indexByName(roots)
	statuses := make([]Status, len(roots))
	// blockers names, for each root, a failed one that it had to follow.
	blockers := make([]string, len(roots))
	finish := func(i int) {
		blocker := blockers[i]
		if blocker == "" && !roots[i].ReadOnly && !statuses[i].Phase.succeeded() {
			blocker = roots[i].name()
		}
		for _, follower := range g.followers[i] {
			blockers[follower] = cmp.Or(blockers[follower], blocker)
		}
		g.finish(i)
	}

	ended := workflow.NewChannel(ctx)
	for running := 0; running > 0 || len(g.ready) > 0; {
		if len(g.ready) == 0 || running == cmp.Or(request.Concurrency, 10) {
			var i int
			ended.Receive(ctx, &i)
			running--
			finish(i)
			continue
		}
		i := g.take()
		if reason := reasonToSkip(ctx, blockers[i]); reason != "" || roots[i].ReadOnly {
			statuses[i] = notStarted(roots[i], Skipped, reason)
			finish(i)
			continue
		}
		running++
		workflow.Go(ctx, func(ctx workflow.Context) {
			statuses[i] = runInTurn(ctx, newJob(roots, index, i, options))
			ended.Send(ctx, i)
		})
	}

	report := newReport(roots, statuses)
	if ctx.Err() != nil {
		return report, temporal.NewCanceledError(report)
	}
	return report, nil
}

func newReport(roots []Root, statuses []Status) (report Report) {
	for i, status := range statuses {
		if !roots[i].ReadOnly {
			// The report must fit a payload even when every root has failed.
			status.Error = clip(status.Error, 400_000/len(roots))
			report.Roots = append(report.Roots, status)
		}
	}
	return report
}

func reasonToSkip(ctx workflow.Context, blocker string) string {
	switch info := workflow.GetInfo(ctx); {
	case ctx.Err() != nil:
		return "The rollout was cancelled."
	case blocker != "":
		return fmt.Sprintf("It must follow %q, which did not succeed.", blocker)
	case info.GetCurrentHistoryLength() > maxHistoryEvents || info.GetCurrentHistorySize() > maxHistoryBytes:
		return "The rollout's history is nearly full. Start another."
	}
	return ""
}

func notStarted(root Root, phase Phase, reason string) Status {
	return Status{Root: root.name(), Run: Run{WorkflowID: root.WorkflowID()}, Phase: phase, Error: reason}
}

func newJob(roots []Root, index map[string]int, i int, options Options) job {
	j := job{Root: roots[i], Options: options, Lenders: map[string]Root{}}
	for _, input := range j.Root.Inputs {
		lender := roots[index[input.Root]]
		lender.Inputs, lender.DependsOn = nil, nil
		j.Lenders[input.Root] = lender
	}
	return j
}

// runInTurn runs a root as soon as no other workflow has its state.
func runInTurn(ctx workflow.Context, j job) Status {
	id := j.Root.WorkflowID()
	childCtx := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          id,
		WaitForCancellation: true,
		Memo:                map[string]any{statusMemo: notStarted(j.Root, Planning, "")},
		ParentClosePolicy:   enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	const taken = "Another run of this state is open."
	for deadline := workflow.Now(ctx).Add(j.Options.LockTimeout); ctx.Err() == nil; {
		var result Result
		child := workflow.ExecuteChildWorkflow(childCtx, rootWorkflow, j)
		err := child.Get(ctx, &result)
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
		if left <= 0 || workflow.ExecuteActivity(waitCtx, vacantActivity, id).Get(ctx, nil) != nil && ctx.Err() == nil {
			status := notStarted(j.Root, Failed, taken)
			status.ErrorKind = diags.KindStateLocked
			return status
		}
	}
	return notStarted(j.Root, Skipped, "The rollout was cancelled.")
}

// vacant fails while a workflow with the id is open.
func (w *Worker) vacant(ctx context.Context, workflowID string) error {
	described, err := w.client.DescribeWorkflow(ctx, workflowID, "")
	if errors.As(err, new(*serviceerror.NotFound)) {
		return nil
	}
	if err == nil && described.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return temporal.NewApplicationErrorWithOptions("another run of this state is open", string(diags.KindStateLocked),
			temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	}
	return err
}

// detailsOf reads what a failed or cancelled workflow or activity left in its error.
func detailsOf(err error, into any) bool {
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failed.HasDetails() && failed.Details(into) == nil
	}
	cancelled, ok := errors.AsType[*temporal.CanceledError](err)
	return ok && cancelled.HasDetails() && cancelled.Details(into) == nil
}
