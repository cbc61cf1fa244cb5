package clicmd

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/moves"
	"github.com/tfrun-sdk/tfrun/views"
)

func splitCommand() subcommand {
	return subcommand{
		name:     "split",
		operands: "DESTINATION",
		synopsis: "Hand objects over to another root, without destroying them",
		about: "Finds what this root would destroy and the root in DESTINATION would create, and prints\n" +
			"removed and import blocks, verified by planning both. It changes no file unless -write is\n" +
			"given, and no state unless -move-state is.",
		flags:  new(moves.SplitArgs).Flags(),
		report: true,
		run:    runSplit,
	}
}

func runSplit(ctx context.Context, inv *invocation, args []string) int {
	parsed, problems := moves.ParseSplitArgs(args)
	if parsed.MoveState && !parsed.AutoApprove && inv.options.NoInput {
		problems.Fail(&diags.InvalidArgumentsError{}, "Nothing can approve the move", "Prompts are off. Add -auto-approve.")
	}
	if problems.HasErrors() {
		return inv.refuse(ctx, problems)
	}
	parsed.Variant = inv.Variant
	listed := false
	approve := func(ctx context.Context, report *moves.SplitReport) (bool, error) {
		listed = true
		fmt.Fprintf(inv.Stdout, "\n%s\n", splitDocument(*report, parsed))
		return inv.confirm(ctx, fmt.Sprintf("Move %s to the state of %s? Both plans are then empty. Each state is copied first.",
			verdicttext.Count(len(report.Moves), "object"), parsed.Destination))
	}
	result, _ := moves.Split{Host: inv.Host, Args: parsed, Approve: approve}.Run(ctx) // The view has shown the error.
	rehearsed := result.Status == views.Succeeded || parsed.MoveState && len(result.Moves) > 0 && result.Status == views.Failed
	if inv.options.JSON || !rehearsed {
		return result.ExitCode
	}
	if !listed {
		if _, err := io.WriteString(inv.Stdout, splitDocument(result.SplitReport, parsed)); err != nil {
			fmt.Fprintf(inv.Stderr, "The moves could not be printed: %s.\n", err)
			return 1
		}
	}
	fmt.Fprint(inv.Stderr, safetext.Terminal(splitVerdict(result, parsed)))
	return result.ExitCode
}

// splitDocument gives the blocks that are not in a file, or under -move-state the pairs.
func splitDocument(r moves.SplitReport, args moves.SplitArgs) string {
	var b strings.Builder
	if args.MoveState {
		for _, m := range r.Moves {
			fmt.Fprintf(&b, "%s -> %s\n", m.From, m.To)
		}
	} else if r.Source.File == "" && r.Source.Blocks != "" {
		b.WriteString("# For the source:\n" + r.Source.Blocks)
		if r.Destination.Blocks != "" {
			b.WriteString("\n# For the destination:\n" + r.Destination.Blocks)
		}
	}
	return b.String()
}

func splitVerdict(r *moves.SplitResult, args moves.SplitArgs) string {
	var b strings.Builder
	listLeftovers(&b, r.Ambiguous, r.Guesses, r.Unmatched)
	listRemaining(&b, "Would still change in the source:", r.Source.Remaining)
	listRemaining(&b, "Would still change in the destination:", r.Destination.Remaining)
	b.WriteString("\n")
	describe := func(name, dir string, root moves.SplitRoot) {
		if root.File != "" {
			fmt.Fprintf(&b, "Wrote the %s's blocks to %s.\n", name, filepath.Join(dir, root.File))
		}
		if root.StateWritten {
			fmt.Fprintf(&b, "Wrote the %s's state.\n", name)
		}
		if root.Backup != "" {
			fmt.Fprintf(&b, "The %s's earlier state is in %s.\n", name, root.Backup)
		}
	}
	describe("destination", args.Destination, r.Destination)
	describe("source", "", r.Source)
	if r.Destination.Blocks != "" {
		b.WriteString("Apply the destination first, and then the source.\n")
	}
	if r.Verified || len(r.Source.Remaining)+len(r.Destination.Remaining) > 0 {
		b.WriteString(verdictLine(len(r.Moves), r.Verified, r.Planned))
	}
	return b.String()
}
