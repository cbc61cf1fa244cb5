package fleet

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"
)

const (
	// maxStartBytes is how much a rollout may ask Temporal to start at once. All that
	// a workflow decides at one time travels in one message, which is limited to 4 MB.
	maxStartBytes = 1 << 20
	// startOverhead covers a start's memo, ids and options.
	startOverhead = 2 << 10
)

// pacer starts a rollout's children, in as many messages as they need.
type pacer struct {
	// pending is the size of the starts that Temporal has yet to confirm.
	pending int
}

func (p *pacer) start(ctx workflow.Context, j job) workflow.ChildWorkflowFuture {
	text, _ := json.Marshal(j) // the request that it comes from was JSON
	size := len(text) + startOverhead
	fits := func() bool { return p.pending == 0 || p.pending+size <= maxStartBytes }
	// A history that was recorded without pacing must be replayed without it.
	if !fits() && workflow.GetVersion(ctx, "paced-starts", workflow.DefaultVersion, 1) != workflow.DefaultVersion {
		_ = workflow.Await(ctx, fits) // after a cancel, nothing is started
	}
	p.pending += size
	child := workflow.ExecuteChildWorkflow(ctx, rootWorkflow, j)
	_ = child.GetChildWorkflowExecution().Get(ctx, nil) // the child's result has any error
	p.pending -= size
	return child
}
