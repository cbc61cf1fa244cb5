package clicmd

import (
	"context"
	"errors"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
)

func applyCommand() subcommand {
	return subcommand{
		name:     "apply",
		manifest: takesValues,
		operands: "[PLAN]",
		synopsis: "Plan, ask, and apply that exact plan",
		about:    "Runs init first if the folder needs it. A saved PLAN is applied without asking,\nin a fresh checkout too. If this process dies the engine carries on: see attach.",
		flags:    new(arguments.Apply).Flags(),
		ofEngine: true,
		run: parsedBy(arguments.ParseApply, func(ctx context.Context, inv *invocation, parsed arguments.Apply) int {
			apply := command.Apply{Args: parsed}
			if parsed.PlanFile == "" && !parsed.AutoApprove {
				apply.Approve = inv.approve
			}
			return orEnginePrompt(ctx, inv, parsed.Flags(), parsed.Vars, isRemoteApproval, func(host command.Host) (*command.Result, error) {
				apply.Host = host
				return apply.Run(ctx)
			})
		}),
	}
}

func destroyCommand() subcommand {
	return subcommand{
		name:     "destroy",
		manifest: takesValues,
		synopsis: "Destroy everything in the state, after asking",
		flags:    slices.DeleteFunc(new(arguments.Apply).Flags(), func(f arguments.Flag) bool { return f.Name == "destroy" }),
		ofEngine: true,
		run: parsedBy(arguments.ParseApplyDestroy, func(ctx context.Context, inv *invocation, parsed arguments.Apply) int {
			parsed.Operation.Destroy = false // the engine's destroy takes no such flag, and Destroy sets it again
			destroy := command.Destroy{Args: parsed}
			if !parsed.AutoApprove {
				destroy.Approve = inv.approve
			}
			return orEnginePrompt(ctx, inv, parsed.Flags(), parsed.Vars, isRemoteApproval, func(host command.Host) (*command.Result, error) {
				destroy.Host = host
				return destroy.Run(ctx)
			})
		}),
	}
}

func isRemoteApproval(err error) bool { return errors.Is(err, command.ErrRemoteApproval) }
