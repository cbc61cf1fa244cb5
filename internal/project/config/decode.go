package config

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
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
	checkSchema    = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "data", LabelNames: typeAndName}}}
	languageSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "compatible_with"}}}
	dynamicSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "dynamic", LabelNames: []string{"name"}}}}
	settingsSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "required_version"}},
		Blocks: []hcl.BlockHeaderSchema{
			{Type: "backend", LabelNames: []string{"type"}},
			{Type: "cloud"},
			{Type: "encryption"},
			{Type: "required_providers"},
		},
	}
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
			m.decodeProvider(block)
		case "module":
			m.decodeCall(block)
		case "check":
			inner, _, _ := block.Body.PartialContent(checkSchema)
			for _, data := range inner.Blocks {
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
	content, _, _ := body.PartialContent(languageSchema)
	for _, block := range content.Blocks {
		if attr := Attributes(block.Body, "opentofu")["opentofu"]; attr != nil {
			constraint, _ := Text(attr.Expr) // an empty one is left to the engine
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
	if attr := content.Attributes["required_version"]; attr != nil {
		if constraint, ok := Text(attr.Expr); ok {
			versions = append(versions, constraint)
		}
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
	for name, attr := range Attributes(block.Body, "type", "default", "description", "sensitive", "ephemeral") {
		if name == "default" {
			v.Required = false
			v.Default = attr.Expr
			continue
		}
		text, _ := Text(attr.Expr)
		switch name {
		case "type":
			keyword := hcl.ExprAsKeyword(attr.Expr)
			v.Literal = keyword == "string" || keyword == "number" || keyword == "bool"
		case "description":
			v.Description = text
		case "sensitive":
			v.Sensitive = text != "false"
		case "ephemeral":
			v.Ephemeral = text != "false"
		}
	}
}

func (m *Module) decodeProvider(block *hcl.Block) {
	provider := ProviderConfig{Name: block.Labels[0]}
	if attr := Attributes(block.Body, "version")["version"]; attr != nil {
		provider.Version, _ = Text(attr.Expr)
	}
	m.ProviderConfigs = append(m.ProviderConfigs, provider)
}

func (m *Module) decodeCall(block *hcl.Block) {
	name := block.Labels[0]
	if m.Calls[name] == nil {
		m.Calls[name] = &Call{}
	}
	attrs := Attributes(block.Body, "source", "version")
	if attr := attrs["source"]; attr != nil {
		m.Calls[name].Source, _ = Text(attr.Expr)
	}
	if attr := attrs["version"]; attr != nil {
		m.Calls[name].Version, _ = Text(attr.Expr)
	}
}

func (m *Module) decodeResource(block *hcl.Block) {
	key := block.Type + "." + strings.Join(block.Labels, ".")
	if m.Resources[key] == nil {
		implied, _, _ := strings.Cut(block.Labels[0], "_")
		m.Resources[key] = &Resource{Block: block.Type, Type: block.Labels[0], Name: block.Labels[1], Provider: implied}
	}
	inner, _, _ := block.Body.PartialContent(dynamicSchema)
	for _, dynamic := range inner.Blocks {
		m.Resources[key].Dynamic = append(m.Resources[key].Dynamic, dynamic.Labels[0])
	}
	attr := Attributes(block.Body, "provider")["provider"]
	if attr == nil {
		return
	}
	// A JSON string is not asked for its variables, which would parse it with no limit on nesting.
	if quoted, ok := Text(attr.Expr); ok {
		m.Resources[key].Provider = providerName.FindString(quoted)
	} else if native, ok := attr.Expr.(hclsyntax.Expression); ok && len(native.Variables()) > 0 {
		m.Resources[key].Provider = native.Variables()[0].RootName()
	}
}

// Attributes returns those of the named attributes that the body has.
func Attributes(body hcl.Body, names ...string) hcl.Attributes {
	schema := &hcl.BodySchema{}
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	content, _, _ := body.PartialContent(schema)
	return content.Attributes
}

// Text gives the value of a constant string, number or boolean as text.
func Text(expr hcl.Expression) (string, bool) {
	value, problems := expr.Value(nil)
	if problems.HasErrors() {
		return "", false
	}
	value, err := convert.Convert(value, cty.String)
	if err != nil || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}
