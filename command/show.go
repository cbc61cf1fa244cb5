package command

import (
	"context"
	"io"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/planfile"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
)

// Show reads a saved plan, in a fresh checkout too. [State] reads a state.
type Show struct {
	Host Host
	Args arguments.Show
}

// Run fills the result's Plan from the saved plan at Args.Path.
func (c Show) Run(ctx context.Context) (*Result, error) {
	return inspect(ctx, c.Host, "show", func(ctx context.Context, r *run) {
		r.ShowSensitive = c.Args.View.ShowSensitive
		if c.Args.Path == "" {
			r.fail(&diags.InvalidArgumentsError{}, "No plan to show", "Set Args.Path to a saved plan. To read the state, use command.State.")
		} else if r.report(c.Args.Validate()...) && r.prepareSaved(ctx, c.Args.Path, c.setup()) {
			r.readPlan(ctx, true)
		}
	})
}

func (c Show) setup() setup { return setup{flags: c.Args.Flags(), vars: c.Args.Vars} }

// Print writes what the engine's own command prints for Args: a saved plan, a
// state file, or the current state. Under View.JSON that has the sensitive values.
func (c Show) Print(ctx context.Context, w io.Writer) (*Result, error) {
	return inspect(ctx, c.Host, "show", func(ctx context.Context, r *run) {
		args, path := append(engine.Args(c.Args.Flags(), "show"), "-no-color"), config.Resolve(r.folder.Dir, c.Args.Path)
		filter := func(text string) string { return safetext.Terminal(r.secrets.Text(text)) }
		if c.Args.View.JSON {
			args, filter = append(args, "-json"), func(text string) string { return text }
		}
		switch {
		case !r.report(c.Args.Validate()...):
			return
		case c.Args.Path != "" && isPlan(path):
			// Reading the plan first is how its secrets become known.
			if !r.prepareSaved(ctx, path, c.setup()) || !c.Args.View.JSON && !r.readPlan(ctx, true) {
				return
			}
			args = append(args, r.PlanFile)
		case !r.prepare(ctx, c.setup()):
			return
		case c.Args.Path != "":
			args = append(args, path)
			r.goPlain("show", "the file is not the backend's state")
		}
		r.print(ctx, w, "show", r.PlanFile, r.withVariables("show", args...), filter)
	})
}

func isPlan(path string) bool {
	data, err := planfile.ReadBytes(path)
	if err != nil {
		return false
	}
	plan, err := planfile.Parse(data)
	return err == nil && !plan.Errored
}
