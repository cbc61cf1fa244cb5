package main

import (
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
	// Kind is "status", "plan", "progress", "problem", "output" or "end".
	Kind    string `json:"kind"`
	Text    string `json:"text"`
	Address string `json:"address,omitempty"`
}

// feed is the service's view. It keeps a run's messages, so that any number of
// clients can read them from the start, each at its own pace.
type feed struct {
	mu       sync.Mutex
	messages []message
	grown    chan struct{}
}

// Render implements views.View. Events arrive with their secrets masked.
func (f *feed) Render(ctx context.Context, event views.Event) error {
	switch e := event.(type) {
	case views.StepStarted:
		f.add(message{Kind: "status", Text: "running " + e.Step})
	case views.PlanReady:
		f.add(message{Kind: "plan", Text: describe(ctx, e)})
	case views.Progress:
		if e.Phase == views.PhaseApply {
			f.add(message{Kind: "progress", Address: e.Resource.Address, Text: fmt.Sprintf("%s: %s", e.Action, e.Stage)})
		}
	case views.Diagnostic:
		f.add(message{Kind: "problem", Text: fmt.Sprintf("%s: %s", e.Diagnostic.Severity, e.Diagnostic)})
	case views.Finished:
		f.addOutputs(e.Result.Outputs)
		f.add(message{Kind: "end", Text: string(e.Result.Status)})
	}
	return nil
}

// describe gives the engine's diff. A run that another host made may have recorded none.
func describe(ctx context.Context, e views.PlanReady) string {
	if diff, err := e.Diff(ctx); err == nil {
		return strings.TrimSpace(diff)
	}
	var text strings.Builder
	for _, change := range slices.Concat(e.Plan.Changes, e.Plan.Outputs) {
		fmt.Fprintf(&text, "%s %s\n", change.Action, change.Address)
	}
	return text.String()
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
	f.mu.Lock()
	defer f.mu.Unlock()
	f.messages = append(f.messages, m)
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
