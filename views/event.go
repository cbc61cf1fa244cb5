package views

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Event is one of this package's event structs, by value. Later releases add
// more, so a type switch needs a default.
type Event interface {
	// Header returns what every event has.
	Header() Meta
	wire(*message)
}

// Meta is what every event has.
type Meta struct {
	// Type is the event's "type" in the JSON stream.
	Type string
	// Level is "info", "warn" or "error", or rarely "debug" or "trace".
	Level string
	// Message is the event in words.
	Message string
	Time    time.Time
	// Module is the stream's "@module": who is speaking.
	Module string
	// Root names the root that the event belongs to, in a command over many roots.
	Root string
	// Sequence grows with each event of a run, and is the same for every host that follows it. It may skip numbers. It is not part of Raw.
	Sequence int64
	// Raw is the event's line in the JSON stream, with any fields that tfrun does
	// not know. [Marshal] prefers it, so clear it when you change an event.
	Raw json.RawMessage
}

// Header implements [Event].
func (m Meta) Header() Meta { return m }

// Version opens a run.
type Version struct {
	Meta
	RunID string
	// Engine is "terraform" or "tofu". It is empty when the run failed before
	// an engine was found.
	Engine        string
	EngineVersion string
	// UI is the version of the engine's stream format.
	UI string
}

// Log is a line of text, from the engine or from tfrun. Output of init has the
// Type "init_output".
type Log struct{ Meta }

// Diagnostic is an error or a warning.
type Diagnostic struct {
	Meta
	Diagnostic diags.Diagnostic
}

// StepStarted says that the engine begins "init", "plan" or "apply". It is not
// in the JSON stream.
type StepStarted struct {
	Meta
	Step string
}

// StepFinished says that the engine has ended a step. The step's diagnostics and
// counts follow it. It is not in the JSON stream.
type StepFinished struct {
	Meta
	Step      string
	Elapsed   time.Duration
	Succeeded bool
}

// Retrying says that the run has failed, and will plan again.
type Retrying struct {
	Meta
	// Try is 2 for the first retry.
	Try int
}

// BrokerSkipped says why a step runs without the provider broker.
type BrokerSkipped struct {
	Meta
	Step   string
	Reason string
}

// Resource identifies a resource instance.
type Resource struct {
	Address string `json:"addr"`
	Module  string `json:"module"`
	Type    string `json:"resource_type"`
	Name    string `json:"resource_name"`
}

// PlannedChange announces one change of the plan. [PlanReady] has the values.
type PlannedChange struct {
	Meta
	Resource Resource
	// Action may also be "move", "import" or "remove", the stream's word for forget. Under [plans.Invoke], Resource is an action.
	Action          plans.Action
	Reason          string
	PreviousAddress string
}

// Drift announces that an instance changed outside the engine.
type Drift struct {
	Meta
	Resource Resource
	Action   plans.Action
}

// ChangeSummary counts the changes at the end of a step.
type ChangeSummary struct {
	Meta
	// Operation is "plan", "apply" or "destroy".
	Operation string
	// Summary has no counts for Move and Outputs.
	Summary plans.Summary
}

// PlanReady carries the whole plan, before it is approved or applied. It is not
// in the JSON stream, and does not occur when a remote service makes the plan.
type PlanReady struct {
	Meta
	Plan *plans.Plan
	// Saved says that the plan comes from an earlier run.
	Saved bool
	// LoadDiff backs [PlanReady.Diff]. It is nil when there is no diff.
	LoadDiff func(context.Context) (string, error)
}

// ErrNoDiff means that a plan's diff was not recorded, because no view asked for
// it during the run.
var ErrNoDiff = errors.New("the plan's diff was not recorded")

// Diff returns the engine's own rendering of the plan, masked and without
// colour. It may start the engine, so it is fetched only when asked for, and
// only during Render.
func (p PlanReady) Diff(ctx context.Context) (string, error) {
	if p.LoadDiff == nil {
		return "", ErrNoDiff
	}
	return p.LoadDiff(ctx)
}

// Phase is the kind of work that a [Progress] event is about.
type Phase string

// The phases.
const (
	PhaseRefresh   Phase = "refresh"
	PhaseApply     Phase = "apply"
	PhaseProvision Phase = "provision"
	PhaseEphemeral Phase = "ephemeral_op"
	// PhaseAction is the invoking of one of Terraform's actions, which is then the event's Resource.
	PhaseAction Phase = "action"
)

// Stage is how far the work of a [Progress] event has come.
type Stage string

// The stages.
const (
	StageStart    Stage = "start"
	StageProgress Stage = "progress"
	StageComplete Stage = "complete"
	StageErrored  Stage = "errored"
)

// Progress reports work on one instance. A replacement is a delete and a create.
type Progress struct {
	Meta
	Phase    Phase
	Stage    Stage
	Resource Resource
	Action   plans.Action
	// ID is the object's id, once it has one.
	ID      string
	Elapsed time.Duration
	// Output is a line from a provisioner or an action.
	Output string
}

// IsOperation reports whether the work is an apply's: a change of an object, a deferred read, or an action.
func (p Progress) IsOperation() bool { return p.Phase == PhaseApply || p.Phase == PhaseAction }

// Outputs lists the root outputs: with Actions after a plan, and with Values
// after an apply.
type Outputs struct {
	Meta
	Actions map[string]plans.Action
	// Values lacks the sensitive values. The run's result has them.
	Values plans.Outputs
}

// Finished closes a run.
type Finished struct {
	Meta
	Result Result
	// Report is a JSON object whose members join the result's, for a command such
	// as moves that has findings of its own.
	Report json.RawMessage
}

// Unknown is an event that this release has no type for. Raw has all of it.
type Unknown struct{ Meta }
