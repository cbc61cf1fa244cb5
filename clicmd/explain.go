package clicmd

import (
	"context"
	"fmt"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func explainFlags(args *arguments.Show) []arguments.Flag {
	return only(args.Flags(), "json", "no-color", "var", "var-file")
}

func explainCommand() subcommand {
	return subcommand{
		name:     "explain",
		manifest: takesPlace,
		operands: "PLAN [ADDRESS]",
		synopsis: "Say what a saved plan changes, what is unusual in it, and why",
		about:    "With the address of an instance, a block or a module, it gives every edit of that, its causes and its effects.",
		flags:    explainFlags(new(arguments.Show)),
		document: true,
		run:      explain,
	}
}

func explain(ctx context.Context, inv *invocation, args []string) int {
	show := command.Show{Host: inv.Host}
	operands, problems := arguments.Parse(explainFlags(&show.Args), args)
	if len(operands) != 1 && len(operands) != 2 {
		problems.Fail(&diags.InvalidArgumentsError{}, "Name a saved plan", "Give the file that `plan -out` wrote, and at most one address.")
	}
	if problems.HasErrors() {
		return inv.refuse(ctx, problems)
	}
	show.Args.Path = operands[0]
	result, err := show.Run(ctx)
	if err != nil {
		return result.ExitCode
	}
	var digest plans.Digest
	isWhole := len(operands) == 2
	if isWhole {
		digest = result.Plan.Explain(operands[1])
	} else {
		digest = result.Plan.Digest()
	}
	switch {
	case isWhole && len(digest.Groups) == 0:
		problems.Fail(&diags.InvalidArgumentsError{}, "The plan has no such change", fmt.Sprintf("It changes nothing at %s. Leave the address out to see what it changes.", operands[1]))
		return inv.conclude(ctx, problems, nil)
	case show.Args.View.JSON:
		fmt.Fprintln(inv.Stdout, views.SafeText(string(jsontree.Marshal(digest))))
	case isWhole:
		fmt.Fprintln(inv.Stdout, views.DigestText(digest, true))
	default:
		human := views.NewHuman(inv.Stdout)
		human.Options = arguments.View{Digest: true, NoColor: inv.options.NoColor}
		_ = human.Render(ctx, views.PlanReady{Plan: result.Plan}) // nobody is left to tell of a closed stdout
	}
	return 0
}
