// Package config reads what can be known of a configuration without running
// it: its backend, variables, providers, modules and resource types. The engine
// stays the judge of whether a configuration is valid.
package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/internal/textfile"
)

// Module is one folder of configuration, with its override files applied.
type Module struct {
	Dir string
	// Files holds the parsed files in the order that the engine applies them.
	// Their ranges name them relative to the root module.
	Files []*hcl.File
	// RequiredVersions are the required_version constraints, all of which must hold.
	RequiredVersions []string
	// Backend is the backend or cloud block, or nil.
	Backend *Backend
	// Encrypted is set by OpenTofu's encryption block.
	Encrypted bool
	Variables map[string]*Variable
	// Requirements holds required_providers, by local name.
	Requirements map[string]Requirement
	// ProviderConfigs holds the local name of each provider block.
	ProviderConfigs []string
	// Resources is keyed by block type, resource type and name.
	Resources map[string]*Resource
	Calls     map[string]*Call
}

// Backend is a backend block, or a cloud block with the type "cloud".
type Backend struct {
	Type string
	Body hcl.Body
}

// BackendSettings gives the constant text settings of the backend block, as a JSON object.
func (m *Module) BackendSettings() []byte {
	settings := map[string]string{}
	if m.Backend != nil {
		attrs, _ := m.Backend.Body.JustAttributes() // it complains of nested blocks, and gives the attributes
		for name, attr := range attrs {
			settings[name], _ = Text(attr.Expr)
		}
	}
	text, _ := json.Marshal(settings)
	return text
}

// Variable is a declared input variable.
type Variable struct {
	Name, Description    string
	Required             bool
	Sensitive, Ephemeral bool
	// Literal says that -var and TF_VAR_ text is the value itself, not an expression.
	Literal bool
	// Default is nil for a required variable.
	Default hcl.Expression
	Range   hcl.Range
}

// Requirement is an entry of required_providers. Either field may be empty.
type Requirement struct{ Source, Version string }

// Resource is a resource, data, ephemeral or action block.
type Resource struct {
	Block, Type, Name string
	// Provider is the local name of its provider.
	Provider string
}

// Call is a module block. Source is empty when it is not a literal.
type Call struct{ Source, Version string }

// Local reports whether the call names a folder by a relative path.
func (c Call) Local() bool {
	source := strings.ReplaceAll(c.Source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// Load reads the module in dir. It returns what it could read even with errors.
func Load(dir string, openTofu bool) (*Module, hcl.Diagnostics) {
	return load(dir, ".", openTofu)
}

func load(root, dir string, openTofu bool) (*Module, hcl.Diagnostics) {
	m := &Module{
		Dir:          Resolve(root, dir),
		Variables:    map[string]*Variable{},
		Requirements: map[string]Requirement{},
		Resources:    map[string]*Resource{},
		Calls:        map[string]*Call{},
	}
	names, err := FileNames(m.Dir, openTofu)
	if err != nil {
		return m, unreadable(err)
	}
	var problems hcl.Diagnostics
	for _, name := range names {
		src, err := textfile.Read(filepath.Join(m.Dir, name))
		if err != nil {
			problems = append(problems, unreadable(err)...)
			continue
		}
		file, more := textfile.Parse(src, filepath.Join(dir, name), strings.HasSuffix(name, ".json"))
		problems = append(problems, more...)
		if file != nil {
			m.Files = append(m.Files, file)
			problems = append(problems, m.decode(file.Body, isOverride(name))...)
		}
	}
	return m, problems
}

func unreadable(err error) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot read the configuration", Detail: err.Error()}}
}

// Resolve gives path as a process working in dir would see it.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) || dir == "" {
		return path
	}
	// filepath.Join would resolve ".." by text, which is wrong after a symbolic link.
	if slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") {
		return dir + string(filepath.Separator) + path
	}
	return filepath.Join(dir, path)
}

// FileNames lists the configuration files that the engine reads in dir, with
// override files last. OpenTofu reads x.tofu in place of x.tf.
func FileNames(dir string, openTofu bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = !entry.IsDir()
	}
	var primary, overrides []string
	for _, entry := range entries {
		name := entry.Name()
		stem, ext, suffix := split(name)
		wanted := ext == ".tofu" && openTofu || ext == ".tf" && (!openTofu || !present[stem+".tofu"+suffix])
		switch {
		case !wanted || entry.IsDir() || strings.HasPrefix(name, "."):
		case isOverride(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...), nil
}

// split takes "a.tf.json" apart into "a", ".tf" and ".json".
func split(name string) (stem, ext, suffix string) {
	if rest, ok := strings.CutSuffix(name, ".json"); ok {
		name, suffix = rest, ".json"
	}
	ext = filepath.Ext(name)
	return strings.TrimSuffix(name, ext), ext, suffix
}

func isOverride(name string) bool {
	stem, _, _ := split(name)
	return stem == "override" || strings.HasSuffix(stem, "_override")
}
