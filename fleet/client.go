package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
)

// DefaultTaskQueue is the queue of a [Client] that names none.
const DefaultTaskQueue = "tfrun"

var (
	// ErrNoRun means that Temporal knows no such run.
	ErrNoRun = errors.New("no such run")
	// ErrNotWaiting means that the plan that a decision names is not awaiting one.
	ErrNotWaiting = errors.New("no such plan awaits approval")
)

// Client starts rollouts and follows them. It keeps nothing, so another process
// can carry on with the same ids.
type Client struct {
	Temporal client.Client
	// TaskQueue is the queue of the workers. Empty means DefaultTaskQueue.
	TaskQueue string
	// DataConverter must be the Temporal client's, if that has one of its own.
	DataConverter converter.DataConverter
}

func (c Client) queue() string { return cmp.Or(c.TaskQueue, DefaultTaskQueue) }

func (c Client) converter() converter.DataConverter {
	return cmp.Or(c.DataConverter, converter.GetDefaultDataConverter())
}

// Start begins a rollout, and returns its workflow's id.
func (c Client) Start(ctx context.Context, request Request) (id string, err error) {
	if err := request.Validate().Err(); err != nil {
		return "", err
	}
	id = "tfrun-rollout-" + shortHash(rand.Text())
	_, err = c.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: c.queue()}, RolloutWorkflow, request)
	return id, err
}

// Wait returns a rollout's report when it has ended. The error is about the
// waiting; [Report.Err] is about the roots. Ending the context leaves the rollout alone.
func (c Client) Wait(ctx context.Context, id string) (report Report, err error) {
	err = c.await(ctx, Run{WorkflowID: id}, &report)
	return report, err
}

// await reads what a workflow ends with. A failed or cancelled one has it in its error.
func (c Client) await(ctx context.Context, run Run, into any) error {
	err := c.Temporal.GetWorkflow(ctx, run.WorkflowID, run.RunID).Get(ctx, into)
	if detailsOf(err, into) {
		return nil
	}
	return asErrNoRun(err)
}

// Cancel stops a rollout, or one root, by its workflow's id. Engines are
// interrupted once, and save their state. It does not wait for that.
func (c Client) Cancel(ctx context.Context, id string) error {
	return asErrNoRun(c.Temporal.CancelWorkflow(ctx, id, ""))
}

// asErrNoRun turns Temporal's "not found" into ErrNoRun.
func asErrNoRun(err error) error {
	if errors.As(err, new(*serviceerror.NotFound)) {
		return ErrNoRun
	}
	return err
}

// Result waits for one run of a root to end. The error is about the waiting;
// [Result.Err] is about the run.
func (c Client) Result(ctx context.Context, run Run) (result Result, err error) {
	err = c.await(ctx, run, &result)
	return result, err
}

// Status tells where a run stands now. It needs no worker.
func (c Client) Status(ctx context.Context, run Run) (Status, error) {
	described, err := c.Temporal.DescribeWorkflow(ctx, run.WorkflowID, run.RunID)
	if err != nil {
		return Status{}, asErrNoRun(err)
	}
	if described.RawResponse.GetWorkflowExecutionInfo().GetType().GetName() != rootWorkflow {
		return Status{}, ErrNoRun
	}
	status, err := c.statusOf(described.RawResponse.GetWorkflowExecutionInfo())
	for _, pending := range described.RawResponse.GetPendingActivities() {
		if details := pending.GetHeartbeatDetails(); details != nil && err == nil {
			err = c.converter().FromPayloads(details, &status.Progress)
		}
	}
	return status, err
}

