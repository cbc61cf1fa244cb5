// Package config reads what can be known of a configuration without running
// it: its backend, variables, providers, modules and resource types. The engine
// stays the judge of whether a configuration is valid.
package config

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Module is one folder of configuration, with its override files applied.
type Module struct {
	Dir string
	// Bounds is that of the reader, for the other files that belong to the module.
	Bounds files.Bounds
	// Files holds the parsed files in the order that the engine applies them.
	// Their ranges name them relative to the root module.
	Files []*hcl.File
	// RequiredVersions are the required_version constraints, all of which must hold.
	RequiredVersions []string
	// OpenTofuVersions are the constraints meant for OpenTofu alone: those of
	// language blocks, and required_version in .tofu files.
	OpenTofuVersions []string
	HasLanguageBlock bool
	// HasTofuFiles says that there are files that Terraform does not read, and
	// HasLoneTofuFiles that one of them has no .tf file to stand for it.
	HasTofuFiles, HasLoneTofuFiles bool
	// Backend is the backend or cloud block, or nil.
	Backend *Backend
	// Encrypted is set by OpenTofu's encryption block.
	Encrypted bool
	Variables map[string]*Variable
	// Requirements holds required_providers, by local name.
	Requirements map[string]Requirement
	// ProviderConfigs holds the provider blocks.
	ProviderConfigs []ProviderConfig
	// Resources is keyed by block type, resource type and name.
	Resources map[string]*Resource
	Calls     map[string]*Call
}

// Backend is a backend block, or a cloud block with the type "cloud".
type Backend struct {
	Type string
	Body hcl.Body
}

// BackendSettings gives the settings of the backend block, at any depth, as a JSON object.
// One that is not a constant is [engine.UnknownSetting].
func (m *Module) BackendSettings() []byte {
	if m.Backend == nil {
		return nil
	}
	return jsontree.Marshal(constants(m.Backend.Body))
}

func constants(body hcl.Body) map[string]any {
	settings := map[string]any{}
	attrs, _ := body.JustAttributes() // it complains of nested blocks, and gives the attributes
	for name, attr := range attrs {
		value, _ := attr.Expr.Value(nil)
		settings[name] = engine.UnknownSetting
		if text, err := (ctyjson.SimpleJSONValue{Value: markUnknown(value)}).MarshalJSON(); err == nil {
			settings[name] = json.RawMessage(text)
		}
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			settings[block.Type] = constants(block.Body)
		}
	}
	return settings
}

// markUnknown also marks what may be a template, since a string of a JSON file comes as it was written.
func markUnknown(value cty.Value) cty.Value {
	if value.Type().IsObjectType() && value.IsKnown() && !value.IsNull() {
		members := value.AsValueMap()
		for name, member := range members {
			members[name] = markUnknown(member)
		}
		return cty.ObjectVal(members)
	}
	if !value.IsWhollyKnown() || value.Type() == cty.String && !value.IsNull() && strings.Contains(value.AsString(), "${") {
		return cty.StringVal(engine.UnknownSetting)
	}
	return value
}

// Variable is a declared input variable.
type Variable struct {
	Name, Description    string
	Required             bool
	Sensitive, Ephemeral bool
	// Literal says that -var and TF_VAR_ text is the value itself, not an expression.
	Literal bool
	// Default is nil for a required variable, and Type for one that declares none.
	Default, Type hcl.Expression
	Validations   hcl.Blocks
	Range         hcl.Range
}

// Requirement is an entry of required_providers. Either field may be empty.
type Requirement struct{ Source, Version string }

// ProviderConfig is a provider block: its local name, and the constraint that old ones have.
type ProviderConfig struct{ Name, Version string }

// Resource is a resource, data, ephemeral or action block.
type Resource struct {
	Block, Type, Name string
	// Provider is the local name of its provider.
	Provider string
	// Dynamic names the blocks that its dynamic blocks make.
	Dynamic []string
}

// Call is a module block. Source is empty when it is not a literal.
type Call struct {
	Source, Version string
	Range           hcl.Range
}

// Path is the source with forward slashes. A local one may be written with either kind.
func (c Call) Path() string { return strings.ReplaceAll(c.Source, `\`, "/") }

// Local reports whether the call names a folder by a relative path.
func (c Call) Local() bool {
	return strings.HasPrefix(c.Path(), "./") || strings.HasPrefix(c.Path(), "../")
}

// Quote converts mistakes in the module to diagnostics that show their lines.
func (m *Module) Quote(mistakes hcl.Diagnostics) (problems diags.Diagnostics) {
	problems.AddHCL(mistakes)
	for i, mistake := range mistakes {
		for _, file := range m.Files {
			place := mistake.Subject
			if place == nil || file.Body.MissingItemRange().Filename != place.Filename || place.Start.Byte > len(file.Bytes) {
				continue
			}
			start := bytes.LastIndexByte(file.Bytes[:place.Start.Byte], '\n') + 1
			code, _, _ := bytes.Cut(file.Bytes[start:], []byte("\n"))
			problems[i].Snippet = &diags.Snippet{
				Code: string(code), StartLine: place.Start.Line, Values: []diags.SnippetValue{},
				HighlightStart: place.Start.Byte - start, HighlightEnd: min(place.End.Byte-start, len(code)),
			}
		}
	}
	return problems
}

// Source gives the text at a place in one of the module's files.
func (m *Module) Source(place hcl.Range) string {
	for _, file := range m.Files {
		if file.Body.MissingItemRange().Filename == place.Filename {
			return string(place.SliceBytes(file.Bytes))
		}
	}
	return ""
}

// Blocks returns the module's top-level blocks of one type, with those of override files last.
func (m *Module) Blocks(kind string, labels ...string) (blocks hcl.Blocks) {
	for _, file := range m.Files {
		blocks = append(blocks, Blocks(file.Body, kind, labels...)...)
	}
	return blocks
}

// ArgumentTexts gives the source of each argument of a block with two labels. It reports false if one is in JSON.
func (m *Module) ArgumentTexts(kind, resourceType, name string) (texts map[string]string, isNative bool) {
	texts = map[string]string{}
	for _, file := range m.Files {
		for _, block := range Blocks(file.Body, kind, typeAndName...) {
			if block.Labels[0] != resourceType || block.Labels[1] != name {
				continue
			}
			body, native := block.Body.(*hclsyntax.Body)
			if !native {
				return nil, false
			}
			for argument, attr := range body.Attributes {
				texts[argument] = string(attr.Expr.Range().SliceBytes(file.Bytes))
			}
		}
	}
	return texts, true
}
