package run

import (
	"context"
	"io"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// wantsToShow takes a plan that is nil if args name anything else, or nothing.
func wantsToShow(args arguments.Show, plan *planfile.File) prepare.Wants {
	return prepare.Wants{
		Flags: args.Flags(), Init: arguments.Init{Vars: args.Vars}, Plan: plan,
		StateOnly: args.Module != "", ExpectsState: args.Path == "" && args.Module == "", ReadsVariables: engine.EarlyVariables,
	}
}

// Show reads a saved plan.
func Show(ctx context.Context, host Host, args arguments.Show) (*report.Result, error) {
	return inspect(ctx, host, "show", args.Validate(), func(s *session) error {
		if args.Path == "" {
			return report.InvalidArguments("No plan to show", "Set Args.Path to a saved plan. To read the state, use command.State.")
		}
		file, err := inputs.ReadPlanToShow(host.Bounds, host.Dir, args.Path)
		if err == nil {
			_, err = prepareToShow(ctx, s, args, file, true)
		}
		return err
	})
}

// PrintShow writes what the engine's show command prints.
func PrintShow(ctx context.Context, host Host, args arguments.Show, w io.Writer) (*report.Result, error) {
	return inspect(ctx, host, "show", args.Validate(), func(s *session) error {
		file, _ := inputs.ReadPlanToShow(host.Bounds, host.Dir, args.Path)
		// Reading the plan first is how its secrets become known. A service masks its own.
		planned, err := prepareToShow(ctx, s, args, file, file != nil && !args.View.JSON && !file.Remote)
		if err != nil {
			return err
		}
		if args.Path != "" {
			args.Path = files.Resolve(host.Dir, args.Path)
		}
		show := planned.Folder.Show(args, planned.File)
		show.Packed = args.View.JSON
		out, err := step.Succeed(ctx, s.steps, planned.Folder, show)
		if err != nil {
			return err
		}
		if args.View.JSON {
			s.record.WaitForView(ctx)
			_, err := out.Packed.WriteTo(w)
			return err
		}
		return printAfterView(ctx, s.record, w, safetext.Terminal(s.record.Secrets.Text(string(out.Stdout))))
	})
}

// prepareToShow prepares by the plan, which may be nil, and announces it if asked to.
func prepareToShow(ctx context.Context, s *session, args arguments.Show, file *planfile.File, announce bool) (stage.Planned, error) {
	p, err := s.prepare(ctx, wantsToShow(args, file))
	if err != nil || file == nil {
		return stage.Planned{Folder: p.Folder}, err
	}
	planned, err := stage.Copy(p.Folder, file)
	if err != nil || !announce {
		return planned, err
	}
	return s.reader(step.Display{ShowSensitive: args.View.ShowSensitive}).ReadSaved(ctx, planned, p.Variables, false)
}
