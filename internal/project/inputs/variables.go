package inputs

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/suggest"
)

// Variables is what a run gives to its root module's variables.
type Variables struct {
	// Files carries the values given by flag or from Go, in order.
	Files Files
	// Given names the variables in Files, and Secret those of them given as secrets.
	Given, Secret map[string]bool
	// Ambient names the variables that TF_VAR_ or an automatically loaded file sets.
	Ambient map[string]bool

	// values holds the value that wins, for each variable that has one.
	values values
	// unread says that a file could not be understood, so what it sets is unknown.
	unread bool
	// absent says that too, or that a file could not be opened.
	absent   bool
	declared map[string]*config.Variable
	secrets  *redact.Set
	bounds   files.Bounds
	// invalid is the one cause of all the mistakes in values.
	invalid diags.InvalidVariableError
}

// ReadVariables gathers a run's variables, and adds to secrets each value that is
// given as one or to a sensitive variable, even if a later value overrides it.
func ReadVariables(root *config.Module, env environ.Env, given arguments.Vars, secrets *redact.Set) (*Variables, diags.Diagnostics) {
	v := &Variables{Given: map[string]bool{}, Secret: map[string]bool{}, Ambient: map[string]bool{}, values: values{}, declared: maps.Clone(root.Variables), secrets: secrets, bounds: root.Bounds}
	for name, declaration := range root.Variables {
		if declaration.Default != nil && v.hidden(name) {
			value, _ := evaluate(declaration.Default)
			secrets.AddJSON(value)
		}
	}
	for _, entry := range env {
		key, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, engine.EnvVariablePrefix); ok {
			v.Ambient[name] = true
			if v.declared[name] != nil {
				v.values[name], _ = v.parse(name, text)
			}
			if v.hidden(name) {
				secrets.Add(text)
				secrets.AddJSON(v.values[name])
			}
		}
	}
	var problems diags.Diagnostics
	ambient := map[string]setting{}
	for _, path := range autoFiles(root.Dir) {
		_, found, more := v.readFile(root.Dir, path)
		problems.Add(more...)
		for name, s := range found {
			ambient[name] = s
			v.Ambient[name] = true
			v.values[name] = s.value
			if v.hidden(name) {
				secrets.AddJSON(s.value)
			}
		}
	}
	problems.Add(v.Add(root.Dir, given)...)
	maps.DeleteFunc(ambient, func(name string, _ setting) bool { return v.Given[name] })
	return v, append(problems, v.mistakes(ambient)...)
}

// mistakes gives those in the values that win. The engine evaluates no other,
// and none for a variable that is not declared.
func (v *Variables) mistakes(winners map[string]setting) (problems diags.Diagnostics) {
	for _, name := range slices.Sorted(maps.Keys(winners)) {
		if v.declared[name] != nil {
			for _, d := range winners[name].mistakes {
				v.invalid.Add(name, d.Detail)
				d.Cause = &v.invalid
				problems.Add(d)
			}
		}
	}
	return problems
}

func (v *Variables) readFile(dir, path string) (File, map[string]setting, diags.Diagnostics) {
	file, found, problems := readFile(v.bounds, dir, path, "variable file")
	v.unread = v.unread || file.Origin != "" && problems.HasErrors()
	v.absent = v.absent || problems.HasErrors()
	return file, found, problems
}

// IsLoadedByItself reports whether the engine reads variables from a root's file of that name without being told to.
func IsLoadedByItself(name string) bool {
	stem := strings.TrimSuffix(name, ".json")
	return stem == "terraform.tfvars" || strings.HasSuffix(stem, ".auto.tfvars")
}

