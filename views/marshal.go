package views

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/buildinfo"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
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
	Saved      bool              `json:"saved,omitempty"`
	Result     json.RawMessage   `json:"result,omitempty"`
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
	m := message{Level: "info", Module: "tfrun.ui", Timestamp: meta.Time.Format(timeLayout), Type: cmp.Or(meta.Type, "log")}
	event.wire(&m)
	m.Level, m.Message, m.Module = cmp.Or(meta.Level, m.Level), cmp.Or(meta.Message, m.Message), cmp.Or(meta.Module, m.Module)
	return jsontree.Marshal(m)
}

func (Log) wire(*message)     {}
func (Unknown) wire(*message) {}

func (e Version) wire(m *message) {
	m.Type, m.RunID, m.Tfrun, m.Format, m.UI = "version", e.RunID, buildinfo.Version(), streamFormat, cmp.Or(e.UI, "1.0")
	switch e.Engine {
	case "terraform":
		m.Module, m.Message, m.Terraform = "terraform.ui", "Terraform "+e.EngineVersion, e.EngineVersion
	case "tofu":
		m.Module, m.Message, m.Tofu = "tofu.ui", "OpenTofu "+e.EngineVersion, e.EngineVersion
	default:
		m.Message = "tfrun " + m.Tfrun
	}
}

func (e Diagnostic) wire(m *message) {
	m.Type, m.Diagnostic, m.Level, m.Message = "diagnostic", &e.Diagnostic, "error", "Error: "+e.Diagnostic.Summary
	if e.Diagnostic.Severity == diags.SeverityWarning {
		m.Level, m.Message = "warn", "Warning: "+e.Diagnostic.Summary
	}
}

func (e StepStarted) wire(m *message) {
	m.Type, m.Step, m.Message = "step_started", e.Step, "Starting "+e.Step
}

func (e BrokerSkipped) wire(m *message) {
	m.Type, m.Step, m.Reason = "broker_skipped", e.Step, e.Reason
	m.Message = "Running " + e.Step + " without the provider broker: " + e.Reason
}

func (e PlannedChange) wire(m *message) {
	m.Type, m.Message = "planned_change", e.Resource.Address+": Plan to "+string(e.Action)
	m.Change = &change{e.Resource, Resource{Address: e.PreviousAddress}, e.Action, e.Reason}
}

func (e Drift) wire(m *message) {
	m.Type, m.Message = "resource_drift", e.Resource.Address+": Drift detected"
	m.Change = &change{Resource: e.Resource, Action: e.Action}
}

func (e ChangeSummary) wire(m *message) {
	m.Type, m.Message, m.Changes = "change_summary", countText(e.Operation, e.Summary), &changes{e.Summary, e.Operation}
}

func (e PlanReady) wire(m *message) {
	m.Type, m.Message, m.Plan, m.Saved = "plan_ready", "The plan is ready", e.Plan, e.Saved
}

func (e Progress) wire(m *message) {
	m.Type = string(e.Phase) + "_" + string(e.Stage)
	m.Message, m.Hook = e.Resource.Address+": "+m.Type, &hook{e.Resource, e.Action, e.ID, e.Elapsed.Seconds(), e.Output}
}

func (e Outputs) wire(m *message) {
	all := map[string]any{}
	for name, action := range e.Actions {
		all[name] = plannedOutput{action}
	}
	for name, output := range e.Values {
		all[name] = output
	}
	m.Type, m.Message, m.Outputs = "outputs", "Outputs: "+string(jsontree.Marshal(len(all))), jsontree.Marshal(all)
}

func (e Finished) wire(m *message) {
	m.Type, m.Message, m.Result = "result", strings.TrimSpace(e.Result.Operation+" "+string(e.Result.Status)), jsontree.Marshal(e.Result)
	if report := jsontree.Marshal(e.Report); len(report) > len("{}") && report[0] == '{' {
		m.Result = append(append(m.Result[:len(m.Result)-1], ','), report[1:]...)
	}
}
