package clicmd

import (
	"context"
	"fmt"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
)

func validateCommand() subcommand {
	return subcommand{
		name:     "validate",
		synopsis: "Check the configuration, without touching the backend",
		flags:    new(arguments.Validate).Flags(),
		ofEngine: true,
		document: true,
		run: func(ctx context.Context, inv *invocation, args []string) int {
			parsed, problems := arguments.ParseValidate(args)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			validate := command.Validate{Host: inv.Host, Args: parsed}
			if parsed.View.JSON {
				validate.Host.View = nil // the document has the diagnostics
				return exitCode(validate.Print(ctx, inv.Stdout))
			}
			status := exitCode(validate.Run(ctx))
			if status == 0 {
				fmt.Fprintln(inv.Stdout, "Success! The configuration is valid.")
			}
			return status
		},
	}
}

func outputCommand() subcommand {
	return subcommand{
		name:     "output",
		operands: "[NAME]",
		synopsis: "Print the outputs in the state",
		about:    "A sensitive output is shown when it is named, and under -json.",
		flags:    new(arguments.Output).Flags(),
		ofEngine: true,
		document: true,
		run: func(ctx context.Context, inv *invocation, args []string) int {
			parsed, problems := arguments.ParseOutput(args)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			return exitCode(command.Output{Host: inv.Host, Args: parsed}.Print(ctx, inv.Stdout))
		},
	}
}

func showCommand() subcommand {
	return subcommand{
		name:     "show",
		operands: "[PLAN|STATE]",
		synopsis: "Print a saved plan or a state",
		about:    "With no argument it prints the backend's state. -json includes the sensitive values.",
		flags:    new(arguments.Show).Flags(),
		ofEngine: true,
		document: true,
		run: func(ctx context.Context, inv *invocation, args []string) int {
			parsed, problems := arguments.ParseShow(args)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			return exitCode(command.Show{Host: inv.Host, Args: parsed}.Print(ctx, inv.Stdout))
		},
	}
}
