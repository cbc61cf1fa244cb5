package run

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// FindEngine returns the engine that the host's runs would use.
func FindEngine(ctx context.Context, host Host) (found *engine.Engine, err error) {
	host.View = nil
	_, err = execute(ctx, host, "version", func(ctx context.Context, s *session) error {
		found, err = findEngine(ctx, s, project.Open(host.Folder), nil)
		return err
	})
	return found, err
}

// PullState returns the current state, which is empty before the first apply.
func PullState(ctx context.Context, host Host, options arguments.Init) (text []byte, err error) {
	_, err = inspect(ctx, host, "state", options.Validate(), func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, setup{init: options, stateOnly: true, expectsState: true, readsVariables: engine.EarlyVariables})
		if err != nil {
			return err
		}
		if p.project.Root.Backend == nil && !p.project.Encrypted() {
			text, err = pullState(ctx, s.drive(p))
			return err
		}
		// Only the engine can tell whether a backend block still means what init recorded.
		out, err := s.drive(p).call(ctx, p.PullState())
		text = out.Document()
		return err
	})
	return text, err
}

// callOutput prepares the folder, and runs the engine's output command.
func callOutput(ctx context.Context, s *session, given, passed arguments.Output) (engine.Output, error) {
	p, err := prepare(ctx, s, setup{
		flags: given.Flags(), init: arguments.Init{Vars: given.Vars}, statePath: given.State.Path,
		stateOnly: true, expectsState: true, readsVariables: engine.VariablesInOutput,
	})
	if err != nil {
		return engine.Output{}, err
	}
	return s.drive(p).call(ctx, p.Output(passed))
}

// Output reads all the outputs in the state, or the one that args names.
func Output(ctx context.Context, host Host, args arguments.Output) (*report.Result, error) {
	return inspect(ctx, host, "output", args.Validate(), func(ctx context.Context, s *session) error {
		out, err := callOutput(ctx, s, args, arguments.Output{State: args.State, EngineFlags: args.EngineFlags, View: arguments.View{JSON: true}})
		if err != nil {
			return err
		}
		var outputs plans.Outputs
		if err := json.Unmarshal(out.Document(), &outputs); err != nil {
			return err
		}
		if args.Name != "" {
			named, found := outputs[args.Name]
			if !found {
				return report.InvalidArguments(fmt.Sprintf("Output %q not found", args.Name),
					"The state has %q. A new output appears after the next apply.", slices.Sorted(maps.Keys(outputs)))
			}
			outputs = plans.Outputs{args.Name: named}
		}
		s.record.Result.Outputs = s.record.MaskOutputs(outputs)
		return nil
	})
}

// PrintOutput writes what the engine's output command prints.
func PrintOutput(ctx context.Context, host Host, args arguments.Output, w io.Writer) (*report.Result, error) {
	return inspect(ctx, host, "output", args.Validate(), func(ctx context.Context, s *session) error {
		out, err := callOutput(ctx, s, args, args)
		if err != nil {
			return err
		}
		text := string(out.Stdout)
		switch {
		case args.View.JSON || args.Raw:
		case args.Name != "": // naming an output asks for its value
			text = safetext.Terminal(text)
		default:
			text = safetext.Terminal(s.record.Secrets.Text(text))
		}
		return printAfterView(ctx, s, w, text)
	})
}

func printAfterView(ctx context.Context, s *session, w io.Writer, text string) error {
	s.record.WaitForView(ctx)
	_, err := io.WriteString(w, text)
	return err
}

func setupToShow(args arguments.Show) setup {
	return setup{flags: args.Flags(), init: arguments.Init{Vars: args.Vars}, stateOnly: args.Module != "", expectsState: args.Path == "" && args.Module == "", readsVariables: engine.EarlyVariables}
}

// Show reads a saved plan.
func Show(ctx context.Context, host Host, args arguments.Show) (*report.Result, error) {
	return inspect(ctx, host, "show", args.Validate(), func(ctx context.Context, s *session) error {
		s.showSensitive = args.View.ShowSensitive
		if args.Path == "" {
			return report.InvalidArguments("No plan to show", "Set Args.Path to a saved plan. To read the state, use command.State.")
		}
		file, err := inputs.ReadPlanToShow(host.Dir, args.Path)
		if err != nil {
			return err
		}
		p, err := prepareSaved(ctx, s, setupToShow(args), file)
		if err != nil {
			return err
		}
		plan, err := copyPlan(s, file)
		if err != nil {
			return err
		}
		return readSavedPlan(ctx, s.drive(p), plan, false)
	})
}

// PrintShow writes what the engine's show command prints.
func PrintShow(ctx context.Context, host Host, args arguments.Show, w io.Writer) (*report.Result, error) {
	return inspect(ctx, host, "show", args.Validate(), func(ctx context.Context, s *session) error {
		d, plan, err := prepareToShow(ctx, s, args)
		if err != nil {
			return err
		}
		if args.Path != "" {
			args.Path = files.Resolve(host.Dir, args.Path)
		}
		out, err := d.call(ctx, d.Show(args, plan))
		if err != nil {
			return err
		}
		text := string(out.Stdout)
		if !args.View.JSON {
			text = safetext.Terminal(s.record.Secrets.Text(text))
		}
		return printAfterView(ctx, s, w, text)
	})
}

// prepareToShow prepares by the plan that args names. The plan is nil if they name anything else, or nothing.
func prepareToShow(ctx context.Context, s *session, args arguments.Show) (*driver, *planfile.Lazy, error) {
	file, notPlan := inputs.ReadPlanToShow(s.host.Dir, args.Path)
	if notPlan != nil {
		p, err := prepare(ctx, s, setupToShow(args))
		if err == nil && (args.Path != "" || args.Config || args.Module != "") {
			s.providers.disableBroker(engine.Show, "what is shown is not the backend's state")
		}
		return s.drive(p), nil, err
	}
	p, err := prepareSaved(ctx, s, setupToShow(args), file)
	if err != nil {
		return nil, nil, err
	}
	d := s.drive(p)
	plan, err := copyPlan(s, file)
	// Reading the plan first is how its secrets become known. A service masks its own.
	if err == nil && !args.View.JSON && !file.Remote {
		err = readSavedPlan(ctx, d, plan, false)
	}
	return d, plan, err
}
