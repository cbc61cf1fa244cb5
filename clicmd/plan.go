package clicmd

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
)

func planCommand() subcommand {
	return subcommand{
		name:     "plan",
		manifest: takesValues,
		synopsis: "Show what an apply would change",
		about:    "Runs init first if the folder needs it.",
		flags:    new(arguments.Plan).Flags(),
		ofEngine: true,
		run: parsedBy(arguments.ParsePlan, func(ctx context.Context, inv *invocation, parsed arguments.Plan) int {
			return exitCode(command.Plan{Host: inv.Host, Args: parsed}.Run(ctx))
		}),
	}
}
