package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var (
	providerName = regexp.MustCompile(`[\pL_][\pL\pN_-]*`)
	typeAndName  = []string{"type", "name"}
	fileSchema   = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "language"},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "check", LabelNames: []string{"name"}},
		{Type: "resource", LabelNames: typeAndName},
		{Type: "data", LabelNames: typeAndName},
		{Type: "ephemeral", LabelNames: typeAndName},
		{Type: "action", LabelNames: typeAndName},
	}}
	settingsSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "backend", LabelNames: []string{"type"}},
		{Type: "cloud"},
		{Type: "encryption"},
		{Type: "required_providers"},
	}}
)

func (m *Module) decode(body hcl.Body, override, tofuFile bool) hcl.Diagnostics {
	content, _, problems := body.PartialContent(fileSchema)
	var versions []string
	for _, block := range content.Blocks {
		switch block.Type {
		case "terraform":
			versions = append(versions, m.decodeSettings(block.Body)...)
		case "language":
			m.decodeLanguage(block.Body)
		case "variable":
			m.decodeVariable(block)
		case "provider":
			version, _ := Text(Attribute(block.Body, "version"))
			m.ProviderConfigs = append(m.ProviderConfigs, ProviderConfig{Name: block.Labels[0], Version: version})
		case "module":
			m.decodeCall(block)
		case "check":
			for _, data := range Blocks(block.Body, "data", typeAndName...) {
				m.decodeResource(data)
			}
		default:
			m.decodeResource(block)
		}
	}
	if override && versions != nil {
		m.RequiredVersions = nil
	}
	m.RequiredVersions = append(m.RequiredVersions, versions...)
	if tofuFile {
		m.OpenTofuVersions = append(m.OpenTofuVersions, versions...)
	}
	return problems
}

func (m *Module) decodeLanguage(body hcl.Body) {
	m.HasLanguageBlock = true
	for _, block := range Blocks(body, "compatible_with") {
		if expr := Attribute(block.Body, "opentofu"); expr != nil {
			constraint, _ := Text(expr) // an empty one is left to the engine
			m.OpenTofuVersions = append(m.OpenTofuVersions, constraint)
		}
	}
}

func (m *Module) decodeSettings(body hcl.Body) (versions []string) {
	content, _, _ := body.PartialContent(settingsSchema)
	for _, block := range content.Blocks {
		switch block.Type {
		case "backend":
			m.Backend = &Backend{Type: block.Labels[0], Body: block.Body}
		case "cloud":
			m.Backend = &Backend{Type: "cloud", Body: block.Body}
		case "encryption":
			m.Encrypted = true
		case "required_providers":
			attrs, _ := block.Body.JustAttributes()
			for name, attr := range attrs {
				m.Requirements[name] = decodeRequirement(attr.Expr)
			}
		}
	}
	if constraint, ok := Text(Attribute(body, "required_version")); ok {
		versions = append(versions, constraint)
	}
	return versions
}

func decodeRequirement(expr hcl.Expression) (r Requirement) {
	pairs, problems := hcl.ExprMap(expr)
	if problems.HasErrors() {
		r.Version, _ = Text(expr)
	}
	for _, pair := range pairs {
		switch key, _ := Text(pair.Key); key {
		case "source":
			r.Source, _ = Text(pair.Value)
		case "version":
			r.Version, _ = Text(pair.Value)
		}
	}
	return r
}

func (m *Module) decodeVariable(block *hcl.Block) {
	name := block.Labels[0]
	if m.Variables[name] == nil {
		m.Variables[name] = &Variable{Name: name, Required: true, Literal: true, Range: block.DefRange}
	}
	v := m.Variables[name]
	v.Validations = append(v.Validations, Blocks(block.Body, "validation")...)
	if expr := Attribute(block.Body, "default"); expr != nil {
		v.Required = false
		v.Default = expr
	}
	if expr := Attribute(block.Body, "type"); expr != nil {
		v.Type = expr
		v.Literal = slices.Contains([]string{"string", "number", "bool"}, hcl.ExprAsKeyword(expr))
	}
	if expr := Attribute(block.Body, "description"); expr != nil {
		v.Description, _ = Text(expr)
	}
	if expr := Attribute(block.Body, "sensitive"); expr != nil {
		v.Sensitive = MayBeTrue(expr)
	}
	if expr := Attribute(block.Body, "ephemeral"); expr != nil {
		v.Ephemeral = MayBeTrue(expr)
	}
}

func (m *Module) decodeCall(block *hcl.Block) {
	name := block.Labels[0]
	if m.Calls[name] == nil {
		m.Calls[name] = &Call{Range: block.DefRange}
	}
	if expr := Attribute(block.Body, "source"); expr != nil {
		m.Calls[name].Source, _ = Text(expr)
	}
	if expr := Attribute(block.Body, "version"); expr != nil {
		m.Calls[name].Version, _ = Text(expr)
	}
}

func (m *Module) decodeResource(block *hcl.Block) {
	key := block.Type + "." + strings.Join(block.Labels, ".")
	if m.Resources[key] == nil {
		implied, _, _ := strings.Cut(block.Labels[0], "_")
		m.Resources[key] = &Resource{Block: block.Type, Type: block.Labels[0], Name: block.Labels[1], Provider: implied}
	}
	for _, dynamic := range Blocks(block.Body, "dynamic", "name") {
		m.Resources[key].Dynamic = append(m.Resources[key].Dynamic, dynamic.Labels[0])
	}
	provider := Attribute(block.Body, "provider")
	// A JSON string is not asked for its variables, which would parse it with no limit on nesting.
	if quoted, ok := Text(provider); ok {
		m.Resources[key].Provider = providerName.FindString(quoted)
	} else if native, ok := provider.(hclsyntax.Expression); ok && len(native.Variables()) > 0 {
		m.Resources[key].Provider = native.Variables()[0].RootName()
	}
}
