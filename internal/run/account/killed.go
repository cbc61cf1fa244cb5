package account

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/state"
)

// describeKill says what an engine that could not save state has left behind.
func (t Teller) describeKill(ended *step.Ended, saved stateAfter) diags.Diagnostic {
	cause := &diags.EngineKilledError{Unrecorded: []diags.Unrecorded{}, InFlight: []string{}}
	summary := "The engine was killed"
	if ended.Exit.Forced {
		summary = "The engine was forced to stop"
	}
	var detail strings.Builder
	step := ended.Checkpoint.Step
	if ended.Step != engine.Apply {
		fmt.Fprintf(&detail, "It was in its %s step, which changes no infrastructure.\n", ended.Step)
	} else {
		var missing strings.Builder
		cause.Unrecorded = append(cause.Unrecorded, saved.describeMissing(&missing, ended.Outcome)...)
		cause.InFlight = append(cause.InFlight, slices.Sorted(maps.Keys(ended.Unfinished))...)
		if len(cause.InFlight) > 0 {
			fmt.Fprintf(&missing, "These were under way, and may or may not have taken effect: %s.\n\n", strings.Join(cause.InFlight, ", "))
		}
		if !step.Logged {
			detail.WriteString(missing.String())
		}
	}
	if t.Journal != nil && (step.Hole || !step.Unlocked) {
		detail.WriteString(adviseRepair(step, t.Journal.ID))
	}
	if tail := strings.TrimSpace(engine.Tail(ended.Stderr)); tail != "" {
		detail.WriteString("\n\nIts last words:\n" + tail)
	}
	return diags.Diagnostic{Severity: diags.SeverityError, Summary: summary, Detail: strings.TrimSpace(detail.String()), Cause: cause}
}

// MachineLost is the error of an apply whose machine is gone. The record has the events that the store had got.
func MachineLost(last step.Record, id string, record *report.Recorder) error {
	cause := &diags.EngineKilledError{
		Unrecorded: append([]diags.Unrecorded{}, unsaved.Unrecorded(record.SoFar().Completed, &state.State{})...),
		InFlight:   append([]string{}, record.Unconfirmed()...),
	}
	return diags.Failure(cause, "The run's machine is gone", adviseRepair(last, id))
}

// adviseRepair says what the one command will do for a run whose engine died.
func adviseRepair(last step.Record, id string) string {
	switch {
	case last.Hole && last.Logged:
		return fmt.Sprintf("The state may lack what it had done, but the run's log has every operation that finished. "+
			"Run `tfrun recover %s` to put them into the state and release the lock. Until then tfrun applies nothing to this state.", id)
	case last.Hole:
		return fmt.Sprintf("The state cannot be rebuilt, because %s. Run `tfrun recover -accept-missing %s` to release the lock and go on. Until then tfrun applies nothing to this state.",
			cmp.Or(last.Unlogged, "the apply has no log of operations"), id)
	}
	return fmt.Sprintf("If the state is still locked, `tfrun recover %s` releases this run's lock.", id)
}

// stateAfter is the backend's state once a step has ended. It is empty unless it is known.
type stateAfter struct {
	*state.State
	known bool
	err   error
}

// describeMissing returns what an apply created and the state lacks, and writes of it.
func (s stateAfter) describeMissing(w *strings.Builder, applied *engine.Outcome) []diags.Unrecorded {
	if s.err != nil {
		fmt.Fprintf(w, "The state cannot be read (%s), so everything that the run created is listed.\n", s.err)
	}
	missing := unsaved.Unrecorded(applied.Completed, s.State)
	describeUnrecorded(w, missing)
	return missing
}

func describeUnrecorded(w *strings.Builder, missing []diags.Unrecorded) {
	if len(missing) == 0 {
		w.WriteString("Everything that it reported as created is in the state.\n\n")
	} else {
		w.WriteString("These were created, but are missing from the state. Import them before the next apply, or it will create them again:\n\n")
	}
	w.WriteString(unsaved.ImportBlocks(missing))
}
