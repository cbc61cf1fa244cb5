package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// urgency orders the roots of a report: the lower, the sooner a reader must see it.
type urgency int

const (
	urgencyFailed urgency = iota
	urgencyDestroys
	urgencyUnfinished
	urgencyChanges
	urgencyNone
)

func (r RootResult) urgency() urgency {
	switch {
	case r.Status == Failed:
		return urgencyFailed
	case r.Result != nil && r.Result.Planned.Remove > 0:
		return urgencyDestroys
	case r.Status != Succeeded:
		return urgencyUnfinished
	case r.Provisional || r.Result != nil && (r.Result.Changed || len(r.Result.Drift) > 0):
		return urgencyChanges
	}
	return urgencyNone
}

// Compare orders roots for a reader: failures first, then those that destroy something,
// and last those with nothing to report.
func (r RootResult) Compare(other RootResult) int {
	return cmp.Or(cmp.Compare(r.urgency(), other.urgency()), cmp.Compare(r.Name, other.Name))
}

// Outcome gives the status in a word or two, such as "planned" or "provisional".
func (r RootResult) Outcome() string {
	switch {
	case r.Provisional && r.Status == Succeeded:
		return "provisional"
	case r.Provisional:
		return string(r.Status) + ", provisional"
	case r.Status != Succeeded || r.Result == nil || !plansChanges(r.Result.Operation):
		return string(r.Status)
	case !r.Result.Changed:
		return "unchanged"
	}
	return cmp.Or(map[string]string{"plan": "planned", "apply": "applied", "destroy": "destroyed"}[r.Result.Operation], string(r.Status))
}

// plansChanges is false for a command such as validate, whose roots are neither changed nor unchanged.
func plansChanges(operation string) bool {
	return !slices.Contains([]string{"init", "validate", "output", "test", "exec"}, operation)
}

// Changes counts what the root's plan does, such as "2 to add, 1 to destroy", or what its apply has done. It may be empty.
func (r RootResult) Changes() string {
	if r.Result == nil {
		return ""
	}
	planned := r.Result.Planned
	done := hasApplied(*r.Result)
	if done {
		planned = doneSummary(*r.Result)
	}
	var parts []string
	for _, kind := range []struct {
		count       int
		ahead, past string
	}{
		{planned.Add, "to add", "added"}, {planned.Change, "to change", "changed"}, {planned.Remove, "to destroy", "destroyed"},
		{planned.Import, "to import", "imported"}, {planned.Forget, "to forget", "forgotten"}, {planned.Move, "to move", "moved"},
		{planned.Invoke, "to invoke", "invoked"}, {len(r.Result.Failed), "failed", "failed"}, {len(r.Result.Drift), "drifted", "drifted"},
	} {
		if kind.count > 0 && done {
			parts = append(parts, fmt.Sprint(kind.count, " ", kind.past))
		} else if kind.count > 0 {
			parts = append(parts, fmt.Sprint(kind.count, " ", kind.ahead))
		}
	}
	if planned.Outputs > 0 {
		parts = append(parts, verdicttext.Count(planned.Outputs, "output"))
	}
	return strings.Join(parts, ", ")
}

// Remark gives the Note, or else the summary of the run's first error. It may be empty.
func (r RootResult) Remark() string {
	if r.NeedsApproval {
		return "It will need approval again. " + r.Note
	}
	if r.Note != "" || r.Result == nil {
		return r.Note
	}
	for _, d := range r.Result.Diagnostics {
		if d.Severity == diags.SeverityError {
			return d.Summary
		}
	}
	return ""
}

// RootTable gives a table of the roots that is safe for a terminal, in the order of [RootResult.Compare].
func RootTable(roots []RootResult) string {
	rows := [][]string{{"ROOT", "STATUS", "CHANGES", "NOTE"}}
	for _, r := range slices.SortedFunc(slices.Values(roots), RootResult.Compare) {
		rows = append(rows, []string{r.Name, r.Outcome(), r.Changes(), r.Remark()})
	}
	return safetext.Table(rows)
}
