package clicmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// viewFlags declares the view's flags that suit every command. openView has acted on them.
func viewFlags() []arguments.Flag {
	return slices.DeleteFunc(new(arguments.View).Flags(), func(f arguments.Flag) bool {
		return f.OpenTofu != "" || f.Name == "markdown-into" || f.Name == "html-into"
	})
}

// parseOperands parses a command line that has at most so many operands, and returns the first.
func parseOperands(flags []arguments.Flag, args []string, most int) (string, diags.Diagnostics) {
	operands, problems := arguments.Parse(flags, args)
	if len(operands) > most {
		problems.Fail(&diags.InvalidArgumentsError{}, "Too many arguments", fmt.Sprintf("This command takes %d at most, besides its flags.", most))
	}
	return append(operands, "")[0], problems
}

func runsCommand() subcommand {
	return subcommand{
		name:     "runs",
		manifest: takesPlaceIfKnown,
		synopsis: "List this folder's runs",
		flags:    viewFlags(),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			_, problems := parseOperands(viewFlags(), args, 0)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			runs, err := command.Runs{Host: inv.Host}.Run(ctx)
			problems.AddError(err)
			if !inv.options.JSON {
				printRuns(inv, runs)
			}
			return inv.conclude(ctx, problems, map[string][]command.RunInfo{"runs": runs})
		},
	}
}

func printRuns(inv *invocation, runs []command.RunInfo) {
	if len(runs) == 0 {
		fmt.Fprintln(inv.Stdout, "This folder has no runs.")
		return
	}
	rows := [][]string{{"ID", "STARTED", "COMMAND", "WORKSPACE", "STATUS"}}
	for _, run := range runs {
		status := string(run.Status)
		if run.ErrorKind != "" {
			status += " (" + string(run.ErrorKind) + ")"
		}
		rows = append(rows, []string{run.ID, run.Started.Local().Format(time.DateTime), run.Operation, run.Workspace, status})
	}
	fmt.Fprint(inv.Stdout, safetext.Table(rows))
}

func attachCommand() subcommand {
	return subcommand{
		name:     "attach",
		manifest: takesPlaceIfKnown,
		operands: "[ID]",
		synopsis: "Replay a run, and follow it to its end",
		about:    "With no ID it takes the latest run. It exits with the run's status. Ctrl-C cancels the run.",
		flags:    viewFlags(),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			id, problems := parseOperands(viewFlags(), args, 1)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			return exitCode(command.Attach{Host: inv.Host, ID: id}.Run(ctx))
		},
	}
}

type recoverOptions struct {
	push, unlock bool
	accept       bool
	vars         arguments.Vars
	backend      []string
}

func (o *recoverOptions) flags() []arguments.Flag {
	return slices.Concat([]arguments.Flag{
		{Name: "push", Value: flagvalue.Bool(&o.push), Help: "Only give the backend the state that the run could not save."},
		{Name: "unlock", Value: flagvalue.Bool(&o.unlock), Help: "Only release the killed run's lock, if it is shown to be that run's."},
		{Name: "accept-missing", Value: flagvalue.Bool(&o.accept), Help: "If the state cannot be rebuilt, go on without the objects that it lacks."},
		{Name: "backend-config", Argument: "NAME=VALUE|FILE", Value: flagvalue.List(&o.backend), Help: "New credentials for the run's state. Repeatable."},
	}, o.vars.Flags(), viewFlags())
}

func recoverCommand() subcommand {
	return subcommand{
		name:     "recover",
		manifest: takesPlaceIfKnown,
		operands: "[ID]",
		synopsis: "Repair after a run that was killed, or could not save its state",
		about:    "It rebuilds the state, pushes it and releases the lock, for every run that needs it or the one with the ID. It changes no infrastructure.",
		flags:    new(recoverOptions).flags(),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			var o recoverOptions
			id, problems := parseOperands(o.flags(), args, 1)
			if o.push && o.unlock || o.accept && (o.push || o.unlock) {
				problems.Fail(&diags.InvalidArgumentsError{}, "Choose one repair", "Give at most one of -push, -unlock and -accept-missing.")
			}
			switch {
			case problems.HasErrors():
				return inv.refuse(ctx, problems)
			case o.push:
				return exitCode(command.PushState{Host: inv.Host, ID: id, Vars: o.vars, BackendConfig: o.backend}.Run(ctx))
			case o.unlock:
				return exitCode(command.Unlock{Host: inv.Host, ID: id, Vars: o.vars, BackendConfig: o.backend}.Run(ctx))
			}
			return exitCode(command.Recover{Host: inv.Host, ID: id, Vars: o.vars, BackendConfig: o.backend, AcceptMissing: o.accept}.Run(ctx))
		},
	}
}
