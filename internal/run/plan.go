package run

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Plan works out what an apply would do.
func Plan(ctx context.Context, host Host, args arguments.Plan) (*report.Result, error) {
	wants := setupToChange(args.Flags(), args.Vars, args.State, args.Backend)
	wants.runID = args.RunID
	wants.expectsState = args.Operation.Destroy || args.Operation.RefreshOnly
	return journaled(ctx, host, planOperation, wants, args.Validate(), func(ctx context.Context, s *session) error {
		s.showSensitive = args.View.ShowSensitive
		s.noise = plans.Noise(args.Noise)
		p, err := prepare(ctx, s, wants)
		if err != nil {
			return err
		}
		if err := checkEarlierRuns(ctx, s, p.Backend.Workspace, false); err != nil {
			return err
		}
		if args.GenerateConfigOut != "" {
			s.providers.disableBroker(engine.Plan, "a plan that writes configuration cannot be made twice")
		}
		d := s.drive(p)
		planned, err := makePlan(ctx, d, args)
		if err != nil {
			return err
		}
		return concludePlan(ctx, d, planned)
	})
}

// makePlan plans to a private file, where the backend lets it.
func makePlan(ctx context.Context, d *driver, args arguments.Plan) (*engine.Outcome, error) {
	then := goal{Out: args.Out, DetailedExitCode: args.DetailedExitCode, Note: noteFor(d.prepared, args.State.Path)}
	inCloud, err := runsInCloud(ctx, d)
	if err != nil {
		return nil, err
	}
	// In the cloud a saved plan is a run that waits in the workspace, where the
	// engine would only speculate.
	if args.Out != "" || !inCloud {
		planned, err := planToFile(ctx, d, args.Flags(), then)
		if err != nil || args.Out != "" || !engine.RefusesSavedPlans(planned.Problems) {
			return planned, err
		}
	}
	return planStep(ctx, d, args.Flags(), "", then)
}

// planToFile runs the plan step. Each plan has its own file, since a view may
// still want the diff of an earlier one.
func planToFile(ctx context.Context, d *driver, flags []arguments.Flag, then goal) (*engine.Outcome, error) {
	path := filepath.Join(d.private, fmt.Sprintf("plan-%d.tfplan", d.checkpoint.Step.Number))
	// The engine keeps the mode of a file that exists.
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return nil, err
	}
	planned, err := planStep(ctx, d, flags, path, then)
	if err != nil || !planned.Succeeded() {
		return planned, err
	}
	if err := checkPlannedState(d.prepared, planned.Plan); err != nil {
		return planned, err
	}
	return planned, guardDefaultWorkspace(ctx, d, planned.Plan)
}

// checkPlannedState refuses a plan that the engine has made for another state than the one that was prepared.
func checkPlannedState(p prepared, plan *planfile.Lazy) error {
	file, err := plan.Read()
	if err != nil || !file.Readable || p.Backend.Remote() {
		return nil
	}
	var settings map[string]any
	text, _ := file.BackendConfig()
	_ = jsontree.Decode(text, &settings) // without them the state is not known
	planned := backend.Identify(file.BackendType, settings, backend.Folder{Dir: p.project.Dir, Env: p.project.Env, Workspace: file.Workspace})
	if !planned.Differs(p.Backend.State) {
		return nil
	}
	return diags.Failure(&diags.BackendChangedError{}, "The plan is for another state", fmt.Sprintf(
		"This run is for %s, and the engine has planned for %s. Another run has initialised the folder meanwhile, or a wrapper of the engine chose otherwise. "+
			"Nothing was changed. Give runs that overlap a TF_DATA_DIR each.", p.Backend.State, planned))
}

// noteFor gives what a saved plan must carry for tfrun to apply it rightly.
func noteFor(p prepared, statePath string) planfile.Note {
	note := planfile.Note{Engine: p.Engine.Name, StatePath: statePath, Secrets: slices.Sorted(maps.Keys(p.variables.Secret))}
	if !p.Backend.Remote() { // a service maps the names of workspaces itself
		note.Workspace = p.Backend.Workspace
	}
	if p.Backend.StatePath == "" && !p.Backend.Remote() { // a local state moves with its checkout
		note.State = p.Backend.State.Digest()
	}
	declared := p.project.Root.Variables
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if declared[name].Ephemeral && p.variables.Has(name) {
			note.Ephemeral = append(note.Ephemeral, name)
		}
	}
	return note
}

// concludePlan announces the plan and saves it. A cancel no longer stops it: the
// work is done.
func concludePlan(ctx context.Context, d *driver, planned *engine.Outcome) error {
	if err := publishPlan(ctx, d, planned); err != nil {
		if planned.LeftPartialPlan() {
			_, saveErr := savePlan(d, planned.Plan)
			d.record.Fail(saveErr)
		}
		return err
	}
	result := &d.record.Result
	if planned.Plan != nil && result.Plan == nil { // or else the dead host got this far
		err := readPlan(context.WithoutCancel(ctx), d, planned.Plan)
		if err := allowUnread(d, planned.Plan, err); err != nil {
			return err
		}
	}
	if planned.Exit.Known {
		result.Changed = planned.PlannedChanges()
	}
	if result.Changed && d.checkpoint.DetailedExitCode {
		result.ExitCode = 2
	}
	saved, err := savePlan(d, planned.Plan)
	result.PlanFile = saved
	return err
}

// publishPlan is [publish] for a plan step. Of a plan that failed, it announces the part that was made.
func publishPlan(ctx context.Context, d *driver, planned *engine.Outcome) error {
	err := publish(ctx, d, planned)
	if planned.LeftPartialPlan() {
		_ = readPlan(ctx, d.withoutInit(), planned.Plan) // the plan's own errors are the ones to report
	}
	return err
}

// savePlan writes the plan where the user wants it, if anywhere, and returns that path.
func savePlan(d *driver, plan *planfile.Lazy) (string, error) {
	out := d.checkpoint.Out
	if out == "" {
		return "", nil
	}
	path := files.Resolve(d.host.Dir, out)
	if info, err := os.Stat(path); d.takenOver && err == nil && info.ModTime().After(d.checkpoint.Step.Started) {
		d.record.Warn("The plan was not saved again", out+" has been written since this run made its plan.")
		return "", nil
	}
	file, err := plan.Read()
	var content []byte
	if err == nil {
		content, err = file.Annotate(withFiles(d, file))
	}
	if err == nil {
		err = files.Replace(path, content, 0o600)
	}
	if err != nil {
		return "", report.InvalidArguments("Cannot save the plan", "Writing %s failed: %s.", out, err)
	}
	return out, nil
}

// withFiles completes the run's note with the files that the plan was made with.
func withFiles(d *driver, file *planfile.File) planfile.Note {
	note := d.checkpoint.Note
	switch {
	case d.takenOver: // they may have changed since
	case file.Encrypted: // the note is not, and a digest would let a reader test guesses at a file of the user's
		note.Files = filesOfPlan(d.project, nil)
	default:
		note.Files = filesOfPlan(d.project, d.record.Result.Plan)
	}
	return note
}
