package stage

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/views"
)

// ErrRemoteApproval is command.ErrRemoteApproval.
var ErrRemoteApproval = errors.New("the remote service cannot save a plan for approval")

// RunsInCloud reports whether a cloud block's workspace makes its runs on the
// service. Otherwise it only keeps the state, and is like any other backend.
func RunsInCloud(ctx context.Context, steps step.Runner, folder step.Folder) (bool, error) {
	if folder.Backend.Type != engine.CloudBackend {
		return false, nil
	}
	out, err := steps.Call(ctx, folder, folder.ProbeService())
	return engine.ProbeFoundService(out.Complaints()), err
}

// InOneStep is for a remote service, where no plan is saved for review.
func (a Applier) InOneStep(ctx context.Context, folder step.Folder, args arguments.Apply) (report.Conclusion, error) {
	if !args.AutoApprove {
		return report.Conclusion{}, cannotApprove("This run happens on a remote service that hands over no plan to approve. Use -auto-approve, or approve it in the service.")
	}
	applied, err := a.Steps.Step(ctx, folder, step.Request{Command: folder.PlanAndApply(args.Flags()), Goal: step.Goal{Display: a.Reader.Display}})
	if err != nil {
		return report.Conclusion{}, err
	}
	return a.Conclude(ctx, applied, false)
}

func cannotApprove(detail string) error {
	return diags.Failure(errors.Join(ErrRemoteApproval, &diags.InvalidArgumentsError{}), "The plan cannot be approved here", detail)
}

// InCloud applies on the service. Only the engine's own prompt can discard a run there, so the
// plan is reviewed while the engine waits at that prompt. MayAsk is false for a host that wants no such run.
func (a Applier) InCloud(ctx context.Context, folder step.Folder, args arguments.Apply, approve Approver, mayAsk bool) (end report.Conclusion, err error) {
	if wantsMinimalRefresh(args.Flags()) {
		warnOfFullRefresh(a.Record, plansRemotely)
	}
	if args.AutoApprove || !mayAsk || !folder.Engine.Has(engine.ReadsRemotePlans) {
		return a.InOneStep(ctx, folder, args)
	}
	input, answers, err := os.Pipe()
	if err != nil {
		return end, err
	}
	defer input.Close()
	defer answers.Close()

	var asked bool
	var refusal error
	ask := func(question engine.Question, run *engine.RemoteRun) {
		// A failed policy is never overridden, and a run that the host cancels is cancelled.
		yes := question == engine.AsksToCancel
		if question == engine.AsksToApply {
			asked = true
			refusal = a.reviewInCloud(ctx, folder, run, approve)
			yes = refusal == nil
		}
		fmt.Fprintln(answers, engine.Answer(yes)) // it fails only if the engine has ended
	}
	applied, err := a.Steps.Step(ctx, folder, step.Request{Command: folder.PlanAndAsk(args.Flags()), Goal: step.Goal{Display: a.Reader.Display}, Stdin: input, Ask: ask})
	if err != nil {
		return end, err
	}
	if refusal != nil && engine.Discarded(applied.Problems) {
		a.Record.AddRemote(applied.Remote)
		return report.Conclusion{Changed: &asked}, refusal
	}
	return a.Conclude(ctx, applied, asked)
}

// reviewInCloud is [Review] for the plan of a run that waits on the service.
func (a Applier) reviewInCloud(ctx context.Context, folder step.Folder, run *engine.RemoteRun, approve Approver) error {
	if approve == nil {
		return &views.DeclinedError{}
	}
	planned, err := Copy(folder.WithoutInit(), planfile.OnService(run.Host, run.ID))
	if err == nil {
		planned, err = a.Reader.Read(ctx, planned)
	}
	if err != nil {
		return cannotApprove(fmt.Sprintf("The service did not hand over the plan, so the run was discarded. Only a workspace's admins may read one. Use -auto-approve, or approve it in the service. The cause: %s", err))
	}
	planned.Changed = true // or the engine would not ask
	return Review(ctx, a.Record, planned, approve)
}
