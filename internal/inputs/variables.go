package inputs

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/redact"
	"github.com/tfrun-sdk/tfrun/internal/suggest"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
)

// Variables is what a run gives to its root module's variables.
type Variables struct {
	// Files carries the values given by flag or from Go, in order.
	Files Files
	// Given names the variables in Files, and Secret those of them given as secrets.
	Given, Secret map[string]bool
	// Ambient names the variables that TF_VAR_ or an automatically loaded file sets.
	Ambient map[string]bool

	// unread says that a file could not be understood, so what it sets is unknown.
	unread   bool
	declared map[string]*config.Variable
	secrets  *redact.Set
}

// ReadVariables gathers a run's variables, and adds to secrets each value that is
// given as one or to a sensitive variable, even if a later value overrides it.
func ReadVariables(root *config.Module, env environ.Env, given arguments.Vars, secrets *redact.Set) (*Variables, diags.Diagnostics) {
	v := &Variables{Given: map[string]bool{}, Secret: map[string]bool{}, Ambient: map[string]bool{}, declared: root.Variables, secrets: secrets}
	for name, declaration := range root.Variables {
		if declaration.Default != nil && v.hidden(name) {
			value, _ := evaluate(declaration.Default)
			secrets.AddJSON(value)
		}
	}
	for _, entry := range env {
		key, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, "TF_VAR_"); ok {
			if v.Ambient[name] = true; v.hidden(name) {
				secrets.Add(text)
				value, _ := v.parse(name, text)
				secrets.AddJSON(value)
			}
		}
	}
	var problems diags.Diagnostics
	for _, path := range autoFiles(root.Dir) {
		_, found, more := v.readFile(root.Dir, path)
		problems.Add(more...)
		for name, value := range found {
			if v.Ambient[name] = true; v.hidden(name) {
				secrets.AddJSON(value)
			}
		}
	}
	return v, append(problems, v.Add(root.Dir, given)...)
}

func (v *Variables) readFile(dir, path string) (File, values, diags.Diagnostics) {
	file, found, problems := readFile(dir, path, "variable file")
	v.unread = v.unread || file.Origin != "" && problems.HasErrors()
	return file, found, problems
}

// autoFiles lists the variable files that the engine loads by itself.
func autoFiles(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // reported when the configuration is read
	for _, entry := range entries {
		if stem := strings.TrimSuffix(entry.Name(), ".json"); !entry.IsDir() && (stem == "terraform.tfvars" || strings.HasSuffix(stem, ".auto.tfvars")) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (v *Variables) hidden(name string) bool {
	d := v.declared[name]
	return d != nil && (d.Sensitive || d.Ephemeral)
}

// Add takes more values, which win over the earlier ones.
func (v *Variables) Add(dir string, given arguments.Vars) (problems diags.Diagnostics) {
	direct := map[string]json.RawMessage{}
	for _, g := range given {
		var found values
		if g.Name == "" {
			v.AddJSON(direct)
			clear(direct)
			file, inFile, more := v.readFile(dir, g.Path)
			v.Files, found = append(v.Files, file), inFile
			problems.Add(more...)
		} else {
			value, more := v.direct(g)
			found = values{g.Name: value}
			if problems.Add(more...); value != nil {
				direct[g.Name] = value
			}
		}
		for name, value := range found {
			if v.Given[name] = true; g.Secret {
				v.Secret[name] = true
			}
			if g.Secret || v.hidden(name) {
				v.secrets.AddJSON(value)
			}
			if tree, _ := jsontree.Parse(value); g.Secret && !v.hidden(name) && slices.ContainsFunc(jsontree.Leaves(tree), tooShort) {
				problems.Warn("Secret too short to mask", fmt.Sprintf(
					"A value for %q has fewer than %d characters, so it cannot be told from other text. Declare the variable sensitive.", name, redact.MinLength))
			}
		}
	}
	v.AddJSON(direct)
	return problems
}

func tooShort(secret string) bool { return secret != "" && len(secret) < redact.MinLength }

// AddJSON appends a file with these values.
func (v *Variables) AddJSON(values map[string]json.RawMessage) {
	if len(values) > 0 {
		v.Files = append(v.Files, File{text: jsontree.Marshal(values), isJSON: true})
	}
}

// direct gives the JSON of a value that is not in a file.
func (v *Variables) direct(g arguments.Var) (value []byte, problems diags.Diagnostics) {
	content, isJSON := g.Reveal()
	if v.declared[g.Name] == nil {
		// In a file the engine would only warn, and plan without the value.
		detail := fmt.Sprintf("A value was given for %q, but the root module has no such variable.", g.Name)
		if meant := suggest.Nearest(g.Name, slices.Collect(maps.Keys(v.declared))); meant != "" {
			detail += fmt.Sprintf(" Did you mean %q?", meant)
		}
		problems.Fail(&diags.InvalidArgumentsError{}, "Value for undeclared variable", detail)
		return nil, problems
	}
	if isJSON {
		return []byte(content), nil
	}
	if g.Secret || v.hidden(g.Name) {
		v.secrets.Add(content)
	}
	return v.parse(g.Name, content)
}

// parse gives text the meaning that the engine gives to a -var.
func (v *Variables) parse(name, text string) (value []byte, problems diags.Diagnostics) {
	if v.declared[name].Literal {
		return jsontree.Marshal(text), nil
	}
	if err := textfile.CheckHCL([]byte(text)); err != nil {
		problems.Fail(&diags.InvalidArgumentsError{}, "Invalid value for a variable", fmt.Sprintf("In the value of %q, %s.", name, err))
		return nil, problems
	}
	expr, mistakes := hclsyntax.ParseExpression([]byte(text), "<value for var."+name+">", hcl.InitialPos)
	if !mistakes.HasErrors() {
		value, mistakes = evaluate(expr)
	}
	problems = unquoted(mistakes)
	for i := range problems {
		problems[i].Detail += fmt.Sprintf(" The variable %q is not of a primitive type, so its value is read as an expression, in which a string needs quotes.", name)
	}
	return value, problems
}

// Has reports whether any source sets the variable.
func (v *Variables) Has(name string) bool { return v.Given[name] || v.Ambient[name] }

// Missing lists the required variables that are known to have no value, by name.
func (v *Variables) Missing() (missing []*config.Variable) {
	for _, name := range slices.Sorted(maps.Keys(v.declared)) {
		if v.declared[name].Required && !v.Has(name) && !v.unread {
			missing = append(missing, v.declared[name])
		}
	}
	return missing
}
