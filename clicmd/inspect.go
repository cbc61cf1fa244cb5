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
		manifest: takesPlaceIfKnown,
		synopsis: "Check the configuration, without touching the backend",
		flags:    new(arguments.Validate).Flags(),
		ofEngine: true,
		document: true,
		run: parsedBy(arguments.ParseValidate, func(ctx context.Context, inv *invocation, parsed arguments.Validate) int {
			validate := command.Validate{Host: inv.Host, Args: parsed}
			asJSON := validate
			asJSON.Args.View.JSON = true
			asJSON.Host.View = nil // the document has the diagnostics
			if parsed.View.JSON {
				return writeDocument(ctx, inv, exitCode(asJSON.Print(ctx, inv.Stdout)), asJSON.Print)
			}
			status := exitCode(validate.Run(ctx))
			if status == 0 {
				fmt.Fprintln(inv.Stdout, "Success! The configuration is valid.")
			}
			return writeDocument(ctx, inv, status, asJSON.Print)
		}),
	}
}

func outputCommand() subcommand {
	return subcommand{
		name:     "output",
		manifest: takesPlace,
		operands: "[NAME]",
		synopsis: "Print the outputs in the state",
		about:    "A sensitive output is shown when it is named, and under -json.",
		flags:    new(arguments.Output).Flags(),
		ofEngine: true,
		document: true,
		run: parsedBy(arguments.ParseOutput, func(ctx context.Context, inv *invocation, parsed arguments.Output) int {
			output := command.Output{Host: inv.Host, Args: parsed}
			asJSON := output
			asJSON.Args.View.JSON = true
			asJSON.Args.Raw = false
			asJSON.Host.View = nil
			return writeDocument(ctx, inv, exitCode(output.Print(ctx, inv.Stdout)), asJSON.Print)
		}),
	}
}

func showCommand() subcommand {
	return subcommand{
		name:     "show",
		manifest: takesPlace,
		operands: "[PLAN|STATE]",
		synopsis: "Print a saved plan or a state",
		about:    "With no argument it prints the backend's state. -json includes the sensitive values.",
		flags:    new(arguments.Show).Flags(),
		ofEngine: true,
		document: true,
		run: parsedBy(arguments.ParseShow, func(ctx context.Context, inv *invocation, parsed arguments.Show) int {
			show := command.Show{Host: inv.Host, Args: parsed}
			asJSON := show
			asJSON.Args.View.JSON = true
			asJSON.Host.View = nil
			return writeDocument(ctx, inv, exitCode(show.Print(ctx, inv.Stdout)), asJSON.Print)
		}),
	}
}
