// Package planjson decodes the output of `show -json PLAN`.
//
// Values stay as JSON text. terraform-json would decode each of them three times over, in the
// prior state, the planned values and the changes, and rounds the numbers of the configuration.
package planjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/state"
)

// Document is the part of a plan that tfrun reads.
type Document struct {
	FormatVersion string `json:"format_version"`
	// PlannedValues is nil when the JSON is not a plan.
	PlannedValues     *struct{} `json:"planned_values"`
	Variables         map[string]struct{ Value json.RawMessage }
	ResourceChanges   []Resource `json:"resource_changes"`
	Errored           bool
	ResourceDrift     []Resource        `json:"resource_drift"`
	OutputChanges     map[string]Change `json:"output_changes"`
	ActionInvocations []Invocation      `json:"action_invocations"`
	Configuration     struct {
		Root Module `json:"root_module"`
	}

	// text is kept for [Document.Objects], which few plans need.
	text []byte
}

// Invocation is a planned run of an action.
type Invocation struct {
	Address   string
	Lifecycle struct {
		Trigger string `json:"triggering_resource_address"`
	} `json:"lifecycle_action_trigger"`
}

// Resource is the change of one object.
type Resource struct {
	Address, Mode, Type, Deposed string
	PreviousAddress              string `json:"previous_address"`
	ProviderName                 string `json:"provider_name"`
	ActionReason                 string `json:"action_reason"`
	Change                       Change
}

// Change holds the two sides of a change, and their marks.
type Change struct {
	Actions         []string
	Before, After   json.RawMessage
	AfterUnknown    json.RawMessage `json:"after_unknown"`
	BeforeSensitive json.RawMessage `json:"before_sensitive"`
	AfterSensitive  json.RawMessage `json:"after_sensitive"`
	ReplacePaths    [][]any         `json:"replace_paths"`
	Importing       *struct{ ID string }
}

// Action names the steps of the change in one word, as the engine's event stream does.
func (c Change) Action() string {
	steps := strings.Join(c.Actions, ",")
	switch steps {
	case "no-op":
		return "noop"
	case "delete,create", "create,delete":
		return "replace"
	case "create,forget", "forget,create":
		return "create_and_forget"
	}
	return steps
}

// Module is the configuration of one module.
type Module struct {
	Resources []struct {
		Address     string
		Expressions Arguments
	}
	Calls map[string]struct{ Module Module } `json:"module_calls"`
}

// Arguments holds the expressions and nested blocks of a resource block, by name. Dynamic blocks are not among them.
type Arguments map[string]json.RawMessage

// Decode reads a plan.
func Decode(text []byte) (*Document, error) {
	d := Document{text: text}
	if err := json.Unmarshal(withoutCopies(text), &d); err != nil {
		return nil, fmt.Errorf("reading the plan's JSON: %w", err)
	}
	return &d, nil
}

// partOfText is a json.RawMessage that is no copy. It suits only json.Unmarshal, of a text that stays as it is.
type partOfText []byte

func (p *partOfText) UnmarshalJSON(part []byte) error {
	*p = part
	return nil
}

type stateModule struct {
	Resources []struct {
		Address, Mode, Type string
		DeposedKey          string `json:"deposed_key"`
		Values              partOfText
	}
	Children []stateModule `json:"child_modules"`
}

// Objects returns the attributes of each current managed object after the refresh, by its address.
func (d *Document) Objects() map[string]json.RawMessage {
	return prior(d.text, func(mode, _ string) bool { return mode == string(state.Managed) })
}

// RemoteStates returns the attributes of each terraform_remote_state that the plan has read, by its address.
func RemoteStates(plan []byte) map[string]json.RawMessage {
	const kind = "terraform_remote_state"
	if !bytes.Contains(plan, []byte(kind)) {
		return nil
	}
	return prior(plan, func(_, resourceType string) bool { return resourceType == kind })
}

// OutputTypes returns the type of each output whose planned value is wholly known.
func (d *Document) OutputTypes() map[string]json.RawMessage {
	var plan struct {
		Planned struct {
			Outputs map[string]struct{ Type json.RawMessage }
		} `json:"planned_values"`
	}
	_ = json.Unmarshal(d.text, &plan) // Decode has read it
	types := map[string]json.RawMessage{}
	for name, output := range plan.Planned.Outputs {
		types[name] = output.Type
	}
	return types
}

func prior(text []byte, wanted func(mode, resourceType string) bool) map[string]json.RawMessage {
	var plan struct {
		Prior struct {
			Values struct {
				Root stateModule `json:"root_module"`
			}
		} `json:"prior_state"`
	}
	_ = json.Unmarshal(text, &plan) // What it cannot read is left out, and its drift then counts.
	objects := map[string]json.RawMessage{}
	for queue := []stateModule{plan.Prior.Values.Root}; len(queue) > 0; queue = append(queue[1:], queue[0].Children...) {
		for _, r := range queue[0].Resources {
			if wanted(r.Mode, r.Type) && r.DeposedKey == "" {
				objects[r.Address] = json.RawMessage(r.Values)
			}
		}
	}
	return objects
}

// Blocks returns the arguments of every resource block, by its address without instance keys.
func (m Module) Blocks() map[string]Arguments {
	blocks := map[string]Arguments{}
	for _, r := range m.Resources {
		blocks[r.Address] = r.Expressions
	}
	for name, call := range m.Calls {
		for address, arguments := range call.Module.Blocks() {
			blocks["module."+name+"."+address] = arguments
		}
	}
	return blocks
}

// BlockOf names the resource block that declares an instance.
func BlockOf(addr state.Address) string {
	steps := addr.Module.Steps()
	for i := range steps {
		steps[i].Key = state.Key{}
	}
	addr.Module = state.NewModulePath(steps...)
	return addr.Resource().String()
}
