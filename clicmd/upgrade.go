package clicmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/upgrade"
	"github.com/tfrun-sdk/tfrun/views"
)

type upgradeOptions struct {
	args   upgrade.Args
	style  upgrade.Style
	format string
}

func (o *upgradeOptions) flags() []arguments.Flag {
	return slices.Concat(o.args.Flags(), []arguments.Flag{
		{Name: "format", Argument: "table|markdown", Value: flagvalue.String(&o.format), Help: "How to print the report. Markdown suits a pull request."},
		{Name: "show-diff", Value: flagvalue.Bool(&o.style.ShowDiff), Help: "Print each plan's diff under the table."},
	}, viewFlags())
}

func upgradeCommand() subcommand {
	return subcommand{
		name:     "upgrade",
		operands: "[ROOT]",
		synopsis: "Move a tree of configurations to another engine version",
		about: "Rehearses each root module under ROOT on the version of -to, in a private copy,\n" +
			"and gives it a verdict. Nothing changes without -write or -apply. To move to\n" +
			"OpenTofu, put -engine=tofu before the command.",
		flags:  new(upgradeOptions).flags(),
		report: true,
		run: func(ctx context.Context, inv *invocation, args []string) int {
			o := upgradeOptions{style: upgrade.Style{ShowNoise: inv.options.ShowNoise}}
			root, problems := parseOperands(o.flags(), args, 1)
			refuse := func(summary, detail string) { problems.Fail(&diags.InvalidArgumentsError{}, summary, detail) }
			if !slices.Contains([]string{"", "table", "markdown"}, o.format) {
				refuse("Invalid value for -format", "It must be table or markdown. For JSON, use -json.")
			} else if o.format != "" && inv.options.JSON {
				refuse("Choose one format", "Give -format or -json. -json-into writes JSON beside either format.")
			}
			if o.args.Apply && !o.args.AutoApprove && inv.options.NoInput {
				refuse("Nothing can approve the plans", "Prompts are off. Add -auto-approve.")
			}
			problems.Add(o.args.Validate()...)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			return runUpgrade(ctx, inv, root, o)
		},
	}
}

func runUpgrade(ctx context.Context, inv *invocation, root string, o upgradeOptions) int {
	tree := upgrade.Tree{Host: inv.Host, Args: o.args}
	base := cmp.Or(inv.Host.Dir, ".")
	tree.Host.Dir = files.Resolve(base, root)
	if o.args.BackupDir != "" {
		tree.Args.BackupDir = files.Resolve(base, o.args.BackupDir)
	}
	tree.Approve = func(ctx context.Context, report *upgrade.Report) (bool, error) {
		fmt.Fprintf(inv.Stdout, "\n%s\n", report.Table(upgrade.Style{ShowNoise: o.style.ShowNoise, ShowDiff: true}))
		plans := slices.DeleteFunc(slices.Clone(report.Roots), func(r upgrade.Root) bool { return r.Plan == nil || r.Verdict == upgrade.Failed })
		return inv.confirm(ctx, fmt.Sprintf("Apply %s? Each state is copied first, and then written by the new engine.", verdicttext.Count(len(plans), "plan")))
	}
	result, _ := tree.Run(ctx) // the view has shown the error
	began := slices.ContainsFunc(result.Roots, func(r upgrade.Root) bool { return r.Workspace != "" })
	if inv.options.JSON || !began && result.Status != views.Succeeded || result.Status == views.Declined {
		return result.ExitCode
	}
	document := result.Table(o.style)
	if o.format == "markdown" {
		document = result.Markdown(o.style)
	}
	fmt.Fprintln(inv.Stderr)
	if _, err := fmt.Fprint(inv.Stdout, document); err != nil {
		fmt.Fprintf(inv.Stderr, "The report could not be printed: %s.\n", err)
		return 1
	}
	return result.ExitCode
}
