package fleet

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// An apply happens at most once because Temporal never retries it, and because
// its worker must claim it from the workflow before the engine starts. So when the
// activity fails, the workflow knows either that nothing began, or which machine
// has the journal.

// claim is a machine's request to start one apply.
type claim struct {
	RunID   string  `json:"run_id"`
	Machine machine `json:"machine"`
}

// maxAttaches is how often a machine's workers may die under one apply.
const maxAttaches = 20

func (r *rootRun) acceptClaims(ctx workflow.Context) error {
	accept := func(ctx workflow.Context, c claim) error {
		if c.RunID == "" || c.RunID != r.claim.RunID || r.claim.Machine != (machine{}) || ctx.Err() != nil {
			return errors.New("the workflow no longer wants this apply")
		}
		r.claim = c
		r.result.Machine = c.Machine.Name
		r.enter(ctx, Applying, outcome{})
		return nil
	}
	return workflow.SetUpdateHandler(ctx, claimUpdate, accept)
}

// apply makes one attempt at a plan, under a run id of its own, and sees it to its end.
func (r *rootRun) apply(ctx workflow.Context, plan Plan) (out outcome) {
	r.applies++
	task := applyTask{job: r.job, Plan: plan, Commit: r.result.Commit, RunID: fmt.Sprintf("fleet-%s-%d", r.result.RunID, r.applies)}
	r.claim = claim{RunID: task.RunID}
	r.enter(ctx, Applying, outcome{})
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, r.activityOptions(1)), applyActivity, task).Get(ctx, &out)
	owner := r.claim.Machine
	r.claim = claim{}
	switch {
	case err == nil:
		return out
	case owner != (machine{}):
		return r.attach(ctx, task, owner, err)
	case ctx.Err() != nil:
		return failure(context.Canceled)
	}
	out = workerFailure(err)
	out.NotBegun = true
	return out
}

// attach asks the machine that claimed an apply how it ended.
func (r *rootRun) attach(ctx workflow.Context, task applyTask, owner machine, err error) (out outcome) {
	loss := Loss{Machine: owner.Name, PlanID: task.Plan.ID}
	options := r.activityOptions(maxAttaches)
	options.TaskQueue = owner.queue()
	options.ScheduleToStartTimeout = r.Options.MachineTimeout
	// If the workflow is cancelled while no worker listens, one more attach takes the cancel to the machine.
	for again := true; again; again = ctx.Err() != nil && !task.Cancel {
		if silence, ok := errors.AsType[*temporal.TimeoutError](err); ok {
			_ = silence.LastHeartbeatDetails(&loss.Progress) // there may have been none
		} else {
			detailsOf(err, &loss.Progress)
		}
		attachCtx := ctx
		task.Cancel = ctx.Err() != nil
		if task.Cancel {
			attachCtx, _ = workflow.NewDisconnectedContext(ctx)
		}
		err = workflow.ExecuteActivity(workflow.WithActivityOptions(attachCtx, options), attachActivity, task).Get(attachCtx, &out)
		if err == nil {
			return out
		}
	}
	r.result.Lost = append(r.result.Lost, loss)
	return failure(refusal(nil, "The apply's machine is gone",
		"No worker on %s told how the apply ended. It may have done any part of its plan, and the state may lack what it created.", owner.Name))
}
