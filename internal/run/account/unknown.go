package account

import (
	"fmt"
	"os"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
)

const (
	unknownSummary = "The outcome of the apply is unknown"
	unknownAdvice  = "Do not take it that nothing changed. Make a plan, and check whether what it would create exists already; import what does. " +
		"Look for a lock that is still held, and for an " + engine.ErroredStateName + " in the folder."
)

// UnknownOutcome is the cause when tfrun cannot tell what a run did.
func UnknownOutcome() *diags.OutcomeUnknownError {
	return &diags.OutcomeUnknownError{Unrecorded: []diags.Unrecorded{}, Unconfirmed: []string{}}
}

// DamagedJournal is the error for a run of which nothing can be read.
func DamagedJournal(cause error) error {
	return diags.Failure(UnknownOutcome(), "The outcome of the run is unknown", fmt.Sprintf("It was not run again, and %s. %s", cause, unknownAdvice))
}

// checkAccount says so if tfrun cannot account for all that an apply did.
func (t Teller) checkAccount(applied *step.Ended, saved stateAfter) (problems diags.Diagnostics) {
	if applied.Succeeded() {
		if applied.Incomplete() {
			problems.Warn("Some of the engine's output is lost", "The apply succeeded, but the result may not list all of its operations, and its outputs may be those of the state as it is now.")
		}
		return problems
	}
	// A kill and a state that was not saved each say for themselves what is missing.
	explained := applied.Killed() || t.Journal.Has(journal.KeptState) || lostState(applied.Outcome)
	lacking := !explained && saved.known && len(unsaved.Unrecorded(applied.Completed, saved.State)) > 0
	if lacking && !applied.Incomplete() && applied.Adopted {
		// Other runs may have changed the state since.
		var detail strings.Builder
		saved.describeMissing(&detail, applied.Outcome)
		problems.Warn("The state now lacks objects that this run created", "Unless a later run has destroyed them: "+strings.TrimSpace(detail.String()))
		return problems
	}
	if !applied.Incomplete() && !lacking || applied.Killed() && applied.Checkpoint.Step.Logged {
		return nil
	}
	cause := UnknownOutcome()
	cause.Unconfirmed = append(cause.Unconfirmed, t.Record.Unconfirmed()...)
	var detail strings.Builder
	if applied.Incomplete() {
		detail.WriteString("The engine's output is not whole, so it may have done more than is listed. ")
	}
	detail.WriteString(unknownAdvice + "\n\n")
	if !explained {
		cause.Unrecorded = append(cause.Unrecorded, saved.describeMissing(&detail, applied.Outcome)...)
	}
	if len(cause.Unconfirmed) > 0 {
		fmt.Fprintf(&detail, "These were planned, and may or may not have taken effect: %s.\n\n", strings.Join(cause.Unconfirmed, ", "))
	}
	detail.WriteString(rescueStateDump(t.Journal, applied.StreamPath))
	if last := applied.Checkpoint.Step; last.Hole && !applied.Killed() {
		detail.WriteString(adviseRepair(last, t.Journal.ID))
	}
	problems.Fail(cause, unknownSummary, strings.TrimSpace(detail.String()))
	return problems
}

// rescueStateDump keeps an engine's output that has the state, or what is left of it, and says where.
func rescueStateDump(j *journal.Journal, stream string) string {
	output, _ := os.ReadFile(stream)
	if j.Has(journal.KeptState) || !engine.HasStateDump(output) || os.Rename(stream, j.Path(journal.KeptState)) != nil {
		return ""
	}
	return fmt.Sprintf("The backend did not take the state. The engine printed it as an emergency state dump, which is kept in %s.", j.Path(journal.KeptState))
}

// WithoutCheckpoint is the error of a dead host's apply whose journal does not say how far it came.
func WithoutCheckpoint(j *journal.Journal) error {
	detail := "Its host has ended, and its journal is damaged. " + unknownAdvice
	for _, process := range step.Processes(j) {
		detail += " " + rescueStateDump(j, process.StreamPath())
	}
	return diags.Failure(UnknownOutcome(), unknownSummary, strings.TrimSpace(detail))
}
