package clicmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

func allPlanCommand() subcommand {
	return subcommand{
		name:     "all plan",
		operands: "[DIR...]",
		synopsis: "Plan every root, each with the planned outputs of those before it",
		about:    "Takes the root modules under each DIR, or under this folder.",
		flags:    new(all.PlanArgs).Flags(),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			var plan all.Plan
			dirs, problems := arguments.Parse(plan.Args.Flags(), args)
			plan.Args.Dirs = dirs
			problems.Add(plan.Args.Validate()...)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			plan.Host = inv.Host
			plan.Host.AskVariable = nil // several roots would ask at once
			result, _ := plan.Run(ctx)  // the view has shown the error
			return result.ExitCode
		},
	}
}

func allApplyCommand() subcommand {
	return subcommand{
		name:     "all apply",
		operands: "[DIR... | PLAN_DIR]",
		synopsis: "Plan every root, ask once, and apply them in order",
		about: "The plans in a PLAN_DIR, from plan -out-dir, are applied without asking. A root\n" +
			"that has to be planned again, and comes out otherwise, needs approval again.",
		flags: new(all.ApplyArgs).Flags(),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			apply, problems := parseAllApply(inv, args, "Apply the changes in")
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			result, _ := apply.Run(ctx)
			return result.ExitCode
		},
	}
}

func allDestroyCommand() subcommand {
	return subcommand{
		name:     "all destroy",
		operands: "[DIR...]",
		synopsis: "Destroy every root, in reverse order, after asking",
		flags:    slices.DeleteFunc(new(all.ApplyArgs).Flags(), func(f arguments.Flag) bool { return f.Name == "out-dir" }),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			apply, problems := parseAllApply(inv, args, "Destroy for good everything in")
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			result, _ := all.Destroy(apply).Run(ctx)
			return result.ExitCode
		},
	}
}

func allRecoverCommand() subcommand {
	return subcommand{
		name:     "all recover",
		operands: "[DIR...]",
		synopsis: "Repair every root whose run was killed, or could not save its state",
		flags:    slices.Concat(new(all.RecoverArgs).Flags(), viewFlags()),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			repair := all.Recover{Host: inv.Host}
			dirs, problems := arguments.Parse(slices.Concat(repair.Args.Flags(), viewFlags()), args)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			repair.Args.Dirs = dirs
			result, _ := repair.Run(ctx)
			return result.ExitCode
		},
	}
}

// parseAllApply takes the words with which the prompt begins.
func parseAllApply(inv *invocation, args []string, question string) (all.Apply, diags.Diagnostics) {
	apply := all.Apply{Host: inv.Host}
	apply.Host.AskVariable = nil
	dirs, problems := arguments.Parse(apply.Args.Flags(), args)
	apply.Args.Dirs = dirs
	if i := slices.IndexFunc(dirs, func(dir string) bool { return all.IsPlanDir(files.Resolve(inv.Host.Dir, dir)) }); i >= 0 && apply.Args.PlanDir == "" {
		apply.Args.PlanDir = dirs[i]
		apply.Args.Dirs = slices.Delete(dirs, i, i+1)
	}
	switch {
	case apply.Args.AutoApprove:
	case !inv.options.NoInput:
		apply.Approve = func(ctx context.Context, planned []all.Root) (bool, error) {
			return inv.confirm(ctx, questionFor(planned, question))
		}
	case apply.Args.PlanDir == "":
		problems.Fail(&diags.InvalidArgumentsError{}, "Nothing can approve the plans", "Prompts are off. Add -auto-approve, or apply the folder that `all plan -out-dir` has written.")
	}
	return apply, append(problems, apply.Args.Validate()...)
}

func questionFor(planned []all.Root, question string) string {
	var results []views.RootResult
	for _, root := range planned {
		results = append(results, root.RootResult)
	}
	text := "\n" + views.RootTable(results) + "\n"
	if slices.ContainsFunc(planned, func(root all.Root) bool { return root.Provisional }) {
		text += "A provisional plan is made again once its inputs exist. You are asked again if it then does more than fill them in.\n"
	}
	return fmt.Sprintf("%s%s %s?", text, question, verdicttext.Count(len(planned), "root"))
}

