package stage

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Applier changes the infrastructure.
type Applier struct {
	Steps  step.Runner
	Record *report.Recorder
	Teller account.Teller
	Reader Reader
}

// Apply runs the step that applies the plan. If the plan has not been read, that is done meanwhile.
func (a Applier) Apply(ctx context.Context, planned Planned, variables *inputs.Variables, args arguments.Apply) (*step.Ended, error) {
	folder := planned.Folder
	request := step.Request{Command: folder.ApplyPlan(args.Flags(), planned.File), PlanShown: planned.Shown, NoChanges: !planned.Changed}
	request.Goal.Display = a.Reader.Display
	if planned.Plan == nil {
		request.Goal.PlanUnread = true
		request.Announce = a.Reader.Beside(planned)
	}
	if folder.Backend.StatePath != "" {
		request.Goal.StateOut = args.State.OutPath
		request.Goal.Protect = stateFilesToProtect(folder, args.State, !a.Record.Secrets.Empty())
		protectAhead(folder.Project.Bounds, request.Goal.Protect, args.State.OutPath == "")
	}
	if folder.Project.Encrypted() && !folder.Engine.Has(engine.VariablesBesidePlan) {
		// The key to the plan may be a variable, and this engine takes it in no other way.
		request.Command.Env = variables.AsEnvironment()
	}
	return a.Steps.Step(ctx, folder, request)
}

// Conclude secures the state and tells what the apply did. Changed says that its plan had changes. A cancel no
// longer stops it. A host that takes over from a dead one comes here too.
func (a Applier) Conclude(ctx context.Context, applied *step.Ended, changed bool) (report.Conclusion, error) {
	goal := applied.Checkpoint.Goal
	makePrivate(applied.Folder.Project.Bounds, goal.Protect)
	end := report.Conclusion{StateOut: goal.StateOut, Unlogged: applied.Checkpoint.Step.Unlogged}
	if changed {
		end.Changed = &changed
	}
	if applied.Remote != nil {
		applied.ConcludeRemoteApply(changed || a.Record.SoFar().Changed)
	}
	a.Teller.SecureState(ctx, applied)
	if applied.Succeeded() {
		end.Outputs = a.readOutputs(context.WithoutCancel(ctx), applied)
	}
	if goal.ShowSensitive {
		a.Record.Revealed = end.Outputs
	}
	return end, a.Teller.Publish(ctx, applied)
}

// readOutputs completes the outputs in an apply's stream, and marks their secrets. The
// stream lacks the sensitive values, and has no outputs at all from some remote services, or if it is damaged.
func (a Applier) readOutputs(ctx context.Context, applied *step.Ended) plans.Outputs {
	streamed := applied.Outputs
	silent := streamed == nil && a.Record.SoFar().Operation != journal.Destroy
	if !silent && !slices.ContainsFunc(slices.Collect(maps.Values(streamed)), isWithheld) {
		return a.Record.MaskOutputs(streamed)
	}
	stored, err := step.State{Steps: a.Steps, Folder: applied.Folder}.Outputs(ctx)
	if err != nil {
		a.Record.Warn("The outputs could not be read from the state", fmt.Sprintf("The apply succeeded, but its result lacks the outputs that only the state has. The cause: %s", err))
	}
	if silent {
		return a.Record.MaskOutputs(stored)
	}
	outputs := maps.Clone(streamed)
	for name, output := range outputs {
		if found, ok := stored[name]; ok && isWithheld(output) {
			outputs[name] = found
		}
	}
	return a.Record.MaskOutputs(outputs)
}

func isWithheld(output plans.Output) bool {
	_, err := output.Value.Reveal()
	return err != nil
}
