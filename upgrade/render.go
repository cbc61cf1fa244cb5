package upgrade

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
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
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROOT\tVERDICT\tNOTE")
	for _, root := range r.Roots {
		fmt.Fprintf(table, "%s\t%s\t%s\n", safetext.Line(root.label()), root.Verdict, safetext.Line(root.note()))
	}
	_ = table.Flush() // a Builder cannot fail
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
	room := max(cmp.Or(style.MaxBytes, 60_000), 500) - len(cutNotice)
	cut := false
	add := func(text string) {
		if b.Len()+len(text) > room {
			cut = true
			return
		}
		b.WriteString(text)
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
		add(fmt.Sprintf("| %s | %s | %s |\n", safetext.Cell(root.label()), root.Verdict, note))
		if cut {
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
			add("\n" + safetext.Code(root.label()) + "\n\n" + safetext.Block("text", strings.Join(lines, "\n")))
		}
	}
	if len(r.Edits) > 0 {
		add(folded(r.editsTitle(), safetext.Block("text", strings.Join(r.editLines(), "\n"))))
	}
	for _, root := range roots {
		if root.Diff != "" {
			add(folded("Diff", safetext.Code(root.label())+"\n\n"+safetext.Block("hcl", root.Diff)))
		}
	}
	if cut {
		b.WriteString(cutNotice)
	}
	return b.String()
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
