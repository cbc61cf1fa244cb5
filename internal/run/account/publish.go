// Package account tells what a step did, and says plainly what cannot be known of that.
package account

import (
	"context"
	"os"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/state"
)

// Teller tells of one run's steps. The journal is nil for a run that keeps none, which never applies.
type Teller struct {
	Steps   step.Runner
	Record  *report.Recorder
	Journal *journal.Journal
}

// Publish sends what a step held back. It returns an error unless the step succeeded.
func (t Teller) Publish(ctx context.Context, ended *step.Ended) error {
	problems := ended.Diagnose(ended.Folder.Place())
	saved := stateAfter{State: &state.State{}}
	if needsState(ended.Outcome) {
		saved.State, saved.err = step.State{Steps: t.Steps, Folder: ended.Folder}.Read(ctx)
		saved.known = saved.err == nil
		t.learnGeneratedSecrets(saved.State)
	}
	if ended.Killed() {
		problems.Add(t.describeKill(ended, saved))
	}
	if ended.Step == engine.Apply {
		problems.Add(t.checkAccount(ended, saved)...)
	}
	if ended.Step == engine.Apply && (ended.Succeeded() || saved.known) {
		t.Record.AddStateOperations(ended.Succeeded(), saved.State)
	}
	if !ended.Succeeded() && ended.Cancelled() {
		problems.Add(report.Cancellation(ctx.Err()))
	}
	if ended.Remote != nil {
		t.Record.AddRemote(ended.Remote)
	}
	// In the engine's order: a plan's changes and then its diagnostics, but an
	// apply's diagnostics and then its count. The recorder sends none of them twice.
	if ended.Step != engine.Plan {
		t.Record.Report(problems...)
	}
	for _, line := range ended.Held {
		t.Record.FromEngine(line)
	}
	return t.Record.Check(problems)
}

// needsState reports whether the state is needed to tell what a step did, or to mask what it said.
func needsState(ended *engine.Outcome) bool {
	switch ended.Step {
	case engine.Apply:
		return ended.Provisioned || !ended.Succeeded() && !engine.RefusedToBegin(ended.Problems)
	case engine.Plan:
		return ended.Problems.HasErrors() && !ended.Working.IsZero() // it has read objects, which an error may quote
	}
	return false
}

// learnGeneratedSecrets masks from now on what the state marks as sensitive, and
// takes it out of the events that the journal has already.
func (t Teller) learnGeneratedSecrets(saved *state.State) {
	if text, err := os.ReadFile(t.Journal.Path(journal.KeptState)); err == nil {
		saved, _ = unsaved.Parse(text) // the backend's is out of date
	}
	if t.Record.LearnFromState(saved) {
		if err := t.Journal.EditEvents(t.Record.MaskProvisionerOutput); err != nil {
			t.Record.Warn("The run's journal may hold a secret", err.Error())
		}
	}
}
