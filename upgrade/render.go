package upgrade

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/prcomment"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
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
	rows := [][]string{{"ROOT", "VERDICT", "NOTE"}}
	for _, root := range r.Roots {
		rows = append(rows, []string{root.label(), string(root.Verdict), root.note()})
	}
	var b strings.Builder
	b.WriteString(safetext.Table(rows))
	for _, root := range r.Roots {
		if lines := root.details(style); lines != nil {
			fmt.Fprintf(&b, "\n%s:\n  %s\n", safetext.Line(root.label()), strings.Join(lines, "\n  "))
			if style.ShowDiff && root.Diff != "" {
				fmt.Fprintf(&b, "\n%s\n", safetext.Terminal(root.Diff))
			}
		}
	}
	if len(r.Edits) > 0 {
		fmt.Fprintf(&b, "\n%s:\n  %s\n", r.editsTitle(), strings.Join(r.editLines(), "\n  "))
	}
	fmt.Fprintf(&b, "\n%s: %s.\n", title(r.Target), r.counts())
	return safetext.TrimLines(b.String())
}

// Markdown gives the report as a comment for a pull request.
func (r *Report) Markdown(style Style) string {
	roots := slices.Clone(r.Roots)
	slices.SortStableFunc(roots, func(a, b Root) int {
		return slices.Index(byAttention, a.Verdict) - slices.Index(byAttention, b.Verdict)
	})
	overview := prcomment.Overview{
		Heading:  fmt.Sprintf("### Upgrade to %s\n\n**%s.**\n", title(r.Target), r.counts()),
		Columns:  []string{"Root", "Verdict", "Note"},
		Affected: prcomment.Part{Lines: r.editLines(), Frame: prcomment.Folded(r.editsTitle(), "text")},
	}
	for _, root := range roots {
		overview.Entries = append(overview.Entries, root.entry(style))
	}
	return overview.Text(prcomment.NewBudget(style.MaxBytes, "The JSON result"))
}

// entry is what the comment says of the root.
func (r *Root) entry(style Style) prcomment.Entry {
	note := r.note()
	if r.Reason != "" {
		note = safetext.Cell(note) // the engine's words, where the others are tfrun's
	}
	entry := prcomment.Entry{
		Name:     r.label(),
		Cells:    []string{string(r.Verdict), note},
		Urgent:   r.Verdict == Failed || r.Planned.Remove > 0,
		Quiet:    r.Verdict == Clean || r.Verdict == Skipped,
		Findings: r.details(style),
	}
	for _, d := range r.Diagnostics {
		if d.Severity == diags.SeverityError {
			entry.Findings = append(entry.Findings, strings.Split("Error: "+d.String(), "\n")...)
		}
	}
	if r.Diff != "" {
		entry.Diff = prcomment.Part{Lines: strings.Split(r.Diff, "\n"), Frame: prcomment.FoldedFor(r.label(), "diff", "hcl")}
	}
	return entry
}

func (r *Report) counts() string {
	counts := map[Verdict]int{}
	for _, root := range r.Roots {
		counts[root.Verdict]++
	}
	var parts []string
	for _, verdict := range byAttention {
		if n := counts[verdict]; n > 0 && (verdict == Changes || verdict == Drift) {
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

// label names the root, and its workspace unless that is the default one.
func (r *Root) label() string {
	if r.Variant != "" {
		return r.Dir + "@" + r.Variant
	}
	if r.Workspace == "" || r.Workspace == engine.DefaultWorkspace {
		return r.Dir
	}
	return r.Dir + " (" + r.Workspace + ")"
}

// place gives the file and line of a diagnostic, in parentheses, or "" if it has none.
func (r *Root) place(in *diags.Range) string {
	if in == nil {
		return ""
	}
	return fmt.Sprintf(" (%s:%d)", filepath.ToSlash(r.fromTree(in.Filename)), in.Start.Line)
}

// fromTree makes the name of a file in a diagnostic relative to the tree, where it was relative to the root.
func (r *Root) fromTree(filename string) string {
	if filepath.IsAbs(filename) || strings.HasPrefix(filename, "<") {
		return filename
	}
	return filepath.Join(r.Dir, filename)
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
	lines := verdicttext.Lines(nil, r.Classification, style.ShowNoise)
	add := func(label, text string) {
		if line := safetext.Line(fmt.Sprintf("%-8s %s", label, text)); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	for _, d := range r.Diagnostics {
		if d.Severity == diags.SeverityWarning {
			add("warning", d.Summary+r.place(d.Range))
		}
	}
	if r.Backup != "" {
		add("backup", r.Backup)
	}
	return lines
}
