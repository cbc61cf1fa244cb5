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
		run: func(ctx context.Context, inv *invocation, args []string) int {
			parsed, problems := arguments.ParsePlan(args)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			return exitCode(command.Plan{Host: inv.Host, Args: parsed}.Run(ctx))
		},
	}
}
