package clicmd

import (
	"context"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/views"
)

// initFirst runs the init that one of the engine's own commands needs, if it needs
// one. Whatever goes wrong, that command may follow, since the engine may manage
// without. Only an interrupt stops it, or settings for another state than the folder's.
// Env leads the engine to the broker's providers.
func initFirst(config Config, args []string) (env []string, stop bool) {
	if engine.NeedsOf(args) == engine.NeedsNothing {
		return nil, false
	}
	name, rest := engine.SplitSubcommand(args)
	inVariables := strings.ReplaceAll(strings.Join(name, "_"), "-", "_")
	rest, _ = withEnvironmentArgs(environ.Or(config.Host.Env), subcommand{name: inVariables, ofEngine: true}, rest) // the engine reports mistakes
	args = slices.Concat(name, rest)
	inv := &invocation{Config: config, name: args[0]}
	defer inv.close()
	ctx := inv.handleSignals()

	// Stdout is the engine's. A folder that cannot be prepared is for the engine to describe.
	human := views.NewHuman(inv.Stderr)
	human.Options, _ = arguments.ParseView(args[1:])
	began := false
	inv.Host.View = views.Func(func(ctx context.Context, event views.Event) error {
		switch event := event.(type) {
		case views.StepStarted:
			began = true
		case views.Diagnostic:
			if !began && diags.KindOf(event.Diagnostic.Cause) != diags.KindBackendChanged {
				return nil
			}
		}
		return human.Render(ctx, event)
	})
	env, err := command.Prepare{Host: inv.Host, For: args, Vars: variablesIn(args)}.HandOver(ctx)
	return env, ctx.Err() != nil || diags.KindOf(err) == diags.KindBackendChanged
}

// variablesIn picks -var and -var-file, which init may need, out of a command line.
func variablesIn(args []string) (vars arguments.Vars) {
	_, _ = arguments.Parse(vars.Flags(), args) // the other flags are the command's, which reports mistakes
	return vars
}
