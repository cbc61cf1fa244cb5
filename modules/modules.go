// Package modules holds what can be known of a configuration without running it, and
// a rule that admits or refuses one by that. command.Inspect gives a [Tree].
package modules

import (
	"encoding/json"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Tree describes a root module and the modules that it calls, as far as they are local or installed.
type Tree struct {
	// Variables and Outputs are the root module's, by name.
	Variables []Variable `json:"variables"`
	Outputs   []Output   `json:"outputs"`
	// Backend is the type of the backend block, "cloud" for a cloud block, or empty.
	Backend string `json:"backend,omitempty"`
	// The rest cover every module that has been read.
	Providers []Provider `json:"providers"`
	Calls     []Call     `json:"module_calls"`
	Programs  []Program  `json:"programs"`
}

// Variable is an input variable.
type Variable struct {
	Name string `json:"name"`
	// Type is the constraint as it is written, or "any".
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required"`
	// Default is JSON. It is left out for a sensitive or ephemeral variable.
	Default   json.RawMessage `json:"default,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
	Ephemeral bool            `json:"ephemeral,omitempty"`
	// Validations holds the error message of each rule. One that is no constant is given as it is written.
	Validations []string `json:"validations,omitempty"`
	// Schema is the JSON Schema of its value.
	Schema json.RawMessage `json:"-"`
	// Place is a file and a line, such as "variables.tf:3".
	Place string `json:"place"`
}

// Output is an output value.
type Output struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Sensitive   bool   `json:"sensitive,omitempty"`
	Place       string `json:"place"`
}

// Provider is one that a module needs, or that the lock file names.
type Provider struct {
	// Address is the full one, such as "registry.terraform.io/hashicorp/aws".
	Address     string   `json:"address"`
	Constraints []string `json:"constraints,omitempty"`
	// Version is the one in the lock file.
	Version string `json:"version,omitempty"`
}

// Call is a module block.
type Call struct {
	// Address is such as "module.network.module.subnets".
	Address string `json:"address"`
	// Source has no credentials. It is empty if only the engine can work it out.
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	// Local says that the source is a folder beside the caller's, and Read that the tree covers the module.
	Local bool   `json:"local"`
	Read  bool   `json:"read"`
	Place string `json:"place"`
}

// Program is something that runs a program of the configuration's choice.
type Program struct {
	// Kind is [Provisioner], [Block], [CredentialCommand], [Encryption] or [Plugin].
	Kind string `json:"kind"`
	// Type is such as "local-exec" or "external".
	Type string `json:"type"`
	// Address is that of the block that has it.
	Address string `json:"address"`
	Place   string `json:"place"`
}

// The kinds of [Program].
const (
	Provisioner = "provisioner"
	// Block is a data source, a resource or an action whose type is known to run a program.
	Block = "block"
	// CredentialCommand is the exec setting of a provider, a backend or a remote state.
	CredentialCommand = "credential_command"
	// Encryption is OpenTofu's external key provider or method.
	Encryption = "encryption"
	// Plugin is a provider's program among the configuration's own files, which the engine may take for the real one.
	Plugin = "plugin"
)

// JSONSchema describes the variables as one object, in draft 2020-12. Of the validation rules it
// has only a plain list of choices, so check what a form sends with command.CheckVariables.
func (t *Tree) JSONSchema() json.RawMessage {
	properties, required := map[string]json.RawMessage{}, []string{}
	for _, v := range t.Variables {
		properties[v.Name] = v.Schema
		if v.Required {
			required = append(required, v.Name)
		}
	}
	return jsontree.Marshal(map[string]any{
		"$schema": "https://json-schema.org/draft/2020-12/schema",
		"type":    "object", "properties": properties, "required": required, "additionalProperties": false,
	})
}