// autoFiles lists the variable files that the engine loads by itself.
func autoFiles(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // reported when the configuration is read
	for _, entry := range entries {
		if !entry.IsDir() && IsLoadedByItself(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	// The engine loads terraform.tfvars and its JSON twin before the others.
	rank := func(name string) int { return strings.Count(name, ".auto.tfvars") }
	slices.SortStableFunc(names, func(a, b string) int { return min(rank(a), 1) - min(rank(b), 1) })
	return names
}

func (v *Variables) hidden(name string) bool {
	d := v.declared[name]
	return d != nil && (d.Sensitive || d.Ephemeral)
}

// Add takes more values, which win over the earlier ones.
func (v *Variables) Add(dir string, given arguments.Vars) (problems diags.Diagnostics) {
	winners := map[string]setting{}
	// batch holds the direct values since the last file, which share a file.
	batch := values{}
	for _, g := range given {
		var found map[string]setting
		switch content, isJSON := g.Reveal(); {
		case g.Name == "":
			file, inFile, more := v.readFile(dir, g.Path)
			v.Files = append(v.Files.WithValues(batch), file)
			clear(batch)
			found = inFile
			problems.Add(more...)
		case v.declared[g.Name] == nil:
			problems.Add(v.undeclared(g.Name)...)
		default:
			s := v.direct(g)
			found = map[string]setting{g.Name: s}
			// A conditional can make a list or a map, which JSON would turn into a tuple or an object.
			if s.value != nil && !isJSON && !v.declared[g.Name].Literal && strings.Contains(content, "?") {
				v.Files = v.Files.withExpression(g.Name, content)
				delete(batch, g.Name)
			} else if s.value != nil {
				batch[g.Name] = s.value
			}
		}
		for name, s := range found {
			winners[name] = s
			problems.Add(v.note(name, s.value, g.Secret)...)
		}
	}
	v.Files = v.Files.WithValues(batch)
	return append(problems, v.mistakes(winners)...)
}

// note records a given value, and its secrets.
func (v *Variables) note(name string, value json.RawMessage, secret bool) (problems diags.Diagnostics) {
	v.Given[name] = true
	v.values[name] = value
	if secret {
		v.Secret[name] = true
	}
	if secret || v.hidden(name) {
		v.secrets.AddJSON(value)
	}
	if tree, _ := jsontree.Parse(value); secret && !v.hidden(name) && slices.ContainsFunc(jsontree.Leaves(tree), tooShort) {
		problems.Warn("Secret too short to mask", fmt.Sprintf(
			"A value for %q has fewer than %d characters, so it cannot be told from other text. Declare the variable sensitive.", name, redact.MinLength))
	}
	return problems
}

func tooShort(secret string) bool { return secret != "" && len(secret) < redact.MinLength }

// undeclared refuses a -var as the engine does. In a file it would only warn, and plan without the value.
func (v *Variables) undeclared(name string) (problems diags.Diagnostics) {
	detail := fmt.Sprintf("A value was given for %q, but the root module has no such variable.", name)
	if meant := suggest.Nearest(name, slices.Collect(maps.Keys(v.declared))); meant != "" {
		detail += fmt.Sprintf(" Did you mean %q?", meant)
	}
	v.invalid.Add(name, detail)
	problems.Fail(&v.invalid, "Value for undeclared variable", detail)
	return problems
}

// direct reads a value that is not in a file.
func (v *Variables) direct(g arguments.Var) setting {
	content, isJSON := g.Reveal()
	if isJSON {
		return setting{value: []byte(content)}
	}
	if g.Secret || v.hidden(g.Name) {
		v.secrets.Add(content)
	}
	value, mistakes := v.parse(g.Name, content)
	return setting{value, mistakes}
}

// parse gives text the meaning that the engine gives to a -var.
func (v *Variables) parse(name, text string) (value []byte, problems diags.Diagnostics) {
	if v.declared[name].Literal {
		return jsontree.Marshal(text), nil
	}
	value, mistakes := evaluateText("<value for var."+name+">", text)
	problems = unquoted(mistakes)
	for i := range problems {
		problems[i].Detail += fmt.Sprintf(" The variable %q is not of a primitive type, so its value is read as an expression, in which a string needs quotes.", name)
	}
	return value, problems
}

// Ephemeral returns the declaration of a variable that a saved plan calls
// ephemeral. The folder's configuration may have none.
func (v *Variables) Ephemeral(name string) *config.Variable {
	if v.declared[name] == nil {
		v.declared[name] = &config.Variable{Name: name, Ephemeral: true, Literal: true}
	}
	return v.declared[name]
}

// Contradicts reports whether the variable is given a value other than a plan's, which is JSON.
func (v *Variables) Contradicts(name string, planned json.RawMessage) bool {
	return v.Given[name] && !decode(v.values[name]).RawEquals(decode(planned))
}

// AsEnvironment returns TF_VAR_ entries that set the given values. They cannot set a null.
func (v *Variables) AsEnvironment() (env environ.Env) {
	for name, value := range v.values {
		declared := v.declared[name]
		if !v.Given[name] || declared == nil {
			continue
		}
		decoded := decode(value)
		if decoded.IsNull() {
			continue
		}
		text := expression(value)
		if declared.Literal && decoded.Type() == cty.String {
			text = decoded.AsString()
		}
		env = append(env, engine.EnvVariablePrefix+name+"="+text)
	}
	return env
}

// Planned returns a file with those of a saved plan's values that the folder
// declares, and learns their secrets. Secret names the ones that were given as such.
func (v *Variables) Planned(planned map[string]json.RawMessage, secret []string) Files {
	declared := values{}
	for name, value := range planned {
		if v.hidden(name) || slices.Contains(secret, name) {
			v.secrets.AddJSON(value)
		}
		if v.declared[name] != nil && !v.declared[name].Ephemeral {
			declared[name] = value
		}
	}
	return Files{}.WithValues(declared)
}

// Ordinary returns the JSON of each value that is given in the clear.
func (v *Variables) Ordinary() (ordinary [][]byte) {
	for name, value := range v.values {
		if v.declared[name] != nil && !v.hidden(name) && !v.Secret[name] {
			ordinary = append(ordinary, value)
		}
	}
	return ordinary
}

// Effective returns the value of each variable that a plan keeps, with scalars as
// text, and nil for one that has its default. It is empty if a file could not be read.
func (v *Variables) Effective() map[string]any {
	effective := map[string]any{}
	for name, declaration := range v.declared {
		if !declaration.Ephemeral && !v.absent {
			effective[name] = asText(jsontree.Tree(v.values[name]))
		}
	}
	return effective
}

// Value returns the JSON of the value that wins. It is nil if there is none, or if a file that could not be read may have another.
func (v *Variables) Value(name string) (value json.RawMessage, isSet bool) {
	if v.absent {
		return nil, true
	}
	return v.values[name], v.Has(name)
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
