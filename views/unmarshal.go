package views

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tfrun-sdk/tfrun/plans"
)

// Unmarshal reads one line of the engine's stream or of tfrun's. It cannot fail:
// a line that is no message becomes a [Log], and a message that has a new type
// or an unexpected shape becomes [Unknown].
func Unmarshal(line []byte) Event {
	line = bytes.TrimRight(line, "\r\n")
	if !utf8.Valid(line) {
		line = bytes.ToValidUTF8(line, []byte("\ufffd"))
	}
	var m message
	err := json.Unmarshal(line, &m)
	if m.Type == "" || m.Level == "" {
		return Log{Meta{Type: "log", Level: "info", Message: string(line), Time: time.Now()}}
	}
	meta := Meta{Type: m.Type, Level: m.Level, Message: m.Message, Module: m.Module, Root: m.Root, Raw: bytes.Clone(line)}
	meta.Time, _ = time.Parse(time.RFC3339Nano, m.Timestamp)
	if event := actionEvent(meta); event != nil {
		return event
	}
	if err == nil {
		if event := m.event(meta); event != nil {
			return event
		}
	}
	return Unknown{meta}
}

// event returns nil for a message that has no struct.
func (m *message) event(meta Meta) Event {
	switch {
	case m.Type == "version" && m.Tofu != "":
		return Version{meta, m.RunID, "tofu", m.Tofu, m.UI}
	case m.Type == "version" && m.Terraform != "":
		return Version{meta, m.RunID, "terraform", m.Terraform, m.UI}
	case m.Type == "version":
		return Version{Meta: meta, RunID: m.RunID, UI: m.UI}
	case m.Type == "log" || m.Type == "init_output" || m.Type == "state_lock_acquire":
		return Log{meta}
	case m.Type == "diagnostic" && m.Diagnostic != nil:
		return Diagnostic{meta, *m.Diagnostic}
	case m.Type == "step_started":
		return StepStarted{meta, m.Step}
	case m.Type == "step_finished":
		return StepFinished{meta, m.Step, fromSeconds(m.Elapsed), m.Succeeded}
	case m.Type == "retrying":
		return Retrying{meta, m.Try}
	case m.Type == "broker_skipped":
		return BrokerSkipped{meta, m.Step, m.Reason}
	case m.Type == "planned_change" && m.Change != nil:
		return PlannedChange{meta, m.Change.Resource, m.Change.Action, m.Change.Reason, m.Change.Previous.Address}
	case m.Type == "resource_drift" && m.Change != nil:
		return Drift{meta, m.Change.Resource, m.Change.Action}
	case m.Type == "change_summary" && m.Changes != nil:
		return ChangeSummary{meta, m.Changes.Operation, m.Changes.Summary}
	case m.Type == "plan_ready" && m.Plan != nil:
		return PlanReady{Meta: meta, Plan: m.Plan, Saved: m.Saved}
	case m.Type == "plan_digest" && m.Digest != nil:
		return PlanDigest{meta, *m.Digest}
	case m.Type == "root_started":
		return RootStarted{meta, m.Operation, m.Provisional}
	case m.Type == "root_finished" && m.RootResult != nil:
		return RootFinished{meta, *m.RootResult}
	case m.Type == "outputs":
		return m.outputs(meta)
	case m.Type == "result":
		e := Finished{Meta: meta}
		if json.Unmarshal(m.Result, &e.Result) == nil && e.Result.Status != "" {
			return e
		}
	case m.Hook != nil:
		return m.progress(meta)
	}
	return m.testEvent(meta)
}

func (m *message) outputs(meta Meta) Event {
	var planned map[string]plannedOutput
	if json.Unmarshal(m.Outputs, &planned) != nil {
		return nil
	}
	e := Outputs{Meta: meta}
	for name, output := range planned {
		if output.Action != "" {
			if e.Actions == nil {
				e.Actions = map[string]plans.Action{}
			}
			e.Actions[name] = output.Action
		}
	}
	if e.Actions == nil && json.Unmarshal(m.Outputs, &e.Values) != nil {
		return nil
	}
	return e
}

// progressType matches a phase and a stage.
var progressType = regexp.MustCompile(`^(apply|refresh|provision|ephemeral_op)_(start|progress|complete|errored)$`)

func (m *message) progress(meta Meta) Event {
	// OpenTofu has its own words for the ephemeral events.
	name := strings.Replace(m.Type, "ephemeral_action_", "ephemeral_op_", 1)
	if name == "ephemeral_op_started" {
		name = "ephemeral_op_start"
	}
	parts := progressType.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	h := m.Hook
	elapsed := time.Duration(h.Elapsed * float64(time.Second))
	return Progress{meta, Phase(parts[1]), Stage(parts[2]), h.Resource, h.Action, h.ID, elapsed, h.Output}
}
