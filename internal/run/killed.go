package run

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// describeKill says what an engine that could not save state has left behind.
func describeKill(d *driver, outcome *engine.Outcome, saved stateAfter) diags.Diagnostic {
	cause := &diags.EngineKilledError{Unrecorded: []diags.Unrecorded{}, InFlight: []string{}}
	summary := "The engine was killed"
	if outcome.Exit.Forced {
		summary = "The engine was forced to stop"
	}
	var detail strings.Builder
	if outcome.Step != engine.Apply {
		fmt.Fprintf(&detail, "It was in its %s step, which changes no infrastructure.\n", outcome.Step)
	} else {
		cause.Unrecorded = append(cause.Unrecorded, saved.describeMissing(&detail, outcome)...)
		cause.InFlight = append(cause.InFlight, slices.Sorted(maps.Keys(outcome.Unfinished))...)
	}
	if len(cause.InFlight) > 0 {
		fmt.Fprintf(&detail, "These were under way, and may or may not have taken effect: %s.\n\n", strings.Join(cause.InFlight, ", "))
	}
	if d.journal != nil && !d.checkpoint.Step.Unlocked {
		fmt.Fprintf(&detail, "If the state is still locked, `tfrun recover -unlock %s` releases this run's lock.", d.journal.ID)
	}
	if tail := strings.TrimSpace(engine.Tail(outcome.Stderr)); tail != "" {
		detail.WriteString("\n\nIts last words:\n" + tail)
	}
	return diags.Diagnostic{Severity: diags.SeverityError, Summary: summary, Detail: strings.TrimSpace(detail.String()), Cause: cause}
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
	missing := unrecorded(applied.Completed, s.State)
	describeUnrecorded(w, missing)
	return missing
}

func describeUnrecorded(w *strings.Builder, missing []diags.Unrecorded) {
	if len(missing) == 0 {
		w.WriteString("Everything that it reported as created is in the state.\n\n")
	} else {
		w.WriteString("These were created, but are missing from the state. Import them before the next apply, or it will create them again:\n\n")
	}
	for _, object := range missing {
		if object.ImportBlock == "" {
			fmt.Fprintf(w, "# %s reported no id\n", object.Address)
		}
		w.WriteString(object.ImportBlock + "\n")
	}
}

// unrecorded lists the created objects that the state lacks, or has only an older object of.
func unrecorded(completed []views.Operation, saved *state.State) (missing []diags.Unrecorded) {
	ids := map[string]string{}
	for _, instance := range saved.Instances() {
		if instance.Deposed == "" {
			ids[instance.Address.String()] = instanceID(instance)
		}
	}
	for _, done := range completed {
		id, present := ids[done.Address]
		sameObject := id == "" || done.ID == "" || id == done.ID
		if done.Action != plans.Create && done.Action != plans.Replace || present && sameObject {
			continue
		}
		object := diags.Unrecorded{Address: done.Address, ID: done.ID}
		if done.ID != "" {
			object.ImportBlock = engine.ImportBlock(done.Address, done.ID)
		}
		missing = append(missing, object)
	}
	return missing
}

func instanceID(instance *state.Instance) string {
	var attributes struct{ ID string }
	_ = instance.Attributes.Decode(&attributes) // without an id, the address alone decides
	return attributes.ID
}
