package run

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
)

// runsInCloud reports whether a cloud block's workspace makes its runs on the
// service. Otherwise it only keeps the state, and is like any other backend.
func runsInCloud(ctx context.Context, d *driver) (bool, error) {
	if d.Backend.Type != engine.CloudBackend {
		return false, nil
	}
	out, err := d.tryCall(ctx, d.ProbeService())
	return engine.ProbeFoundService(out.Complaints()), err
}

// applyInCloud applies on the service. Only the engine's own prompt can discard a
// run there, so the plan is reviewed while the engine waits at that prompt.
func applyInCloud(ctx context.Context, d *driver, args arguments.Apply, approve Approver) error {
	if args.AutoApprove || d.host.NoRemoteApproval || !d.Engine.Has(engine.ReadsRemotePlans) {
		return applyInOneStep(ctx, d, args)
	}
	input, answers, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	defer answers.Close()

	var refusal error
	d.prompt = &prompt{input: input, answer: func(question engine.Question, run *engine.RemoteRun) {
		// A failed policy is never overridden, and a run that the host cancels is cancelled.
		yes := question == engine.AsksToCancel
		if question == engine.AsksToApply {
			refusal = reviewInCloud(ctx, d, run, approve)
			yes = refusal == nil
		}
		fmt.Fprintln(answers, engine.Answer(yes)) // it fails only if the engine has ended
	}}
	applied, err := d.step(ctx, d.PlanAndAsk(args.Flags()), goal{})
	if err != nil {
		return err
	}
	if refusal != nil && engine.Discarded(applied.Problems) {
		d.record.AddRemote(applied.Remote)
		return refusal
	}
	return concludeApply(ctx, d, applied)
}

// reviewInCloud is [review] for the plan of a run that waits on the service.
func reviewInCloud(ctx context.Context, d *driver, run *engine.RemoteRun, approve Approver) error {
	if approve == nil {
		return errDeclined
	}
	plan, err := copyPlan(d.session, planfile.OnService(run.Host, run.ID))
	if err == nil {
		err = readPlan(ctx, d.withoutInit(), plan)
	}
	if err != nil {
		return diags.Failure(errors.Join(ErrRemoteApproval, &diags.InvalidArgumentsError{}), "The plan cannot be approved here",
			fmt.Sprintf("The service did not hand over the plan, so the run was discarded. Only a workspace's admins may read one. Use -auto-approve, or approve it in the service. The cause: %s", err))
	}
	d.record.Result.Changed = true // or the engine would not ask
	return review(ctx, d.record, false, approve)
}

// allowUnread forgives the failure to read a plan that is kept on a service. The
// engine makes and applies one for members who may not read it.
func allowUnread(d *driver, plan *planfile.Lazy, err error) error {
	if file, _ := plan.Read(); err == nil || file == nil || !file.Remote {
		return err
	}
	d.record.Log("The service did not hand over the plan's values, which only a workspace's admins may read.")
	return nil
}
