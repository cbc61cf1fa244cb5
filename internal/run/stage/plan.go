// Package stage has the stages between a prepared folder and a result: plan, read, review and apply.
// Each takes what it uses, and returns what it has learned. It sends warnings to the recorder as
// it meets them, and returns errors.
package stage

import (
	"context"
	"errors"
	"os"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Planned is a plan in the run's private folder.
type Planned struct {
	// Folder is where it was made, or is to be applied.
	Folder step.Folder
	File   *planfile.Lazy
	// Plan is nil until a [Reader] has read the file.
	Plan *plans.Plan
	// Changed says that it has changes. The engine may know of a kind that tfrun does not, which needs approval too.
	Changed bool
	// Unchecked counts the instances that -minimal-refresh did not read.
	Unchecked int
	// Shown says that a plan step has shown the changes. Light is as in [step.Ended].
	Shown, Light bool
}

// Planner makes plans.
type Planner struct {
	Steps   step.Runner
	Record  *report.Recorder
	Publish func(context.Context, *step.Ended) error
	Reader  Reader
	// GuardDefaultWorkspace is command.Host's.
	GuardDefaultWorkspace bool
}

// ErrCannotSave is the error of [Planner.ForApply] in a workspace that plans on a remote service.
var ErrCannotSave = errors.New("the backend saves no plan")

// ForApply makes a plan that an apply is to follow.
func (p Planner) ForApply(ctx context.Context, folder step.Folder, flags []arguments.Flag) (Planned, error) {
	ended, unchecked, err := p.toFile(ctx, folder, flags, step.Goal{})
	if err != nil {
		return Planned{}, err
	}
	// Only this refusal tells a workspace that runs remotely from one that just keeps its state there.
	if engine.RefusesSavedPlans(ended.Problems) {
		return Planned{}, ErrCannotSave
	}
	return p.publish(ctx, ended, unchecked)
}

// Alone makes a plan for its own sake: to a private file, where the backend lets it, and from there to args.Out.
func (p Planner) Alone(ctx context.Context, prepared prepare.Prepared, args arguments.Plan) (report.Conclusion, error) {
	goal := step.Goal{Display: p.Reader.Display, Out: args.Out, Bundle: args.Bundle, DetailedExitCode: args.DetailedExitCode, Note: noteFor(prepared, args.State.Path)}
	remote, err := RunsInCloud(ctx, p.Steps, prepared.Folder)
	if err != nil {
		return report.Conclusion{}, err
	}
	if remote && args.Bundle != "" && args.Bundle != args.Out {
		return report.Conclusion{}, cannotTravel(errors.New("it is made and kept on a remote service"))
	}
	var ended *step.Ended
	var unchecked int
	// In the cloud a saved plan is a run that waits in the workspace, where the engine would only speculate.
	if args.Out != "" || !remote {
		ended, unchecked, err = p.toFile(ctx, prepared.Folder, args.Flags(), goal)
		remote = err == nil && args.Out+args.Bundle == "" && engine.RefusesSavedPlans(ended.Problems)
	}
	if remote {
		ended, unchecked, err = p.step(ctx, prepared.Folder, args.Flags(), "", goal)
	}
	if err != nil {
		return report.Conclusion{}, err
	}
	return p.Conclude(ctx, ended, unchecked)
}

// toFile runs the plan step. Each plan has its own file, since a view may still want the diff of an earlier one.
func (p Planner) toFile(ctx context.Context, folder step.Folder, flags []arguments.Flag, goal step.Goal) (ended *step.Ended, unchecked int, err error) {
	file, err := os.CreateTemp(folder.Private, "plan-*.tfplan") // the engine keeps the mode of a file that exists
	if err != nil {
		return nil, 0, err
	}
	file.Close()
	ended, unchecked, err = p.step(ctx, folder, flags, file.Name(), goal)
	if err != nil || !ended.Succeeded() {
		return ended, unchecked, err
	}
	if err := checkPlannedState(ended); err != nil || !p.GuardDefaultWorkspace {
		return ended, unchecked, err
	}
	return ended, unchecked, guardDefaultWorkspace(ctx, p.Steps, ended)
}

// Conclude announces a plan that no apply follows, and saves it. A cancel no longer stops it: the
// work is done. A host that takes over from a dead one comes here too.
func (p Planner) Conclude(ctx context.Context, ended *step.Ended, unchecked int) (end report.Conclusion, err error) {
	planned, err := p.publish(ctx, ended, unchecked)
	if err != nil {
		if ended.LeftPartialPlan() {
			p.Record.Fail(p.save(ended, planned, &report.Conclusion{}))
		}
		return end, err
	}
	if planned.File != nil && p.Record.Plans() == 0 { // or else the dead host got this far
		planned, err = p.Reader.Read(context.WithoutCancel(ctx), planned)
		if err := p.Reader.AllowUnread(planned, err); err != nil {
			return end, err
		}
	}
	end.Changed = new(p.Record.SoFar().Changed)
	if ended.Exit.Known {
		end.Changed = new(ended.PlannedChanges())
	}
	if *end.Changed && ended.Checkpoint.DetailedExitCode {
		end.ExitCode = 2
	}
	err = p.save(ended, planned, &end)
	return end, err
}

// publish tells how a plan step went. Of a plan that failed, it announces the part that was made.
func (p Planner) publish(ctx context.Context, ended *step.Ended, unchecked int) (Planned, error) {
	err := p.Publish(ctx, ended)
	planned := Planned{Folder: ended.Folder, File: ended.Plan, Unchecked: unchecked, Shown: true, Light: ended.Light}
	planned.Changed = ended.PlannedChanges() || p.Record.SoFar().Changed
	if ended.LeftPartialPlan() {
		planned.Folder = planned.Folder.WithoutInit()
		_, _ = p.Reader.Read(ctx, planned) // the plan's own errors are the ones to report
	}
	return planned, err
}
