package run

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

const (
	unknownSummary = "The outcome of the apply is unknown"
	unknownAdvice  = "Do not take it that nothing changed. Make a plan, and check whether what it would create exists already; import what does. " +
		"Look for a lock that is still held, and for an " + engine.ErroredStateName + " in the folder."
)

func unknownOutcome() *diags.OutcomeUnknownError {
	return &diags.OutcomeUnknownError{Unrecorded: []diags.Unrecorded{}, Unconfirmed: []string{}}
}

// damagedJournal is the error for a run of which nothing can be read.
func damagedJournal(cause error) error {
	return diags.Failure(unknownOutcome(), "The outcome of the run is unknown", fmt.Sprintf("It was not run again, and %s. %s", cause, unknownAdvice))
}

// checkAccount says so if tfrun cannot account for all that an apply did.
func checkAccount(d *driver, applied *engine.Outcome, saved stateAfter) (problems diags.Diagnostics) {
	if applied.Succeeded() {
		if applied.Incomplete() {
			problems.Warn("Some of the engine's output is lost", "The apply succeeded, but the result may not list all of its operations, and its outputs may be those of the state as it is now.")
		}
		return problems
	}
	// A kill and a state that was not saved each say for themselves what is missing.
	explained := applied.Killed() || d.journal.Has(journal.KeptState) || d.leaveUnfinished
	lacking := !explained && saved.known && len(unrecorded(applied.Completed, saved.State)) > 0
	if lacking && !applied.Incomplete() && d.takenOver {
		// Other runs may have changed the state since.
		var detail strings.Builder
		saved.describeMissing(&detail, applied)
		problems.Warn("The state now lacks objects that this run created", "Unless a later run has destroyed them: "+strings.TrimSpace(detail.String()))
		return problems
	}
	if !applied.Incomplete() && !lacking {
		return nil
	}
	cause := unknownOutcome()
	cause.Unconfirmed = append(cause.Unconfirmed, d.record.Unconfirmed()...)
	var detail strings.Builder
	if applied.Incomplete() {
		detail.WriteString("The engine's output is not whole, so it may have done more than is listed. ")
	}
	detail.WriteString(unknownAdvice + "\n\n")
	if !explained {
		cause.Unrecorded = append(cause.Unrecorded, saved.describeMissing(&detail, applied)...)
	}
	if len(cause.Unconfirmed) > 0 {
		fmt.Fprintf(&detail, "These were planned, and may or may not have taken effect: %s.\n\n", strings.Join(cause.Unconfirmed, ", "))
	}
	detail.WriteString(rescueStateDump(d.journal, applied.StreamPath))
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

// endWithoutCheckpoint ends a dead host's run that has no whole checkpoint. Either
// it never began a step, or the journal is damaged.
func endWithoutCheckpoint(ctx context.Context, s *session) error {
	processes := processesOf(s.journal)
	for slices.ContainsFunc(processes, (*engine.Process).Running) {
		select {
		case <-time.After(pollInterval):
		case <-s.leave:
			return errDetached
		case <-ctx.Done():
			return errDetached
		}
	}
	// Only a journal that is whole in every other way shows that no step began.
	neverBegan := files.Exists(s.private) && !s.journal.Has(liveCheckpoint) && s.record.Step() == "" &&
		!slices.ContainsFunc(processes, func(p *engine.Process) bool { return !p.NeverStarted() })
	if neverBegan || s.journal.Operation == planOperation || s.journal.Operation == initOperation {
		return hostEndedEarly(s)
	}
	detail := "Its host has ended, and its journal is damaged. " + unknownAdvice
	for _, process := range processes {
		detail += " " + rescueStateDump(s.journal, process.StreamPath())
	}
	return diags.Failure(unknownOutcome(), unknownSummary, strings.TrimSpace(detail))
}
