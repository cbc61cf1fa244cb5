package hclgen

import (
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/go-version"
)

// RequireVersion sets required_version, such as ">= 1.5".
func (c *Config) RequireVersion(constraint string) {
	d := newDeclaration(versionSection, "terraform", "required_version")
	d.repeatable = true
	d.checkConstraint(constraint)
	c.add(d, d.attribute("required_version", constraint))
}

func (e *encoder) checkConstraint(constraint string) {
	if _, err := version.NewConstraint(constraint); err != nil {
		e.problem("%.200q is not a version constraint", constraint)
	}
}

// Requirement is an entry of required_providers.
type Requirement struct {
	// Name is the provider's local name, such as "aws".
	Name    string
	Source  string
	Version string
	// Aliases are the configurations that a module expects from its caller.
	Aliases []string
}

// RequireProvider adds to required_providers. Saying the same twice is no mistake.
func (c *Config) RequireProvider(r Requirement) {
	d := newDeclaration(requirementSection, "terraform", "required_providers", r.Name)
	d.repeatable = true
	var aliases []string
	for _, alias := range slices.Compact(slices.Sorted(slices.Values(r.Aliases))) {
		aliases = append(aliases, d.providerName(ProviderRef{r.Name, alias}))
		d.alsoDeclares = append(d.alsoDeclares, "provider."+r.Name+"."+alias)
	}
	if r.Version != "" {
		d.checkConstraint(r.Version)
	}
	c.add(d, block(r.Name+" =", setting(&d.encoder, "source", r.Source)+setting(&d.encoder, "version", r.Version)+listLine("configuration_aliases", aliases)))
}

// Backend sets the backend, such as "s3", and its settings.
func (c *Config) Backend(backendType string, body any) {
	d := newDeclaration(backendSection, "terraform", "backend", backendType)
	d.name = "terraform.backend"
	c.add(d, block(`backend "`+backendType+`"`, d.body(body)))
}

// Provider is a provider configuration.
type Provider struct {
	Name  string
	Alias string
	Body  any
	// Extra adds settings, such as a user's own, and replaces those of Body that have the same name.
	Extra map[string]any
}

// ProviderRef names a provider configuration. One with an alias must be declared.
type ProviderRef struct {
	Name  string
	Alias string
}

// Provider declares a provider configuration.
func (c *Config) Provider(p Provider) ProviderRef {
	names := []string{"provider", p.Name}
	if p.Alias != "" {
		names = append(names, p.Alias)
	}
	d := newDeclaration(providerSection, names...)
	settings := map[string]member{}
	for _, m := range slices.Concat(d.members(reflect.ValueOf(p.Body)), d.members(reflect.ValueOf(p.Extra))) {
		settings[m.name] = m
	}
	var members []member
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		members = append(members, settings[name])
	}
	c.add(d, block(`provider "`+p.Name+`"`, sections(setting(&d.encoder, "alias", p.Alias), d.topMembers(members, "alias"))))
	return ProviderRef{Name: p.Name, Alias: p.Alias}
}

func (e *encoder) providerName(p ProviderRef) string {
	if !isName(p.Name) || isKeyword(p.Name) || p.Alias != "" && !isName(p.Alias) {
		e.problem("%.200q with the alias %.200q is not a valid name for a provider", p.Name, p.Alias)
	}
	if p.Alias == "" {
		return p.Name
	}
	return p.Name + "." + p.Alias
}

func (e *encoder) useProvider(p ProviderRef) string {
	if p.Alias != "" {
		e.refs = append(e.refs, []string{"provider", p.Name, p.Alias})
	}
	return e.providerName(p)
}

func (e *encoder) providerLine(p ProviderRef) string {
	if p == (ProviderRef{}) {
		return ""
	}
	return "provider = " + e.useProvider(p) + "\n"
}

// listLine writes a set of names, in order.
func listLine(name string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	slices.Sort(items)
	return name + " = " + list(slices.Compact(items)) + "\n"
}
