package command

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/atomicfile"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/planfile"
)

// Plan works out what an apply would do, and changes nothing.
type Plan struct {
	Host Host
	Args arguments.Plan
}

// Run plans, after init if the folder needs it.
func (c Plan) Run(ctx context.Context) (*Result, error) {
	args := c.Args
	return journaled(ctx, c.Host, "plan", args.RunID, args.Validate(), func(ctx context.Context, r *run) {
		r.Out, r.DetailedExitCode, r.ShowSensitive = args.Out, args.DetailedExitCode, args.View.ShowSensitive
		if !r.prepare(ctx, setupFor(args.Flags(), args.Vars, args.State, args.Backend)) || !r.checkEarlierRuns(ctx, false) {
			return
		}
		if args.GenerateConfigOut != "" {
			r.goPlain("plan", "a plan that writes configuration cannot be made twice")
		}
		r.Note = r.noteFor(args.State.Path)
		flags := engine.Args(args.Flags(), "plan")
		// On a cloud backend a saved plan is a run that waits in the workspace, where the
		// engine would only speculate.
		out := r.planStep(ctx, flags, args.Out != "" || r.Backend.Type != "cloud")
		if engine.RefusesSavedPlans(out.problems) && args.Out == "" {
			out = r.planStep(ctx, flags, false)
		}
		r.concludePlan(ctx, out)
	})
}

func setupFor(flags []arguments.Flag, vars arguments.Vars, state arguments.State, b arguments.Backend) setup {
	return setup{flags: flags, vars: vars, init: arguments.Init{Backend: b, State: state}, complete: true, statePath: state.Path}
}

// noteFor gives what a saved plan must carry for tfrun to apply it rightly.
func (r *run) noteFor(statePath string) planfile.Note {
	note := planfile.Note{Engine: r.Engine.Name, StatePath: statePath, Secrets: slices.Sorted(maps.Keys(r.vars.Secret))}
	for _, name := range slices.Sorted(maps.Keys(r.root.Variables)) {
		if r.root.Variables[name].Ephemeral && r.vars.Has(name) {
			note.Ephemeral = append(note.Ephemeral, name)
		}
	}
	return note
}

func (r *run) planStep(ctx context.Context, flags []string, save bool) *outcome {
	args := []string{"-json", "-input=false", "-detailed-exitcode"}
	if r.PlanFile = ""; save {
		// Each plan has its own file, since a view may still want the diff of an earlier one.
		r.PlanFile = filepath.Join(r.private, fmt.Sprintf("plan-%d.tfplan", r.Step.Number))
		args = append(args, "-out="+r.PlanFile)
		// The engine keeps the mode of a file that exists.
		if !r.check(os.WriteFile(r.PlanFile, nil, 0o600)) {
			return &outcome{abandoned: true}
		}
	}
	return r.step(ctx, "plan", r.withVariables("plan", append(args, flags...)...))
}

// concludePlan ends the run of a Plan. A cancel no longer stops it: the work is done.
func (r *run) concludePlan(ctx context.Context, out *outcome) {
	if !r.publish(ctx, out) {
		return
	}
	if r.PlanFile != "" && !r.readPlan(context.WithoutCancel(ctx), false) {
		return
	}
	if out.exit.Known {
		r.result.Changed = out.exit.Code == 2
	}
	if r.Out == "" {
		return
	}
	path := config.Resolve(r.folder.Dir, r.Out)
	if info, err := os.Stat(path); err == nil && out.recorded != nil && info.ModTime().After(r.Step.Started) {
		r.warn("The plan was not saved again", r.Out+" has been written since this run made its plan.")
		return
	}
	data, err := os.ReadFile(r.PlanFile)
	if err == nil {
		err = atomicfile.Write(path, planfile.Annotate(data, r.Note), 0o600)
	}
	if err != nil {
		r.fail(&diags.InvalidArgumentsError{}, "Cannot save the plan", fmt.Sprintf("Writing %s failed: %s.", r.Out, err))
		return
	}
	r.result.PlanFile = r.Out
}
