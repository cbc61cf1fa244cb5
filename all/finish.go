package all

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// finish is the one place where a command ends. The error is the command's own, not a root's.
func (s *session) finish(ctx context.Context, err error) (*Result, error) {
	defer s.events.Close()
	if removeErr := s.scratch.Remove(); removeErr != nil {
		s.warnings.Warn("The folder of plans could not be removed", fmt.Sprintf("It may hold secrets: %s.", removeErr))
	}
	result := &Result{Roots: []Root{}, Deleted: s.selection.Deleted}
	for _, u := range s.selected() {
		u.settle(s.operation, err)
		result.Roots = append(result.Roots, u.outcome)
	}
	if unfinished := slices.ContainsFunc(result.Roots, func(r Root) bool { return r.Status != views.Succeeded }); unfinished && ctx.Err() != nil {
		err = errors.Join(err, diags.Failure(context.Canceled, "The command was cancelled", "The table says how far each root has come."))
	}
	result.Result = resultOf(s.operation, errors.Join(err, failureOf(result.Roots)), s.warnings)
	result.RunID = s.runID
	result.Commit = s.revision.Commit
	sumUp(result)
	switch {
	case result.Status != views.Succeeded:
	case slices.ContainsFunc(result.Roots, func(r Root) bool { return r.Status == views.Declined }):
		result.Status = views.Declined
		result.DeclineReason = s.declineReason
		result.ExitCode = 1
	case s.detailedExitCode && slices.ContainsFunc(result.Roots, Root.needsAttention):
		result.ExitCode = 2
	}
	report := struct {
		Roots   []Root   `json:"roots"`
		Deleted []string `json:"deleted,omitempty"`
	}{result.Roots, result.Deleted}
	workflow.Finish(ctx, s.events, s.host.ViewTimeout, &result.Result, report)
	return result, result.Err()
}

// needsAttention reports whether the root has changes or drift, or may have. Under -refresh-only the engine calls noise a change too.
func (r Root) needsAttention() bool {
	if r.Result == nil {
		return false
	}
	isQuiet := r.Result.Verdict == plans.VerdictClean || r.Result.Verdict == plans.VerdictUnchecked
	onlyRefreshes := r.Plan != nil && r.Plan.Header.Mode == plans.RefreshOnly
	return r.isUnsure() || len(r.Result.Drift) > 0 || r.Result.Changed && (!onlyRefreshes || !isQuiet)
}

// isUnsure reports whether nobody knows yet what the root's plan will be.
func (r Root) isUnsure() bool { return r.Provisional || r.Status == views.Deferred }

func resultOf(operation string, err error, warnings diags.Diagnostics) views.Result {
	problems := slices.Clone(warnings)
	problems.AddError(err)
	return views.NewResult(operation, problems)
}

// settle marks a root as skipped if the command ends without having run it.
func (u *unit) settle(operation string, commandErr error) {
	isPlanned := u.outcome.Status == views.Succeeded || u.outcome.Status == views.Deferred
	if u.applied || operation == "plan" && isPlanned || !isPlanned && u.outcome.Status != views.Skipped {
		return
	}
	u.outcome.Status = views.Skipped
	u.outcome.Result = nil
	u.outcome.Provisional = false
	u.outcome.NeedsApproval = false
	u.outcome.Note = u.passedOver
	if u.passedOver == "" && commandErr != nil {
		u.outcome.Note = "The command ended before this root's turn."
	}
	u.announce()
}

// failureOf returns an error that has the causes of every root that failed, or nil.
func failureOf(outcomes []Root) error {
	var names []string
	var causes []error
	for _, root := range outcomes {
		if root.Status == views.Failed || root.Status == views.Cancelled {
			names = append(names, root.Name)
			causes = append(causes, root.Result.Err())
		}
	}
	if names == nil {
		return nil
	}
	return diags.Failure(errors.Join(causes...), verdicttext.Count(len(names), "root")+" did not succeed", strings.Join(names, ", ")+".")
}

// verdicts is in the order in which one outweighs another.
var verdicts = []plans.Verdict{plans.VerdictClean, plans.VerdictUnchecked, plans.VerdictDrift, plans.VerdictCosmetic, plans.VerdictChanges}

// sumUp fills the result's own fields from the roots'.
func sumUp(result *Result) {
	for _, root := range result.Roots {
		if root.Result == nil {
			continue
		}
		result.Changed = result.Changed || root.Result.Changed || root.isUnsure()
		result.Unchecked += root.Result.Unchecked
		if slices.Index(verdicts, root.Result.Verdict) > slices.Index(verdicts, result.Verdict) {
			result.Verdict = root.Result.Verdict
		}
		workflow.AddSummary(&result.Planned, root.Result.Planned)
	}
	isComplete := !slices.ContainsFunc(result.Roots, func(r Root) bool { return r.Result == nil || r.Result.Verdict == "" || r.Provisional })
	if !isComplete && result.Verdict == plans.VerdictClean {
		result.Verdict = ""
	}
}
