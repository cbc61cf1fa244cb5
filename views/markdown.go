package views

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Markdown is the view for a pull-request comment. It writes one document, when
// the run finishes. Set its fields before the run. It serves one run at a time.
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
}

// NewMarkdown returns a view that writes Markdown to w.
func NewMarkdown(w io.Writer) *Markdown { return &Markdown{w: w} }

// Render implements [View].
func (m *Markdown) Render(ctx context.Context, event Event) error {
	switch e := event.(type) {
	case PlanReady:
		m.plan, m.diff = e.Plan, ""
		if e.Plan.HasChanges() {
			m.diff = diffText(ctx, e)
		}
	case Finished:
		_, err := io.WriteString(m.w, m.document(e.Result))
		m.plan, m.diff = nil, ""
		return err
	}
	return nil
}

// capped is a document that takes sections in order of importance while they fit.
type capped struct {
	strings.Builder
	room int
	cut  bool
}

const cutNotice = "\n_Shortened to fit. The run's log has the rest._\n"

// section adds as many of the lines as fit, wrapped by frame.
func (c *capped) section(lines []string, frame func(body string) string) {
	n, size := 0, 0
	for ; n < len(lines) && size+len(lines[n]) < c.room; n++ {
		size += len(lines[n]) + 1
	}
	for ; n > 0; n -= 1 + n/16 {
		if text := frame(strings.Join(lines[:n], "\n")); len(text) <= c.room {
			c.WriteString(text)
			c.room -= len(text)
			break
		}
	}
	c.cut = c.cut || n < len(lines)
}

func (m *Markdown) document(r Result) string {
	doc := capped{room: max(cmp.Or(m.MaxBytes, 60_000), 500) - len(cutNotice)}
	doc.section([]string{heading(r, m.plan)}, func(body string) string { return body })

	problems := func(severity diags.Severity) (lines []string) {
		for _, d := range r.Diagnostics {
			if d.Severity == severity {
				text := diagnosticText(diags.Diagnostics{d}, func(_ style, text string) string { return text })
				lines = append(lines, strings.Split(text, "\n")...)
			}
		}
		return lines
	}
	folded := func(title, language string) func(string) string {
		return func(body string) string {
			return "\n<details><summary>" + title + "</summary>\n\n" + safetext.Block(language, body) + "\n</details>\n"
		}
	}
	doc.section(problems(diags.SeverityError), func(body string) string { return "\n" + safetext.Block("text", body) })
	doc.section(m.changeRows(), func(body string) string { return "\n| Action | Resource |\n|---|---|\n" + body + "\n" })
	if m.plan != nil {
		verdict, lines := verdictLines(m.plan, m.Noise, m.ShowNoise)
		doc.section(lines, func(body string) string {
			return "\nVerdict: **" + string(verdict) + "**\n\n" + safetext.Block("text", body)
		})
	}
	doc.section(problems(diags.SeverityWarning), folded("Warnings", "text"))
	if len(r.Outputs) > 0 {
		doc.section(strings.Split(outputsText(r.Outputs), "\n"), folded("Outputs", "hcl"))
	}
	if m.diff != "" {
		doc.section(strings.Split(leadingMarker.ReplaceAllString(m.diff, "$2$1"), "\n"), folded("Diff", "diff"))
	}
	if doc.cut {
		doc.WriteString(cutNotice)
	}
	return doc.String()
}

// leadingMarker finds the markers that diff highlighting wants in the first column.
var leadingMarker = regexp.MustCompile(`(?m)^( +)([-+~] )`)

func heading(r Result, plan *plans.Plan) string {
	text := fmt.Sprintf("### %s %s\n\n", safetext.Code(cmp.Or(r.Operation, "run")), r.Status)
	switch {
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

// changeRows puts what destroys first, so that it is the last thing to be cut.
func (m *Markdown) changeRows() (rows []string) {
	if m.plan == nil {
		return nil
	}
	var destructive []string
	for _, c := range m.plan.Changes {
		if c.Action == plans.Delete || c.Action == plans.Replace {
			destructive = append(destructive, fmt.Sprintf("| **%s** | %s |", changeText(c), safetext.Cell(c.Address)))
		} else {
			rows = append(rows, fmt.Sprintf("| %s | %s |", changeText(c), safetext.Cell(c.Address)))
		}
	}
	return slices.Concat(destructive, rows)
}
