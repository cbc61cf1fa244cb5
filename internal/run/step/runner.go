package step

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Runner starts the engine. A try that failed before it changed anything, for a reason
// that tfrun can cure, is made again and never shown.
type Runner interface {
	// Step runs the engine to its end, and records its progress. The error is nil if the engine ran, however that went.
	Step(ctx context.Context, folder Folder, request Request) (*Ended, error)
	// Call makes a short call. The error is nil if the engine ran, however that went.
	Call(ctx context.Context, folder Folder, command engine.Command) (engine.Output, error)
	// Aside returns a runner for the calls of another goroutine, which tells the view nothing.
	Aside() Runner
}

// Succeed makes a short call that must succeed.
func Succeed(ctx context.Context, steps Runner, folder Folder, command engine.Command) (engine.Output, error) {
	out, err := steps.Call(ctx, folder, command)
	if err != nil {
		return out, err
	}
	return out, out.Err(folder.Place())
}

// Request is one step.
type Request struct {
	Command engine.Command
	Goal    Goal
	// Init holds the options of an init, so that the broker can install its providers.
	Init *arguments.Init

	// Quiet keeps the engine's lines from the view.
	Quiet bool

	// Minimal says that a plan leaves objects unread. It is then trusted only once this host has checked it.
	Minimal   bool
	Intercept provider.Intercept

	// PlanShown says that an apply's changes have been shown, and NoChanges that it has none.
	PlanShown, NoChanges bool
	// Announce, if set, announces an apply's plan while its engine starts.
	Announce func(context.Context)
	// Stdin and Ask are set for a step that asks questions. Ask writes each answer.
	Stdin *os.File
	Ask   func(engine.Question, *engine.RemoteRun)

	handOver bool
}

// Ended is a step whose engine has ended, or has been left running.
type Ended struct {
	*engine.Outcome
	Checkpoint Checkpoint
	// Folder is where it ran. Its location is the state that the step wrote.
	Folder Folder
	// Brokered lists the providers that the broker served.
	Brokered []string
	// Light says that the engine can read the step's plan without starting a provider, whose memory a running apply might need.
	Light bool
	// Adopted says that the host that started the step has died.
	Adopted bool
}

// PriorInstances lists the managed objects in the state that a plan starts from, with what brief makes of their attributes.
func (e *Ended) PriorInstances(brief func(attributes json.RawMessage) json.RawMessage) ([]*state.Instance, error) {
	file, err := e.Plan.Read()
	if err != nil {
		return nil, err
	}
	text, err := file.BriefPriorState(brief)
	if err != nil {
		return nil, err
	}
	prior, err := unsaved.Parse(text)
	return slices.DeleteFunc(prior.Instances(), func(i *state.Instance) bool { return i.Address.Mode != state.Managed }), err
}

// AddressOf spells the address of an event as package state does.
func AddressOf(resource views.Resource) string {
	address, err := state.ParseAddress(resource.Address)
	if err != nil {
		return resource.Address
	}
	return address.String()
}

// ReadOf returns the address whose refresh the line tells of.
func ReadOf(line engine.Line) (address string, isRead bool) {
	progress, isProgress := line.Event.(views.Progress)
	if !isProgress || progress.Phase != views.PhaseRefresh {
		return "", false
	}
	return AddressOf(progress.Resource), true
}
