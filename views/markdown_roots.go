package views

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/diffmarks"
	"github.com/tfrun-sdk/tfrun/internal/report/digesttext"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/prcomment"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// markdownRoot is what the comment has to say of one root.
type markdownRoot struct {
	RootResult
	// plan is the root's latest, and diff is that plan's.
	plan *plans.Plan
	diff []string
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
		root.plan = e.Plan
		root.diff = nil
		if e.Plan.HasChanges() {
			root.diff = diffmarks.ForMarkdown(diffText(ctx, e))
		}
		if found := e.Plan.Classify(m.Noise); len(found.Drift) > 0 {
			root.diff = append(verdictLines(e.Plan, found, m.ShowNoise), root.diff...)
		}
	case RootFinished:
		root.RootResult = e.Result
	}
}

func (m *Markdown) rootsDocument(r Result) string {
	roots := slices.SortedFunc(maps.Values(m.roots), func(a, b *markdownRoot) int { return a.Compare(b.RootResult) })
	overview := prcomment.Overview{
		Heading:  rootsHeading(r, roots),
		Columns:  []string{"Root", "Status", "Changes", "Note", "Selected because"},
		Problems: prcomment.Part{Lines: problemLines(r.Diagnostics, diags.SeverityError, diags.SeverityWarning), Frame: prcomment.CodeBlock},
	}
	planned := map[string]*plans.Plan{}
	for name, root := range m.roots {
		if root.plan != nil {
			planned[name] = root.plan
		}
	}
	overview.Affected = prcomment.Part{Lines: digesttext.Lines(plans.DigestOf(planned), digesttext.Brief), Frame: digestFrame}
	for _, root := range roots {
		overview.Entries = append(overview.Entries, root.entry())
	}
	return overview.Text(m.budget())
}

func rootsHeading(r Result, roots []*markdownRoot) string {
	quiet := 0
	for _, root := range roots {
		if root.urgency() == urgencyNone {
			quiet++
		}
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
		text += " A **provisional** plan rests on values that do not exist yet. It is made again, and applied if only those differ."
	}
	var again []string
	for _, root := range roots {
		if root.NeedsApproval {
			again = append(again, safetext.Code(root.Name))
		}
	}
	if again != nil {
		text += "\n\n**This approval will not cover the whole change.** These will need approval again: " + verdicttext.SomeOf(again) + "."
	}
	if r.Commit != "" {
		text += "\n\nPlanned at commit " + safetext.Code(r.Commit) + "."
	}
	return text + "\n"
}

func (root *markdownRoot) entry() prcomment.Entry {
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
	why := ""
	if root.Why != "" {
		why = safetext.Cell(clip(root.Why, 200))
	}
	return prcomment.Entry{
		Name:     root.Name,
		Cells:    []string{outcome, changes, remark, why},
		Urgent:   root.urgency() <= urgencyDestroys,
		Quiet:    root.urgency() == urgencyNone,
		Findings: root.problems(diags.SeverityError),
		Diff:     prcomment.Part{Lines: root.diff, Frame: prcomment.FoldedFor(root.Name, strings.TrimSuffix(root.Outcome()+": "+root.Changes(), ": "), "diff")},
		Warnings: prcomment.Part{Lines: root.problems(diags.SeverityWarning), Frame: prcomment.FoldedFor(root.Name, "warnings", "text")},
	}
}

func (root *markdownRoot) problems(severity diags.Severity) []string {
	if root.Result == nil {
		return nil
	}
	return problemLines(root.Result.Diagnostics, severity)
}
