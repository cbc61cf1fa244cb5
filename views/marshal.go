package views

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/buildinfo"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

const (
	timeLayout = "2006-01-02T15:04:05.000000Z07:00"
	// streamFormat is the version of what tfrun adds to the engine's stream.
	streamFormat = "1.0"
)

// message is every event on the wire. The engine's names are kept.
type message struct {
	Level     string `json:"@level"`
	Message   string `json:"@message"`
	Module    string `json:"@module"`
	Timestamp string `json:"@timestamp"`
	Type      string `json:"type"`
	Root      string `json:"root,omitempty"`

	Terraform string `json:"terraform,omitempty"`
	Tofu      string `json:"tofu,omitempty"`
	UI        string `json:"ui,omitempty"`
	Tfrun     string `json:"tfrun,omitempty"`
	Format    string `json:"tfrun_format,omitempty"`
	RunID     string `json:"run_id,omitempty"`

	Step       string            `json:"step,omitempty"`
	Reason     string            `json:"reason,omitempty"`
	Diagnostic *diags.Diagnostic `json:"diagnostic,omitempty"`
	Change     *change           `json:"change,omitempty"`
	Changes    *changes          `json:"changes,omitempty"`
	Hook       *hook             `json:"hook,omitempty"`
	Outputs    json.RawMessage   `json:"outputs,omitempty"`
	Plan       *plans.Plan       `json:"plan,omitempty"`
	Digest     *plans.Digest     `json:"digest,omitempty"`
	Saved      bool              `json:"saved,omitempty"`
	Result     json.RawMessage   `json:"result,omitempty"`

	Elapsed   float64 `json:"elapsed_seconds,omitempty"`
	Succeeded bool    `json:"succeeded,omitempty"`
	Try       int     `json:"try,omitempty"`

	Operation   string      `json:"operation,omitempty"`
	Provisional bool        `json:"provisional,omitempty"`
	RootResult  *RootResult `json:"root_result,omitempty"`
	testMessage
}

type change struct {
	Resource Resource     `json:"resource"`
	Previous Resource     `json:"previous_resource,omitzero"`
	Action   plans.Action `json:"action"`
	Reason   string       `json:"reason,omitempty"`
}

type changes struct {
	plans.Summary
	Operation string `json:"operation"`
}

type hook struct {
	Resource Resource     `json:"resource"`
	Action   plans.Action `json:"action,omitempty"`
	ID       string       `json:"id_value,omitempty"`
	Elapsed  float64      `json:"elapsed_seconds,omitempty"`
	Output   string       `json:"output,omitempty"`
}

type plannedOutput struct {
	Action plans.Action `json:"action"`
}

// Marshal gives an event as one line of JSON, without a newline: its Raw if it
// has one. Fields of [Meta] that are empty get fitting values.
func Marshal(event Event) []byte {
	meta := event.Header()
	if meta.Raw != nil {
		return meta.Raw
	}
	if meta.Time.IsZero() {
		meta.Time = time.Now()
	}
	m := message{Level: "info", Module: "tfrun.ui", Timestamp: meta.Time.Format(timeLayout), Type: cmp.Or(meta.Type, "log"), Root: meta.Root}
	event.wire(&m)
	m.Level = cmp.Or(meta.Level, m.Level)
	m.Message = cmp.Or(meta.Message, m.Message)
	m.Module = cmp.Or(meta.Module, m.Module)
	if e, ok := event.(Progress); ok && e.Phase == PhaseAction {
		return jsontree.Marshal(struct {
			message
			Hook actionHook `json:"hook"`
		}{m, actionHook{Action: actionAddress(e.Resource), Message: e.Output}})
	}
	return jsontree.Marshal(m)
}

func (Log) wire(*message)     {}
func (Unknown) wire(*message) {}