func (c Client) statusOf(info *workflowpb.WorkflowExecutionInfo) (Status, error) {
	status := Status{Run: Run{WorkflowID: info.GetExecution().GetWorkflowId(), RunID: info.GetExecution().GetRunId()}, Phase: Planning}
	if memo := info.GetMemo().GetFields()[statusMemo]; memo != nil {
		if err := c.converter().FromPayload(memo, &status); err != nil {
			return status, fmt.Errorf("reading the status of %s: %w", status.WorkflowID, err)
		}
	}
	if info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING && !status.Phase.Done() {
		status.Error = fmt.Sprintf("Its workflow ended as %s in the phase %s.", info.GetStatus(), status.Phase)
		status.Phase = Failed
		status.Plan = nil
	}
	return status, nil
}

// Filter narrows a list. The zero value takes every state's latest run.
type Filter struct {
	// Rollout is a rollout's id.
	Rollout string
	// Open leaves out the runs that have ended.
	Open bool
}

// List returns the latest run of each state, by the root's name. It needs no
// worker. Temporal's index, which it reads, can lag by a few seconds.
func (c Client) List(ctx context.Context, filter Filter) ([]Status, error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("WorkflowType = %q", rootWorkflow)}
	if filter.Rollout != "" {
		request.Query += fmt.Sprintf(" AND ParentWorkflowId = %q", filter.Rollout)
	}
	if filter.Open {
		request.Query += ` AND ExecutionStatus = "Running"`
	}
	latest := map[string]*workflowpb.WorkflowExecutionInfo{}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := c.Temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			if id := info.GetExecution().GetWorkflowId(); info.GetStartTime().AsTime().After(latest[id].GetStartTime().AsTime()) {
				latest[id] = info
			}
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	statuses := make([]Status, 0, len(latest))
	for _, id := range sortedKeys(latest) {
		status, err := c.statusOf(latest[id])
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	slices.SortStableFunc(statuses, func(a, b Status) int { return strings.Compare(a.Root, b.Root) })
	return statuses, nil
}

// Decide signals a decision, or returns ErrNotWaiting. Of two decisions on one
// plan the first counts, and Status.DecidedBy tells which that was.
func (c Client) Decide(ctx context.Context, run Run, decision Decision) error {
	status, err := c.Status(ctx, run)
	switch {
	case err != nil:
		return err
	case status.Plan == nil:
		return fmt.Errorf("%w: the run's phase is %s", ErrNotWaiting, status.Phase)
	case status.Plan.ID != decision.PlanID:
		return fmt.Errorf("%w: the plan that waits is %s", ErrNotWaiting, status.Plan.ID)
	}
	return c.Temporal.SignalWorkflow(ctx, status.WorkflowID, status.RunID, DecisionSignal, decision)
}

// ScheduleDrift checks the request's roots at an interval, as a Temporal schedule
// that replaces any of the same name. A check is left out while the one before it runs.
func (c Client) ScheduleDrift(ctx context.Context, name string, every time.Duration, request Request) error {
	request.Options.Operation = Drift
	if err := request.Validate().Err(); err != nil {
		return err
	}
	if every < time.Second {
		return errors.New("drift checks must be at least a second apart")
	}
	id := scheduleID(name)
	schedules := c.Temporal.ScheduleClient()
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every}}}
	action := &client.ScheduleWorkflowAction{ID: id, Workflow: RolloutWorkflow, Args: []any{request}, TaskQueue: c.queue()}
	_, err := schedules.Create(ctx, client.ScheduleOptions{ID: id, Spec: spec, Action: action, Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return schedules.GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(current client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := current.Description.Schedule
			schedule.Spec, schedule.Action = &spec, action
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
}

// UnscheduleDrift deletes a schedule. A check that is running finishes.
func (c Client) UnscheduleDrift(ctx context.Context, name string) error {
	err := c.Temporal.ScheduleClient().GetHandle(ctx, scheduleID(name)).Delete(ctx)
	if errors.As(err, new(*serviceerror.NotFound)) {
		return fmt.Errorf("there is no drift schedule named %q", name)
	}
	return err
}

func scheduleID(name string) string { return "tfrun-drift-" + name }
