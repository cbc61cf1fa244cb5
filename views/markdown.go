package views

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/diffmarks"
	"github.com/tfrun-sdk/tfrun/internal/report/digesttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/prcomment"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Markdown is the view for a pull-request comment. It writes one document, when
// the run finishes. Set its fields before the run. It serves one run at a time,
// or one command over many roots.
type Markdown struct {
	// MaxBytes caps the document; zero means 60,000, which fits a GitHub comment,
	// and the least is 500. What is cut is said, and the counts always stay.
	MaxBytes int
	// Noise says which drift is folded into a count, and ShowNoise lists it all the same.
	Noise     plans.Noise
	ShowNoise bool

	w    io.Writer
	plan *plans.Plan
	diff string
	// roots is nil unless the command is over many roots.
	roots map[string]*markdownRoot
}

// NewMarkdown returns a view that writes Markdown to w.
func NewMarkdown(w io.Writer) *Markdown { return &Markdown{w: w} }

// ShowsDiff implements [DiffView].
func (*Markdown) ShowsDiff() bool { return true }

// Render implements [View].
func (m *Markdown) Render(ctx context.Context, event Event) error {
	if event.Header().Root != "" {
		m.noteRoot(ctx, event)
		return nil
	}
	switch e := event.(type) {
	case PlanReady:
		m.plan, m.diff = e.Plan, ""
		if e.Plan.HasChanges() {
			m.diff = diffText(ctx, e)
		}
	case Finished:
		_, err := io.WriteString(m.w, m.document(e.Result))
		m.plan, m.diff, m.roots = nil, "", nil
		return err
	}
	return nil
}

func (m *Markdown) budget() *prcomment.Budget {
	return prcomment.NewBudget(m.MaxBytes, "The run's log")
}

func (m *Markdown) document(r Result) string {
	if m.roots != nil {
		return m.rootsDocument(r)
	}
	b := m.budget()
	text := b.Fit([]string{heading(r, m.plan)}, prcomment.AsIs)
	if r.DeclineReason != "" {
		text += b.Fit(strings.Split(r.DeclineReason, "\n"), prcomment.CodeBlock)
	}
	text += b.Fit(problemLines(r.Diagnostics, diags.SeverityError), prcomment.CodeBlock)
	text += b.Fit(testRows(r.Tests), prcomment.After("\n| Status | File | Run |\n|---|---|---|\n"))
	var whole []string
	if m.plan != nil {
		digest := m.plan.Digest()
		brief := digesttext.Lines(digest, digesttext.Brief)
		text += b.Fit(brief, digestFrame)
		if whole = digesttext.Lines(digest, digesttext.Whole); slices.Equal(whole, brief) {
			whole = nil
		}
		found := m.plan.Classify(m.Noise)
		lines := verdictLines(m.plan, found, m.ShowNoise)
		text += b.Fit(lines, func(body string) string {
			return "\nVerdict: **" + string(found.Verdict) + "**\n" + prcomment.CodeBlock(body)
		})
	}
	warnings := prcomment.Folded("Warnings", "text")
	if m.plan == nil && r.Status == Succeeded { // they are all that there is to read
		warnings = prcomment.CodeBlock
	}
	text += b.Fit(problemLines(r.Diagnostics, diags.SeverityWarning), warnings)
	if len(r.Outputs) > 0 {
		text += b.Fit(strings.Split(outputsText(r.Outputs), "\n"), prcomment.Folded("Outputs", "hcl"))
	}
	diff := ""
	if m.diff != "" {
		diff = b.Fit(diffmarks.ForMarkdown(m.diff), prcomment.Folded("Diff", "diff"))
	}
	text += b.Fit(whole, prcomment.Folded("Every object and value", "diff"))
	return text + diff + b.Notice()
}

// digestFrame has the lines coloured by their first characters.
func digestFrame(body string) string { return "\n" + safetext.Block("diff", body) }

func problemLines(problems diags.Diagnostics, severities ...diags.Severity) (lines []string) {
	for _, d := range problems {
		if slices.Contains(severities, d.Severity) {
			text := diagnosticText(diags.Diagnostics{d}, func(_ style, text string) string { return text })
			lines = append(lines, strings.Split(text, "\n")...)
		}
	}
	return lines
}

func heading(r Result, plan *plans.Plan) string {
	text := fmt.Sprintf("### %s %s\n\n", safetext.Code(cmp.Or(r.Operation, "run")), r.Status)
	if r.Replayed {
		text += fmt.Sprintf("This is a replay of run %s. Nothing was run again.\n\n", safetext.Code(r.RunID))
	}
	switch {
	case r.Changed && hasApplied(r):
		done := doneSummary(r)
		text += fmt.Sprintf("**Done: %d added, %d changed, %d destroyed.**", done.Add, done.Change, done.Remove)
		if r.Status != Succeeded {
			text += fmt.Sprintf(" The plan had %d to add, %d to change, %d to destroy.", r.Planned.Add, r.Planned.Change, r.Planned.Remove)
		}
		text += "\n"
	case r.Changed:
		text += "**" + countText("plan", r.Planned) + "**"
		if r.Planned.Outputs > 0 {
			text += fmt.Sprintf(" Outputs that change: %d.", r.Planned.Outputs)
		}
		text += "\n"
	case plan != nil:
		text += "No changes.\n"
	}
	if len(r.Completed)+len(r.Failed) > 0 {
		text += fmt.Sprintf("\nOperations finished: %d. Failed: %d.\n", len(r.Completed), len(r.Failed))
	}
	return text
}

// testRows puts what did not pass first, so that it is the last thing to be cut.
func testRows(files []TestFile) []string {
	var passed, others []string
	for _, file := range files {
		for _, run := range file.Runs {
			names := safetext.Cell(file.Path) + " | " + safetext.Cell(run.Name)
			if run.Status == TestPassed {
				passed = append(passed, "| pass | "+names+" |")
			} else {
				others = append(others, fmt.Sprintf("| **%s** | %s |", safetext.Line(string(run.Status)), names))
			}
		}
	}
	return slices.Concat(others, passed)
}
