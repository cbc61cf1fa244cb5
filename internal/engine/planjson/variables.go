package planjson

import (
	"encoding/json"
	"fmt"
)

// Variable is the value that a plan holds for a variable of the root module.
type Variable struct {
	Value json.RawMessage
	// Sensitive says that the plan's configuration declares it so.
	Sensitive bool
}

// Variables reads only a plan's variables, by name. [Decode] would also copy every change.
func Variables(text []byte) (map[string]Variable, error) {
	var plan struct {
		Variables     map[string]struct{ Value json.RawMessage }
		Configuration struct {
			Root struct {
				Variables map[string]struct{ Sensitive bool }
			} `json:"root_module"`
		}
	}
	if err := json.Unmarshal(withoutCopies(text), &plan); err != nil {
		return nil, fmt.Errorf("reading the plan's JSON: %w", err)
	}
	variables := map[string]Variable{}
	for name, v := range plan.Variables {
		variables[name] = Variable{Value: v.Value, Sensitive: plan.Configuration.Root.Variables[name].Sensitive}
	}
	return variables, nil
}