// listedRoot is a root in the JSON result of `all list`.
type listedRoot struct {
	Name      string   `json:"name"`
	Dir       string   `json:"dir"`
	Workspace string   `json:"workspace,omitempty"`
	DependsOn []string `json:"depends_on"`
	// After names the variants that are applied first.
	After []string `json:"after,omitempty"`
	// Why is empty for a root that only lends its outputs.
	Selected bool   `json:"selected"`
	Why      string `json:"why,omitempty"`
}

func listFlags(list *all.List) []arguments.Flag {
	return slices.Concat(list.Filter.Flags(), list.Vars.Flags(), viewFlags())
}

func allListCommand() subcommand {
	return subcommand{
		name:     "all list",
		operands: "[DIR...]",
		synopsis: "Show the roots in order, and why each is selected",
		flags:    listFlags(new(all.List)),
		report:   true,
		run: func(ctx context.Context, inv *invocation, args []string) int {
			list := all.List{Host: inv.Host}
			dirs, problems := arguments.Parse(listFlags(&list), args)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			list.Filter.Dirs = dirs
			selection, err := list.Run(ctx)
			problems.Add(selection.Warnings...)
			problems.AddError(err)
			report := struct {
				Roots    []listedRoot      `json:"roots"`
				Deleted  []string          `json:"deleted,omitempty"`
				Unplaced []roots.Unplaced  `json:"unplaced,omitempty"`
				NoRoots  map[string]string `json:"no_roots,omitempty"`
			}{listRoots(selection), selection.Deleted, selection.Unplaced, selection.NoRoots}
			if !inv.options.JSON && !problems.HasErrors() {
				printRoots(inv, report.Roots)
				printDoubts(inv, selection)
			}
			return inv.conclude(ctx, problems, report)
		},
	}
}

func listRoots(selection roots.Selection) []listedRoot {
	listed := []listedRoot{}
	for _, root := range selection.Roots {
		listed = append(listed, listedRoot{
			Name: root.Name, Dir: root.Folder(), Workspace: root.Workspace,
			DependsOn: append([]string{}, root.Dependencies()...), After: root.After, Selected: !root.ReadOnly, Why: selection.Why[root.Name],
		})
	}
	return listed
}

func printRoots(inv *invocation, listed []listedRoot) {
	if len(listed) == 0 {
		fmt.Fprintln(inv.Stderr, "No root is selected.")
		return
	}
	rows := [][]string{{"ROOT", "AFTER", "WHY"}}
	for _, root := range listed {
		earlier := slices.Clone(root.DependsOn)
		if len(root.After) > 0 && root.Selected {
			earlier = append(earlier, "all of "+root.After[0])
		}
		after := cmp.Or(strings.Join(earlier, ", "), "-")
		why := cmp.Or(root.Why, "not selected: it only lends its outputs")
		rows = append(rows, []string{root.Name, after, why})
	}
	fmt.Fprint(inv.Stdout, safetext.Table(rows))
}

// printDoubts tells what the table leaves out.
func printDoubts(inv *invocation, selection roots.Selection) {
	var lines []string
	for _, dir := range slices.Sorted(maps.Keys(selection.NoRoots)) {
		lines = append(lines, fmt.Sprintf("%s is no root: %s. A tfrun.json would make it one.", dir, selection.NoRoots[dir]))
	}
	for _, block := range selection.Unplaced {
		names := strings.Join(block.Candidates, " or ")
		if len(block.Candidates) > 3 {
			names = fmt.Sprintf("any of %d roots", len(block.Candidates))
		}
		lines = append(lines, fmt.Sprintf("%s: %s reads %s, the state of %s.", block.Root, block.Address, block.Place, names))
	}
	for i, line := range lines {
		if i == 0 {
			fmt.Fprintln(inv.Stderr)
		}
		fmt.Fprintln(inv.Stderr, safetext.Line(line))
	}
}
