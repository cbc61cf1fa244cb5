package arguments

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Vars gives variables their values. A later entry wins over an earlier one, and
// all of them over TF_VAR_ and the files that the engine loads by itself.
type Vars []Var

// Var is one variable's value, or a file of them. Printing it shows no value.
type Var struct {
	// Name is empty for a file, and Path for a value.
	Name, Path string
	// Secret keeps the value, or every value of the file, out of all events,
	// views and errors, whether or not the variable is declared sensitive.
	Secret bool

	// content is behind a pointer, which fmt does not follow even by reflection.
	content *string
	isJSON  bool
	err     error
}

// File gives the values in a .tfvars or .tfvars.json file, as -var-file does.
// The path is relative to the run's folder.
func File(path string) Var { return Var{Path: path} }

// Text gives a value as -var does: the text itself for a variable of a primitive
// type or none, and an HCL expression for any other.
func Text(name, text string) Var {
	v := Var{Name: name, content: &text}
	if !utf8.ValidString(text) {
		v.err = errNotUTF8
	}
	return v
}

// Value gives a Go value, converted at once as encoding/json would, except that
// the numbers of math/big stay numbers, and that a plans.Value or state.Value
// gives its real content, as a secret if it is sensitive. Strings are literal text.
func Value(name string, value any) Var {
	text, sensitive, err := encode(value)
	return Var{Name: name, Secret: sensitive, content: &text, isJSON: true, err: err}
}

// Secret is Value for something that must not be shown.
func Secret(name string, value any) Var {
	v := Value(name, value)
	v.Secret = true
	return v
}

// Values gives a Value for each field of a struct or entry of a map.
func Values(values any) Vars {
	whole := Value("values", values)
	var parts map[string]json.RawMessage
	if whole.err == nil && json.Unmarshal([]byte(*whole.content), &parts) != nil {
		whole.err = errors.New("arguments.Values needs a struct or a map")
	}
	if whole.err != nil {
		return Vars{whole}
	}
	var vars Vars
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		vars = append(vars, Var{Name: name, Secret: whole.Secret, content: new(string(parts[name])), isJSON: true})
	}
	return vars
}

// Reveal returns the value, secret or not: JSON if it came from Go, and
// otherwise the text of a -var.
func (v Var) Reveal() (content string, isJSON bool) {
	if v.content == nil {
		return "", false
	}
	return *v.content, v.isJSON
}

// String names the variable or the file.
func (v Var) String() string {
	if v.Name == "" {
		return "-var-file=" + v.Path
	}
	return "-var=" + v.Name + "=..."
}

// MarshalJSON refuses, so that a value is neither leaked nor silently lost.
func (v Var) MarshalJSON() ([]byte, error) {
	if v.Name != "" {
		return nil, fmt.Errorf("the value of variable %q cannot be marshalled; call Reveal", v.Name)
	}
	type file Var
	return json.Marshal(file(v))
}

// Flags declares -var and -var-file.
func (vs *Vars) Flags() []Flag {
	addText := func(assignment string) error {
		name, text, ok := strings.Cut(assignment, "=")
		if !ok || !hclsyntax.ValidIdentifier(name) {
			return errors.New("NAME=VALUE, with no space around the name")
		}
		*vs = append(*vs, Text(name, text))
		return nil
	}
	addFile := func(path string) error {
		*vs = append(*vs, File(path))
		return nil
	}
	return []Flag{
		{Name: "var", Argument: "NAME=VALUE", Value: flagvalue.Value{Parse: addText}, Help: "Set a variable. Repeatable; the last -var or -var-file wins."},
		{Name: "var-file", Argument: "FILE", Value: flagvalue.Value{Parse: addFile}, Help: "Set the variables in a file. Repeatable."},
	}
}

func (vs Vars) validate() (problems diags.Diagnostics) {
	cause := &diags.InvalidVariableError{}
	for _, v := range vs {
		switch {
		case v.err != nil:
			cause.Add(v.Name, v.err.Error())
			problems.Fail(cause, "Invalid value for a variable", fmt.Sprintf("The value of %q cannot be used: %s.", v.Name, v.err))
		case v.content == nil && (v.Path == "" || v.Name != ""):
			problems.Add(invalid("Variable without a value", "Give -var-file a path, or make the Var with Text, Value, Secret or File."))
		case v.content != nil && !hclsyntax.ValidIdentifier(v.Name):
			problems.Add(invalid("Invalid variable name", "%q cannot be the name of a variable.", v.Name))
		}
	}
	return problems
}
