package run

import (
	"context"
	"os"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/state"
)

// publish sends what a step held back. It returns an error unless the step succeeded.
func publish(ctx context.Context, d *driver, outcome *engine.Outcome) error {
	problems := outcome.Diagnose(d.place())
	saved := stateAfter{State: &state.State{}}
	if needsState(outcome) {
		saved.State, saved.err = readState(ctx, d)
		saved.known = saved.err == nil
		learnGeneratedSecrets(d, saved.State)
	}
	if outcome.Killed() {
		problems.Add(describeKill(d, outcome, saved))
	}
	if outcome.Step == engine.Apply {
		problems.Add(checkAccount(d, outcome, saved)...)
	}
	if outcome.Step == engine.Apply && (outcome.Succeeded() || saved.known) {
		d.record.AddStateOperations(outcome.Succeeded(), saved.State)
	}
	if !outcome.Succeeded() && outcome.Cancelled() {
		problems.Add(report.Cancellation(ctx.Err()))
	}
	if outcome.Remote != nil {
		d.record.AddRemote(outcome.Remote)
	}
	// In the engine's order: a plan's changes and then its diagnostics, but an
	// apply's diagnostics and then its count. The recorder sends none of them twice.
	if outcome.Step != engine.Plan {
		d.record.Report(problems...)
	}
	for _, line := range outcome.Held {
		d.record.FromEngine(line)
	}
	return d.record.Check(problems)
}

// needsState reports whether the state is needed to tell what a step did, or to mask what it said.
func needsState(outcome *engine.Outcome) bool {
	switch outcome.Step {
	case engine.Apply:
		return outcome.Provisioned || !outcome.Succeeded() && !engine.RefusedToBegin(outcome.Problems)
	case engine.Plan:
		return outcome.Problems.HasErrors() && !outcome.Working.IsZero() // it has read objects, which an error may quote
	}
	return false
}

// learnGeneratedSecrets masks from now on what the state marks as sensitive, and
// takes it out of the events that the journal has already.
func learnGeneratedSecrets(d *driver, saved *state.State) {
	if text, err := os.ReadFile(d.journal.Path(journal.KeptState)); err == nil {
		saved, _ = ParseState(text) // the backend's is out of date
	}
	if d.record.LearnFromState(saved) {
		if err := d.journal.EditEvents(d.record.MaskProvisionerOutput); err != nil {
			d.record.Warn("The run's journal may hold a secret", err.Error())
		}
	}
}