func (e Version) wire(m *message) {
	m.Type = "version"
	m.RunID = e.RunID
	m.Tfrun = buildinfo.Version()
	m.Format = streamFormat
	m.UI = cmp.Or(e.UI, "1.0")
	switch e.Engine {
	case "terraform":
		m.Module = "terraform.ui"
		m.Message = "Terraform " + e.EngineVersion
		m.Terraform = e.EngineVersion
	case "tofu":
		m.Module = "tofu.ui"
		m.Message = "OpenTofu " + e.EngineVersion
		m.Tofu = e.EngineVersion
	default:
		m.Message = "tfrun " + m.Tfrun
	}
}

func (e Diagnostic) wire(m *message) {
	m.Type = "diagnostic"
	m.Diagnostic = &e.Diagnostic
	m.Level = "error"
	m.Message = "Error: " + e.Diagnostic.Summary
	if e.Diagnostic.Severity == diags.SeverityWarning {
		m.Level = "warn"
		m.Message = "Warning: " + e.Diagnostic.Summary
	}
}

func (e StepStarted) wire(m *message) {
	m.Type = "step_started"
	m.Step = e.Step
	m.Message = "Starting " + e.Step
}

func (e StepFinished) wire(m *message) {
	m.Type = "step_finished"
	m.Step = e.Step
	m.Elapsed = toSeconds(e.Elapsed)
	m.Succeeded = e.Succeeded
	m.Message = "Finished " + e.Step
	if !e.Succeeded {
		m.Message = "The " + e.Step + " step did not succeed"
	}
}

func (e Retrying) wire(m *message) {
	m.Type = "retrying"
	m.Try = e.Try
	m.Message = "Trying again"
}

func (e BrokerSkipped) wire(m *message) {
	m.Type = "broker_skipped"
	m.Step = e.Step
	m.Reason = e.Reason
	m.Message = "Running " + e.Step + " without the provider broker: " + e.Reason
}

func (e PlannedChange) wire(m *message) {
	m.Type = "planned_change"
	m.Message = e.Resource.Address + ": Plan to " + string(e.Action)
	m.Change = &change{e.Resource, Resource{Address: e.PreviousAddress}, e.Action, e.Reason}
}

func (e Drift) wire(m *message) {
	m.Type = "resource_drift"
	m.Message = e.Resource.Address + ": Drift detected"
	m.Change = &change{Resource: e.Resource, Action: e.Action}
}

func (e ChangeSummary) wire(m *message) {
	m.Type = "change_summary"
	m.Message = countText(e.Operation, e.Summary)
	m.Changes = &changes{e.Summary, e.Operation}
}

func (e PlanReady) wire(m *message) {
	m.Type = "plan_ready"
	m.Message = "The plan is ready"
	m.Plan = e.Plan
	m.Saved = e.Saved
}

func (e Progress) wire(m *message) {
	m.Type = string(e.Phase) + "_" + string(e.Stage)
	m.Message = e.Resource.Address + ": " + m.Type
	m.Hook = &hook{e.Resource, e.Action, e.ID, e.Elapsed.Seconds(), e.Output}
}

func (e Outputs) wire(m *message) {
	all := map[string]any{}
	for name, action := range e.Actions {
		all[name] = plannedOutput{action}
	}
	for name, output := range e.Values {
		all[name] = output
	}
	m.Type = "outputs"
	m.Message = "Outputs: " + string(jsontree.Marshal(len(all)))
	m.Outputs = jsontree.Marshal(all)
}

func (e Finished) wire(m *message) {
	m.Type = "result"
	m.Message = strings.TrimSpace(e.Result.Operation + " " + string(e.Result.Status))
	m.Result = jsontree.Marshal(e.Result)
	if report := jsontree.Marshal(e.Report); len(report) > len("{}") && report[0] == '{' {
		// Join the two objects: {a} and {b} become {a,b}.
		m.Result = slices.Concat(m.Result[:len(m.Result)-1], []byte(","), report[1:])
	}
}
