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
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// FindEngine returns the engine that the host's runs would use.
func FindEngine(ctx context.Context, host Host) (found *engine.Engine, err error) {
	host.View = nil
	_, err = execute(ctx, host, "version", func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		found, err = s.preparer().FindEngine(ctx, project.Open(host.Folder), nil)
		return end, err
	})
	return found, err
}

// PullState returns the current state, which is empty before the first apply.
func PullState(ctx context.Context, host Host, options arguments.Init) (text []byte, err error) {
	_, err = inspect(ctx, host, "state", options.Validate(), func(s *session) error {
		p, err := s.prepare(ctx, prepare.Wants{Init: options, StateOnly: true, ExpectsState: true, ReadsVariables: engine.EarlyVariables})
		if err != nil {
			return err
		}
		if p.Project.Root.Backend == nil && !p.Project.Encrypted() {
			text, err = step.State{Steps: s.steps, Folder: p.Folder}.Pull(ctx)
			return err
		}
		// Only the engine can tell whether a backend block still means what init recorded.
		out, err := step.Succeed(ctx, s.steps, p.Folder, p.PullState())
		text = out.Document()
		return err
	})
	return text, err
}

// callOutput prepares the folder, and runs the engine's output command.
func callOutput(ctx context.Context, s *session, given, passed arguments.Output) (engine.Output, error) {
	p, err := s.prepare(ctx, prepare.Wants{
		Flags: given.Flags(), Init: arguments.Init{Vars: given.Vars}, StatePath: given.State.Path,
		StateOnly: true, ExpectsState: true, ReadsVariables: engine.VariablesInOutput,
	})
	if err != nil {
		return engine.Output{}, err
	}
	return step.Succeed(ctx, s.steps, p.Folder, p.Output(passed))
}

// Output reads all the outputs in the state, or the one that args names.
func Output(ctx context.Context, host Host, args arguments.Output) (*report.Result, error) {
	return inspectTo(ctx, host, "output", args.Validate(), func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		out, err := callOutput(ctx, s, args, arguments.Output{State: args.State, EngineFlags: args.EngineFlags, View: arguments.View{JSON: true}})
		if err != nil {
			return end, err
		}
		var outputs plans.Outputs
		if err := json.Unmarshal(out.Document(), &outputs); err != nil {
			return end, err
		}
		if args.Name != "" {
			named, found := outputs[args.Name]
			if !found {
				return end, report.InvalidArguments(fmt.Sprintf("Output %q not found", args.Name),
					"The state has %q. A new output appears after the next apply.", slices.Sorted(maps.Keys(outputs)))
			}
			outputs = plans.Outputs{args.Name: named}
		}
		return report.Conclusion{Outputs: s.record.MaskOutputs(outputs)}, nil
	})
}

// PrintOutput writes what the engine's output command prints.
func PrintOutput(ctx context.Context, host Host, args arguments.Output, w io.Writer) (*report.Result, error) {
	return inspect(ctx, host, "output", args.Validate(), func(s *session) error {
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
		return printAfterView(ctx, s.record, w, text)
	})
}

func printAfterView(ctx context.Context, record *report.Recorder, w io.Writer, text string) error {
	record.WaitForView(ctx)
	_, err := io.WriteString(w, text)
	return err
}
