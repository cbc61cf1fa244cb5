package clicmd

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/moves"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func movesCommand() subcommand {
	return subcommand{
		name:     "moves",
		operands: "[PLAN]",
		synopsis: "Find what a refactoring should move instead of destroy",
		about: "Pairs each deletion with its creation, verifies the pairs by planning with them, and prints\n" +
			"moved blocks. It changes no file unless -write is given, and never the state.",
		flags:  new(moves.Args).Flags(),
		report: true,
		run: parsedBy(moves.ParseArgs, func(ctx context.Context, inv *invocation, parsed moves.Args) int {
			parsed.Variant = inv.Variant
			result, _ := moves.Find{Host: inv.Host, Args: parsed}.Run(ctx) // The view has shown the error.
			if inv.options.JSON || result.Status != views.Succeeded {
				return result.ExitCode
			}
			if _, err := io.WriteString(inv.Stdout, movesDocument(result.Report, parsed.Format)); err != nil {
				fmt.Fprintf(inv.Stderr, "The moves could not be printed: %s.\n", err)
				return 1
			}
			fmt.Fprint(inv.Stderr, safetext.Terminal(movesVerdict(result, parsed.Format)))
			return result.ExitCode
		}),
	}
}

// movesDocument is valid HCL, or a valid script, so it can be redirected as it is. Addresses escape what a terminal
// would act on.
func movesDocument(r moves.Report, format moves.Format) string {
	var b strings.Builder
	prefix := ""
	if format != moves.StateMv && len(r.Commands) > 0 {
		prefix = "#   "
		b.WriteString("# Moved blocks cannot express these moves: an address is still declared, or is\n# occupied. Run them in this order, before the next plan:\n")
	}
	for _, line := range r.Commands {
		b.WriteString(prefix + line + "\n")
	}
	if r.File == "" && r.Blocks != "" {
		if b.Len() > 0 {
			b.WriteString("\n")
		}
		b.WriteString(r.Blocks)
	}
	return b.String()
}

func movesVerdict(r *moves.Result, format moves.Format) string {
	var b strings.Builder
	listLeftovers(&b, r.Ambiguous, r.Guesses, r.Unmatched)
	listRemaining(&b, "Would still change:", r.Remaining)
	b.WriteString("\n")
	if r.File != "" {
		fmt.Fprintf(&b, "Wrote the moved blocks to %s.\n", r.File)
	}
	if len(r.Commands) > 0 && format != moves.StateMv {
		b.WriteString("Some moves need the state commands that are printed as comments. Run those first.\n")
	}
	return b.String() + verdictLine(len(r.Moves), r.Verified, r.Planned)
}

func verdictLine(found int, verified bool, left plans.Summary) string {
	count := verdicttext.Count(found, "move")
	if verified {
		return fmt.Sprintf("Found %s. Verified: nothing is left to add, change or destroy.\n", count)
	}
	return fmt.Sprintf("Found %s. Not verified: %d to add, %d to change, %d to destroy.\n", count, left.Add, left.Change, left.Remove)
}

func listRemaining(b *strings.Builder, heading string, changes []moves.Remaining) {
	if len(changes) > 0 {
		fmt.Fprintf(b, "\n%s\n", heading)
	}
	for _, c := range changes {
		fmt.Fprintf(b, "  %-7s %s\n", c.Action, c.Address)
	}
}

func listLeftovers(b *strings.Builder, ambiguous, guesses, unmatched []moves.Unpaired) {
	unmatched = slices.DeleteFunc(slices.Clone(unmatched), func(o moves.Unpaired) bool {
		return slices.ContainsFunc(guesses, func(guess moves.Unpaired) bool { return guess.Address == o.Address })
	})
	listUnpaired(b, "Cannot tell these apart; choose with -pin=FROM=TO:", ambiguous)
	listUnpaired(b, "Only a guess is possible, since ignore_changes hides the difference; confirm with -pin=FROM=TO:", guesses)
	listUnpaired(b, "Nothing fits these; if a difference is by design, use -ignore or -pin:", unmatched)
}

func listUnpaired(b *strings.Builder, heading string, objects []moves.Unpaired) {
	for _, o := range objects {
		if len(o.Candidates) == 0 {
			continue // A plain deletion, which is listed with what would still change.
		}
		if heading != "" {
			fmt.Fprintf(b, "\n%s\n", heading)
			heading = ""
		}
		fmt.Fprintf(b, "  %s\n", o.Address)
		for _, c := range o.Candidates {
			var notes []string
			if len(c.Differs) > 0 {
				notes = append(notes, "differs in "+strings.Join(c.Differs, ", "))
			}
			if len(c.Unknown) > 0 {
				notes = append(notes, "unknown until apply: "+strings.Join(c.Unknown, ", "))
			}
			if notes == nil {
				notes = []string{"no attribute differs"}
			}
			fmt.Fprintf(b, "    %s: %s\n", c.Address, strings.Join(notes, "; "))
		}
		if o.More > 0 {
			fmt.Fprintf(b, "    and %d more\n", o.More)
		}
	}
}
