package clicmd

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
)

func initCommand() subcommand {
	return subcommand{
		name:     "init",
		manifest: takesPlaceIfKnown,
		synopsis: "Install providers and modules, and set up the backend",
		about:    "The other commands do this when they must. Use it to upgrade, or to change the backend.",
		flags:    new(arguments.Init).Flags(),
		ofEngine: true,
		run: parsedBy(arguments.ParseInit, func(ctx context.Context, inv *invocation, parsed arguments.Init) int {
			inv.backendConfig = parsed.Backend.Config
			needsConfirming := func(err error) bool {
				return parsed.Backend.MigrateState && diags.KindOf(err) == diags.KindBackendChanged
			}
			return orEnginePrompt(ctx, inv, parsed.Flags(), parsed.Vars, needsConfirming, func(host command.Host) (*command.Result, error) {
				return command.Init{Host: host, Args: parsed}.Run(ctx)
			})
		}),
	}
}
