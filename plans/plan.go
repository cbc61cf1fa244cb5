package plans

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/state"
)

// Plan is what a saved plan will do. Its JSON form is masked.
type Plan struct {
	// Header is zero but for Encrypted and Errored when the plan is encrypted.
	Header Header `json:"header"`
	// Changes lists the instances that are created, read, updated, replaced,
	// deleted, forgotten, moved or imported.
	Changes []Change `json:"changes"`
	// Drift lists what changed outside the engine since the last apply.
	Drift []Change `json:"drift"`
	// Unchecked counts the instances that -minimal-refresh did not check for drift.
	Unchecked int `json:"unchecked,omitempty"`
	// Outputs lists the root outputs that change, by name.
	Outputs []Change `json:"outputs"`
	// Actions lists the actions that Terraform will invoke, and Invocations their addresses.
	Actions     []Invocation `json:"actions,omitempty"`
	Invocations []string     `json:"invocations,omitempty"`
	// Noise holds the rules that the run was given. [Plan.Classify] always applies them.
	Noise Noise `json:"noise,omitzero"`

	// StateVersion stands for the version of the state that the plan was made on. It is empty if the file does not tell.
	StateVersion string `json:"-"`
	// OutputTypes holds the types of the outputs' planned values, in the engine's JSON form, as far as the file tells.
	OutputTypes map[string]json.RawMessage `json:"-"`

	document *string
	// load, if set, gives the document.
	load func() []byte
}

// Parse reads the output of `show -json PLAN`. Of Header it sets only Errored.
func Parse(document []byte) (*Plan, error) {
	in, err := planjson.Decode(document)
	if err != nil {
		return nil, err
	}
	if in.PlannedValues == nil {
		return nil, errors.New("the JSON is not a plan: it has no planned_values")
	}
	if major, _, _ := strings.Cut(in.FormatVersion, "."); major != "0" && major != "1" {
		return nil, fmt.Errorf("the plan's JSON has format %q, and this tfrun reads 1.x", in.FormatVersion)
	}
	p := &Plan{Changes: changesOf(in.ResourceChanges), Drift: changesOf(in.ResourceDrift), Outputs: []Change{}}
	p.Header.Errored = in.Errored
	markExpectedDrift(p.Drift, in, nil)
	for _, name := range slices.Sorted(maps.Keys(in.OutputChanges)) {
		if c := newChange(name, in.OutputChanges[name]); c.doesSomething() {
			p.Outputs = append(p.Outputs, c)
		}
	}
	for _, invocation := range in.ActionInvocations {
		p.Actions = append(p.Actions, Invocation{Address: invocation.Address, Trigger: invocation.Lifecycle.Trigger})
		p.Invocations = append(p.Invocations, invocation.Address)
	}
	p.document = new(string(document))
	return p, nil
}

// ExpectDriftFrom judges the drift again, now that other roots' objects may account for it too, as a
// rule in one root does for a security group of another. It does nothing for a plan that came from an event.
func (p *Plan) ExpectDriftFrom(others []*state.State) {
	if in, err := planjson.Decode(p.ShortDocument()); err == nil {
		markExpectedDrift(p.Drift, in, others)
	}
}

func changesOf(resources []planjson.Resource) []Change {
	changes := make([]Change, 0, len(resources))
	for _, r := range resources {
		c := newChange(r.Address, r.Change)
		c.Type = r.Type
		c.Provider = r.ProviderName
		c.Deposed = r.Deposed
		c.Reason = r.ActionReason
		if r.PreviousAddress != r.Address {
			c.PreviousAddress = r.PreviousAddress
		}
		// OpenTofu lists the ephemeral resources that it opens, which leave nothing behind.
		if c.doesSomething() && r.Mode != "ephemeral" {
			changes = append(changes, c)
		}
	}
	return slices.Clip(changes)
}

func newChange(address string, d planjson.Change) Change {
	c := Change{
		Address:             address,
		Action:              Action(d.Action()),
		CreateBeforeDestroy: slices.Equal(d.Actions, []string{"create", "delete"}),
		Before:              newValue(d.Before, d.BeforeSensitive, nil),
		After:               newValue(d.After, d.AfterSensitive, d.AfterUnknown),
	}
	if d.Importing != nil {
		c.Importing = true
		c.ImportID = d.Importing.ID
	}
	for _, path := range d.ReplacePaths {
		steps := make([]string, len(path))
		for i, step := range path {
			steps[i] = fmt.Sprint(step)
		}
		c.ReplacePaths = append(c.ReplacePaths, steps)
	}
	return c
}

// Summary counts the plan's changes.
func (p *Plan) Summary() Summary {
	s := Summary{Outputs: len(p.Outputs), Invoke: len(p.Invocations)}
	count := func(n *int, counts bool) {
		if counts {
			*n++
		}
	}
	for _, c := range p.Changes {
		count(&s.Add, c.Action == Create || c.Action == Replace || c.Action == CreateAndForget)
		count(&s.Change, c.Action == Update)
		count(&s.Remove, c.Action == Delete || c.Action == Replace)
		count(&s.Forget, c.Action == Forget || c.Action == CreateAndForget)
		count(&s.Import, c.Importing)
		count(&s.Move, c.PreviousAddress != "")
	}
	return s
}

// HasChanges reports whether applying the plan does anything. A change of
// outputs alone counts, and so does drift in a refresh-only plan.
func (p *Plan) HasChanges() bool {
	return len(p.Changes)+len(p.Outputs)+len(p.Invocations) > 0 || p.Header.Mode == RefreshOnly && len(p.Drift) > 0
}

// Imports returns the changes that import an object.
func (p *Plan) Imports() []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return !c.Importing })
}

// Moves returns the changes that give an instance a new address.
func (p *Plan) Moves() []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.PreviousAddress == "" })
}

// StateAddresses lists the managed instances in the state that the plan starts from, changed or not.
// It reports false for a plan that came from a journal or an event stream, which does not have them.
func (p *Plan) StateAddresses() (addresses []string, known bool) {
	in, err := planjson.Decode(p.Document())
	if err != nil {
		return nil, false
	}
	return slices.Sorted(maps.Keys(in.Objects())), true
}

// Document returns the engine's own `show -json` output, secrets included. It
// is nil for a plan that came from a journal or an event stream.
func (p *Plan) Document() []byte {
	if p.load != nil {
		return p.load()
	}
	return p.ShortDocument()
}

// ShortDocument is Document without, on a large state, most of the objects that stay as they are.
func (p *Plan) ShortDocument() []byte {
	if p.document == nil {
		return nil
	}
	return []byte(*p.document)
}

// KeepDocument makes load the source of Document, for a plan that was parsed from a short one.
func (p *Plan) KeepDocument(load func() []byte) { p.load = load }

// TerraformJSON returns Document as terraform-json's types, secrets included,
// with numbers as json.Number.
func (p *Plan) TerraformJSON() (*tfjson.Plan, error) {
	document := p.Document()
	if document == nil {
		return nil, errWithheld
	}
	plan := &tfjson.Plan{}
	plan.UseJSONNumber(true)
	return plan, jsontree.Decode(document, plan)
}
