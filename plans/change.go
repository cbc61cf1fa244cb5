package plans

import (
	"encoding/json"
)

// Action is what a plan does to one object.
type Action string

// The actions, spelled as in the engine's event stream. An action that a later
// engine adds arrives under its own name.
const (
	NoOp    Action = "noop"
	Create  Action = "create"
	Read    Action = "read"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	// Import brings an object into the state. It occurs among a result's operations; in a plan, see [Change.Importing].
	Import Action = "import"
	// Forget drops an object from the state and leaves it in existence.
	Forget Action = "forget"
	// Invoke runs one of Terraform's actions. It occurs among a result's operations; in a plan, see [Plan.Actions].
	Invoke Action = "invoke"
	// CreateAndForget makes a new object and forgets the one that it replaces.
	CreateAndForget Action = "create_and_forget"
)

// Change is what a plan does to a resource instance or an output, or what
// happened to an instance outside the engine.
type Change struct {
	// Address names the instance, or is the output's name.
	Address string `json:"address"`
	// PreviousAddress is set when the instance moves.
	PreviousAddress string `json:"previous_address,omitempty"`
	// Type is the resource type, and Provider its provider's full address.
	Type     string `json:"type,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Deposed is the key of the deposed object concerned, if it is not the current one.
	Deposed string `json:"deposed,omitempty"`
	Action  Action `json:"action"`
	// Reason is the engine's code for why, such as "replace_because_tainted".
	Reason              string `json:"reason,omitempty"`
	CreateBeforeDestroy bool   `json:"create_before_destroy,omitempty"`
	// ReplacePaths lists the attributes that force a replacement, as paths for [Value.Get].
	ReplacePaths [][]string `json:"replace_paths,omitempty"`
	// Importing says that the object is imported first. ImportID is empty when
	// it is found by identity.
	Importing bool   `json:"importing,omitempty"`
	ImportID  string `json:"import_id,omitempty"`
	// Expected lists, for drift, the attributes that nobody changed outside: the
	// configuration's other resources did, or the provider filled them in late.
	Expected []string `json:"expected,omitempty"`
	// Place is where the configuration declares it. It is zero if tfrun has not seen that, as for a plan from [Parse].
	Place Place `json:"place,omitzero"`
	// Causes has the changes that directly bring about its replacement or its unknown values. A [Digest] follows them back.
	Causes []Cause `json:"causes,omitempty"`

	Before Value `json:"-"`
	After  Value `json:"-"`

	// edits is set when the masked values would no longer give them.
	edits []Edit
}

type (
	plainChange Change
	changeJSON  struct {
		plainChange
		Before stored `json:"before"`
		After  stored `json:"after"`
		Edits  []Edit `json:"edits,omitzero"`
	}
)

// MarshalJSON writes the change with its values masked, and their marks beside them.
func (c Change) MarshalJSON() ([]byte, error) {
	if c.isSensitive() {
		c.edits = c.Edits()
	}
	return json.Marshal(changeJSON{plainChange(c), c.Before.store(), c.After.store(), c.edits})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *Change) UnmarshalJSON(data []byte) error {
	var in changeJSON
	err := json.Unmarshal(data, &in)
	*c = Change(in.plainChange)
	c.Before = in.Before.load()
	c.After = in.After.load()
	c.edits = in.Edits
	return err
}

func (c Change) doesSomething() bool {
	return c.Action != NoOp || c.Importing || c.PreviousAddress != ""
}

// Invocation is one planned run of one of Terraform's actions.
type Invocation struct {
	// Address is such as "module.app.action.aws_lambda_invoke.migrate".
	Address string `json:"address"`
	// Trigger is the instance whose change sets it off. It is empty under -invoke.
	Trigger string `json:"trigger,omitempty"`
}

// Summary counts changes. A replacement counts under both Add and Remove, as it
// does for the engine.
type Summary struct {
	Add    int `json:"add"`
	Change int `json:"change"`
	Remove int `json:"remove"`
	Import int `json:"import"`
	Forget int `json:"forget"`
	Move   int `json:"move"`
	// Invoke counts the actions that Terraform invokes.
	Invoke int `json:"action_invocation"`
	// Outputs counts the outputs that change.
	Outputs int `json:"outputs"`
}
