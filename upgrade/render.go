package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
	"github.com/tfrun-sdk/tfrun/internal/verdicttext"
)

// Style says how much of a report is shown.
type Style struct {
	// ShowNoise lists the drift that is otherwise folded into a count.
	ShowNoise bool
	// ShowDiff adds each plan's diff to a table. Markdown always has them, folded.
	ShowDiff bool
	// MaxBytes caps Markdown; zero means 60,000, which fits a GitHub comment, and
	// the least is 500. What is cut is said, and the counts always stay.
	MaxBytes int
}

// byAttention lists the verdicts from the one that most needs a reader.
var byAttention = []Verdict{Failed, Changes, Drift, Cosmetic, Clean, Skipped}

// Table gives the report as text that is safe on a terminal.
func (r *Report) Table(style Style) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROOT\tVERDICT\tNOTE")
	for _, root := range r.Roots {
		fmt.Fprintf(table, "%s\t%s\t%s\n", safetext.Line(root.Dir), root.Verdict, safetext.Line(root.note()))
	}
	_ = table.Flush() // a Builder cannot fail
	for _, root := range r.Roots {
		if lines := root.details(style); lines != nil {
			fmt.Fprintf(&b, "\n%s:\n  %s\n", safetext.Line(root.Dir), strings.Join(lines, "\n  "))
			if style.ShowDiff && root.Diff != "" {
				fmt.Fprintf(&b, "\n%s\n", safetext.Terminal(root.Diff))
			}
		}
	}
	if len(r.Edits) > 0 {
		fmt.Fprintf(&b, "\n%s:\n  %s\n", r.editsTitle(), strings.Join(r.editLines(), "\n  "))
	}
	fmt.Fprintf(&b, "\n%s: %s.\n", title(r.Target), r.counts())

	var text strings.Builder
	for line := range strings.Lines(b.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// Markdown gives the report as a comment for a pull request.
func (r *Report) Markdown(style Style) string {
	const cutNotice = "\n_Shortened to fit. The JSON result has the rest._\n"
	var b strings.Builder
	room, cut := max(cmp.Or(style.MaxBytes, 60_000), 500)-len(cutNotice), false
	add := func(text string) bool {
		fits := b.Len()+len(text) <= room
		if cut = cut || !fits; fits {
			b.WriteString(text)
		}
		return fits
	}
	folded := func(title, body string) string {
		return "\n<details><summary>" + title + "</summary>\n\n" + body + "\n</details>\n"
	}
	roots := slices.Clone(r.Roots)
	slices.SortStableFunc(roots, func(a, b Root) int {
		return slices.Index(byAttention, a.Verdict) - slices.Index(byAttention, b.Verdict)
	})

	add(fmt.Sprintf("### Upgrade to %s\n\n**%s.**\n\n| Root | Verdict | Note |\n|---|---|---|\n", title(r.Target), r.counts()))
	for _, root := range roots {
		note := root.note()
		if root.Reason != "" {
			note = safetext.Cell(note) // the engine's words, where the others are tfrun's
		}
		if !add(fmt.Sprintf("| %s | %s | %s |\n", safetext.Cell(root.Dir), root.Verdict, note)) {
			break
		}
	}
	for _, root := range roots {
		lines := root.details(style)
		for _, d := range root.Diagnostics {
			if d.Severity == diags.SeverityError {
				lines = append(lines, "Error: "+d.String())
			}
		}
		if lines != nil {
			add("\n" + safetext.Code(root.Dir) + "\n\n" + safetext.Block("text", strings.Join(lines, "\n")))
		}
	}
	if len(r.Edits) > 0 {
		add(folded(r.editsTitle(), safetext.Block("text", strings.Join(r.editLines(), "\n"))))
	}
	for _, root := range roots {
		if root.Diff != "" {
			add(folded("Diff", safetext.Code(root.Dir)+"\n\n"+safetext.Block("hcl", root.Diff)))
		}
	}
	if cut {
		b.WriteString(cutNotice)
	}
	return b.String()
}

func (r *Report) counts() string {
	var parts []string
	for _, verdict := range byAttention {
		n := 0
		for _, root := range r.Roots {
			if root.Verdict == verdict {
				n++
			}
		}
		if n > 0 && (verdict == Changes || verdict == Drift) {
			parts = append(parts, fmt.Sprintf("%d with %s", n, verdict))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, verdict))
		}
	}
	return strings.Join(parts, ", ")
}

func (r *Report) editsTitle() string {
	if r.Written {
		return "Edits written"
	}
	return "Edits rehearsed, not written"
}

func (r *Report) editLines() (lines []string) {
	for _, e := range r.Edits {
		line := fmt.Sprintf("%s:%d: %q -> %q", e.File, e.Line, e.Old, e.New)
		switch {
		case e.Line == 0 && e.Old == e.New:
			line = e.File + ": the same versions, recorded anew"
		case e.Line == 0:
			line = e.File + ": now " + e.New
		case e.Old == "":
			line = fmt.Sprintf("%s: new, with %q", e.File, e.New)
		}
		lines = append(lines, safetext.Line(line))
	}
	return lines
}

// note is the root's line of the table.
func (r *Root) note() string {
	if r.Reason != "" {
		return r.Reason
	}
	var counts, parts []string
	s := r.Planned
	labels := []string{"to import", "to add", "to change", "to destroy", "to forget", "to move", "to invoke", "in outputs", "changed outside"}
	for i, n := range []int{s.Import, s.Add, s.Change, s.Remove, s.Forget, s.Move, s.Invoke, s.Outputs, len(r.Classification.Drift)} {
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, labels[i]))
		}
	}
	if counts != nil {
		parts = append(parts, strings.Join(counts, ", "))
	}
	if r.Applied {
		parts = append(parts, "applied")
	}
	if r.Resumed {
		parts = append(parts, "from the last run")
	}
	return strings.Join(parts, "; ")
}

func (r *Root) details(style Style) []string {
	lines := verdicttext.Lines(r.Classification, style.ShowNoise)
	add := func(label, text string) {
		if line := safetext.Line(fmt.Sprintf("%-8s %s", label, text)); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	for _, d := range r.Diagnostics {
		if d.Severity == diags.SeverityWarning {
			add("warning", d.Summary)
		}
	}
	if r.Backup != "" {
		add("backup", r.Backup)
	}
	return lines
}
