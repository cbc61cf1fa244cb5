package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// message is the service's own wire format. Its text comes from configurations
// and providers, so a client must never treat it as markup.
type message struct {
	// Kind is "status", "summary", "digest", "plan", "progress", "totals", "problem", "output" or "end".
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Tone is "error" or "warning" for what needs attention.
	Tone string `json:"tone,omitempty"`
	// A progress message replaces the earlier one with the same Row, which counts from 1.
	Row     int    `json:"row,omitempty"`
	Address string `json:"address,omitempty"`
}

// feed is the service's view. It keeps a run's messages, so that any number of
// clients can read them from the start, each at its own pace.
type feed struct {
	tracker views.Tracker
	// shown holds the operations as they were last sent.
	shown []views.TrackedOperation

	mu       sync.Mutex
	messages []message
	grown    chan struct{}
	status   string
}

// Render implements views.View. Events arrive with their secrets masked.
func (f *feed) Render(ctx context.Context, event views.Event) error {
	if err := f.tracker.Render(ctx, event); err != nil {
		return err
	}
	switch e := event.(type) {
	case views.StepStarted:
		f.add(message{Kind: "status", Text: "running " + e.Step})
	case views.PlanReady:
		f.addPlan(ctx, e)
		f.addProgress()
	case views.Progress:
		if e.Phase == views.PhaseApply {
			f.addProgress()
		}
	case views.Diagnostic:
		f.add(message{Kind: "problem", Tone: string(e.Diagnostic.Severity), Text: fmt.Sprintf("%s: %s", e.Diagnostic.Severity, e.Diagnostic)})
	case views.Finished:
		f.addProgress()
		f.addOutputs(e.Result.Outputs)
		f.add(message{Kind: "end", Tone: statusTones[e.Result.Status], Text: string(e.Result.Status)})
	}
	return nil
}

var stateWords = map[views.OperationState]string{
	views.OperationWaiting:      "waiting",
	views.OperationRunning:      "started",
	views.OperationDone:         "complete",
	views.OperationFailed:       "failed",
	views.OperationNeverStarted: "never started",
	views.OperationUnknown:      "outcome unknown",
}

var (
	stateTones  = map[views.OperationState]string{views.OperationFailed: "error", views.OperationUnknown: "error", views.OperationNeverStarted: "warning"}
	statusTones = map[views.Status]string{views.Failed: "error", views.Cancelled: "warning"}
)

// addProgress sends the operations whose state has changed, and the totals.
func (f *feed) addProgress() {
	operations := f.tracker.Operations()
	for i, o := range operations {
		if i >= len(f.shown) || f.shown[i].State != o.State {
			f.add(message{Kind: "progress", Tone: stateTones[o.State], Row: i + 1, Address: o.Address, Text: fmt.Sprintf("%s: %s", o.Action, stateWords[o.State])})
		}
	}
	f.shown = operations
	if len(operations) > 0 {
		f.add(message{Kind: "totals", Text: f.tracker.Totals().String()})
	}
}

// doing says in a few words how far the run is.
func (f *feed) doing() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if totals := f.tracker.Totals(); totals.All > 0 {
		return f.status + ": " + totals.String()
	}
	return f.status
}

// addPlan sends the counts and the destroys, the digest, and the engine's diff.
func (f *feed) addPlan(ctx context.Context, e views.PlanReady) {
	counts := views.RootResult{Result: &views.Result{Planned: e.Plan.Summary()}}.Changes()
	f.add(message{Kind: "summary", Text: cmp.Or(counts, "no changes")})
	var destroyed []string
	for _, change := range e.Plan.Changes {
		if change.Action == plans.Delete || change.Action == plans.Replace {
			destroyed = append(destroyed, change.Address)
		}
	}
	if most := 8; len(destroyed) > most {
		destroyed = append(destroyed[:most], fmt.Sprintf("and %d more", len(destroyed)-most))
	}
	if destroyed != nil {
		f.add(message{Kind: "summary", Tone: "error", Text: "Destroys " + strings.Join(destroyed, ", ")})
	}
	if e.Plan.HasChanges() {
		f.add(message{Kind: "digest", Text: views.DigestText(e.Plan.Digest(), false)})
	}
	diff, err := e.Diff(ctx)
	if err != nil { // a run that another host made may have recorded none
		diff = views.DigestText(e.Plan.Digest(), true)
	}
	f.add(message{Kind: "plan", Text: strings.TrimSpace(diff)})
}

func (f *feed) addOutputs(outputs plans.Outputs) {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		var text string
		if value := outputs[name].Value; value.IsNull() || value.Decode(&text) != nil {
			text = value.String() // JSON, with its sensitive parts masked
		}
		f.add(message{Kind: "output", Text: name + " = " + text})
	}
}

func (f *feed) add(m message) {
	// A browser, like a terminal, obeys the characters that reverse the direction of text.
	m.Text = views.SafeText(m.Text)
	m.Address = views.SafeLine(m.Address)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.messages = append(f.messages, m)
	if m.Kind == "status" {
		f.status = m.Text
	}
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

// after returns the messages past the first n, and a channel that is closed when there are more.
func (f *feed) after(n int) ([]message, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	return f.messages[n:], f.grown
}
