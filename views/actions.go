package views

import (
	"cmp"
	"encoding/json"

	"github.com/tfrun-sdk/tfrun/plans"
)

// actionAddress is an action on the wire.
type actionAddress struct {
	Address string `json:"addr"`
	Module  string `json:"module"`
	Type    string `json:"action_type"`
	Name    string `json:"action_name"`
}

// actionMessage has the members of the messages about Terraform's actions. Their hook is not that of the others.
type actionMessage struct {
	Invocation struct {
		Action actionAddress `json:"action_addr"`
	} `json:"invocation"`
	Hook actionHook `json:"hook"`
}

type actionHook struct {
	Action  actionAddress `json:"action"`
	Message string        `json:"message,omitempty"`
	Error   string        `json:"error,omitempty"`
}

var actionStages = map[string]Stage{"action_start": StageStart, "action_progress": StageProgress, "action_complete": StageComplete, "action_errored": StageErrored}

// actionEvent returns nil for a message of any other kind.
func actionEvent(meta Meta) Event {
	stage, isProgress := actionStages[meta.Type]
	var m actionMessage
	if !isProgress && meta.Type != "planned_action_invocation" || json.Unmarshal(meta.Raw, &m) != nil {
		return nil
	}
	if !isProgress {
		return PlannedChange{Meta: meta, Resource: Resource(m.Invocation.Action), Action: plans.Invoke}
	}
	return Progress{Meta: meta, Phase: PhaseAction, Stage: stage, Resource: Resource(m.Hook.Action), Action: plans.Invoke, Output: cmp.Or(m.Hook.Message, m.Hook.Error)}
}
