package views

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// markdownRoot is what the comment has to say of one root.
type markdownRoot struct {
	RootResult
	// destroyed lists what the root's latest plan deletes or replaces, and diff is that plan's.
	destroyed, diff []string
}

func (m *Markdown) noteRoot(ctx context.Context, event Event) {
	name := event.Header().Root
	if m.roots == nil {
		m.roots = map[string]*markdownRoot{}
	}
	if m.roots[name] == nil {
		m.roots[name] = &markdownRoot{}
	}
	switch root := m.roots[name]; e := event.(type) {
	case RootStarted:
		if e.Operation == "plan" {
			*root = markdownRoot{}
		}
	case PlanReady:
		if e.Saved && root.diff != nil { // it is the plan that was shown
			return
		}
		root.destroyed, root.diff = nil, nil
		for _, c := range e.Plan.Changes {
			if c.Action == plans.Delete || c.Action == plans.Replace {
				root.destroyed = append(root.destroyed, fmt.Sprintf("| %s | **%s** | %s |", safetext.Cell(name), changeText(c), safetext.Cell(c.Address)))
			}
		}
		if e.Plan.HasChanges() {
			root.diff = highlightLines(diffText(ctx, e))
		}
		if found := e.Plan.Classify(m.Noise); len(found.Drift) > 0 {
			root.diff = append(verdictLines(e.Plan, found, m.ShowNoise), root.diff...)
		}
	case RootFinished:
		root.RootResult = e.Result
	}
}

// rootsDocument gives out the room in this order: the heading, the rows of the roots with something to
// report, the command's own problems, errors, what is destroyed, diffs, the other rows, and warnings.
func (m *Markdown) rootsDocument(r Result) string {
	roots := slices.SortedFunc(maps.Values(m.roots), func(a, b *markdownRoot) int { return a.Compare(b.RootResult) })
	var rows, quietRows, destroyed []string
	for _, root := range roots {
		if root.urgency() == urgencyNone {
			quietRows = append(quietRows, root.row())
		} else {
			rows = append(rows, root.row())
		}
		destroyed = append(destroyed, root.destroyed...)
	}

	b := newBudget(m.MaxBytes)
	heading := b.fit([]string{rootsHeading(r, roots, len(quietRows))}, asIs)
	header := b.fit([]string{"\n| Root | Status | Changes | Note |\n|---|---|---|---|\n"}, asIs)
	table := b.fitWithin(b.room*2/3, rows, after(""))
	allRowsFit := !b.cut
	problems := b.fitWithin(b.room/2, problemLines(r.Diagnostics, diags.SeverityError, diags.SeverityWarning), codeBlock)
	errors := shareAmong(b, b.room/2, roots, func(root *markdownRoot) ([]string, frame) {
		return root.problems(diags.SeverityError), func(body string) string { return "\n" + safetext.Code(root.Name) + "\n" + codeBlock(body) }
	})
	destroys := b.fitWithin(b.room*2/3, destroyed, after("\n| Root | Action | Resource |\n|---|---|---|\n"))
	diffs := shareAmong(b, b.room, roots, func(root *markdownRoot) ([]string, frame) {
		return root.diff, folded(root.title(root.Outcome()+": "+root.Changes()), "diff")
	})
	if allRowsFit {
		table += b.fit(quietRows, after(""))
	}
	warnings := shareAmong(b, b.room, roots, func(root *markdownRoot) ([]string, frame) {
		return root.problems(diags.SeverityWarning), folded(root.title("warnings"), "text")
	})
	return heading + header + table + problems + errors + destroys + diffs + warnings + b.notice()
}

func rootsHeading(r Result, roots []*markdownRoot, quiet int) string {
	for _, root := range roots {
		if root.Result != nil && r.Status != Succeeded {
			r.Completed = slices.Concat(r.Completed, root.Result.Completed)
			r.Failed = slices.Concat(r.Failed, root.Result.Failed)
		}
	}
	text := heading(r, nil)
	if r.Changed {
		text += "\n"
	}
	text += fmt.Sprintf("%s, %d with nothing to report.", verdicttext.Count(len(roots), "root"), quiet)
	if slices.ContainsFunc(roots, func(root *markdownRoot) bool { return root.Provisional }) {
		text += " A **provisional** plan rests on values that do not exist yet, and is made again before it is applied."
	}
	return text + "\n"
}

func (root *markdownRoot) row() string {
	outcome, changes, remark := safetext.Line(root.Outcome()), root.Changes(), ""
	if root.urgency() == urgencyFailed || root.Provisional {
		outcome = "**" + outcome + "**"
	}
	if root.urgency() == urgencyDestroys {
		changes = "**" + changes + "**"
	}
	if text := root.Remark(); text != "" {
		remark = safetext.Cell(clip(text, 200))
	}
	return fmt.Sprintf("| %s | %s | %s | %s |", safetext.Cell(root.Name), outcome, changes, remark)
}

func (root *markdownRoot) title(rest string) string {
	return "<code>" + html.EscapeString(safetext.Line(root.Name)) + "</code> " + html.EscapeString(strings.TrimSuffix(rest, ": "))
}

func (root *markdownRoot) problems(severity diags.Severity) []string {
	if root.Result == nil {
		return nil
	}
	return problemLines(root.Result.Diagnostics, severity)
}

// shareAmong fits a part for each root into the room. The roots that fail or destroy are served
// first. Among equals each has an equal share, and what a short part leaves goes to the longer ones.
func shareAmong(b *budget, room int, roots []*markdownRoot, partOf func(*markdownRoot) ([]string, frame)) string {
	// leastShare keeps many roots from each getting a frame and nothing in it.
	const leastShare = 1000
	type part struct {
		lines []string
		wrap  frame
		size  int
		text  string
	}
	var parts, urgent, others []*part
	for _, root := range roots {
		p := &part{}
		p.lines, p.wrap = partOf(root)
		for _, line := range p.lines {
			p.size += len(line) + 1
		}
		parts = append(parts, p)
		if root.urgency() <= urgencyDestroys {
			urgent = append(urgent, p)
		} else {
			others = append(others, p)
		}
	}
	for _, equals := range [][]*part{urgent, others} {
		slices.SortStableFunc(equals, func(a, b *part) int { return cmp.Compare(a.size, b.size) })
		for i, p := range equals {
			share := max(room/(len(equals)-i), min(room, leastShare))
			p.text = b.fitWithin(share, p.lines, p.wrap)
			room -= len(p.text)
		}
	}
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.text)
	}
	return text.String()
}
