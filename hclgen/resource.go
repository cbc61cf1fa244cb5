package hclgen

import (
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Resource is a resource or a data source.
type Resource struct {
	Type string
	Name string
	Body any
	// Count is a number or an Expr. Zero is written, and nil is not.
	Count any
	// ForEach is a map, a slice of strings, which becomes a set, or an Expr.
	ForEach   any
	Provider  ProviderRef
	DependsOn []Expr
	Lifecycle Lifecycle
}

// Lifecycle is a resource's lifecycle block. A data source can have only the conditions.
type Lifecycle struct {
	CreateBeforeDestroy bool
	PreventDestroy      bool
	// IgnoreChanges holds paths of attributes, such as `tags["Name"]`.
	IgnoreChanges      []string
	IgnoreAllChanges   bool
	ReplaceTriggeredBy []Expr
	Preconditions      []Condition
	Postconditions     []Condition
}

// Condition is a rule that the engine checks.
type Condition struct {
	Condition Expr
	// ErrorMessage is a string or an Expr.
	ErrorMessage any
}

// Resource declares a managed resource, and returns a reference to it.
func (c *Config) Resource(r Resource) Expr {
	d := newDeclaration(resourceSection, r.Type, r.Name)
	reserved := []string{"var", "local", "module", "data", "ephemeral", "resource", "output", "provider", "count", "each", "self", "path", "terraform", "tofu"}
	if slices.Contains(reserved, r.Type) || isKeyword(r.Type) {
		d.problem("%q is a word of the language, not a resource type", r.Type)
	}
	c.add(d, d.resource("resource", r))
	return reference(r.Type, r.Name)
}

// Data declares a data source, and returns a reference to it.
func (c *Config) Data(r Resource) Expr {
	d := newDeclaration(dataSection, "data", r.Type, r.Name)
	if l := r.Lifecycle; l.CreateBeforeDestroy || l.PreventDestroy || l.IgnoreAllChanges || len(l.IgnoreChanges)+len(l.ReplaceTriggeredBy) > 0 {
		d.problem("the lifecycle of a data source can have only conditions")
	}
	c.add(d, d.resource("data", r))
	return reference("data", r.Type, r.Name)
}

func (d *declaration) resource(keyword string, r Resource) string {
	return block(keyword+` "`+r.Type+`" "`+r.Name+`"`, sections(
		d.repetition(r.Count, r.ForEach)+d.providerLine(r.Provider),
		d.body(r.Body, "count", "for_each", "provider", "depends_on", "lifecycle"),
		d.lifecycle(r.Lifecycle),
		d.dependsOn(r.DependsOn),
	))
}

func (d *declaration) repetition(count, forEach any) string {
	forEach = orEmpty(forEach)
	if kind := reflect.ValueOf(forEach).Kind(); kind == reflect.Slice || kind == reflect.Array {
		forEach = Call("toset", forEach)
	}
	d.hasCount, d.hasForEach = !isNil(count), !isNil(forEach)
	if d.hasCount && d.hasForEach {
		d.problem("Count and ForEach cannot both be set")
	}
	return d.attribute("count", count) + d.attribute("for_each", forEach)
}

func (e *encoder) dependsOn(refs []Expr) string {
	names := encodeEach(e, refs)
	for _, name := range names {
		if !isTraversal(name) {
			e.problem("DependsOn takes references, not %.200s", name)
		}
	}
	return listLine("depends_on", names)
}

// isTraversal reports whether s is names and constant keys, and nothing else.
func isTraversal(s string) bool {
	traversal, problems := hclsyntax.ParseTraversalAbs([]byte(s), "", hcl.InitialPos)
	if problems.HasErrors() || isKeyword(traversal.RootName()) {
		return false
	}
	span := traversal.SourceRange()
	return span.Start.Byte == 0 && span.End.Byte == len(s) && !strings.Contains(s, "\n")
}

func (e *encoder) lifecycle(l Lifecycle) string {
	for _, path := range l.IgnoreChanges {
		if !isTraversal(path) {
			e.problem("%.200q in IgnoreChanges is not the path of an attribute", path)
		}
	}
	ignore := listLine("ignore_changes", slices.Clone(l.IgnoreChanges))
	if l.IgnoreAllChanges {
		ignore = "ignore_changes = all\n"
	}
	triggers := encodeEach(e, l.ReplaceTriggeredBy)
	return optionalBlock("lifecycle", sections(
		setting(e, "create_before_destroy", l.CreateBeforeDestroy)+ignore+setting(e, "prevent_destroy", l.PreventDestroy)+listLine("replace_triggered_by", triggers),
		e.conditions("precondition", l.Preconditions),
		e.conditions("postcondition", l.Postconditions),
	))
}

func (e *encoder) conditions(keyword string, conditions []Condition) string {
	var blocks []string
	for _, c := range conditions {
		if isNil(c.Condition) || isNil(c.ErrorMessage) {
			e.problem("a %s needs a Condition and an ErrorMessage", keyword)
		}
		blocks = append(blocks, block(keyword, e.attribute("condition", c.Condition)+e.attribute("error_message", c.ErrorMessage)))
	}
	return sections(blocks...)
}

// Module is a call of a module.
type Module struct {
	Name    string
	Source  string
	Version string
	// Inputs is a body with the module's variables.
	Inputs any
	// Count and ForEach are as in [Resource].
	Count   any
	ForEach any
	// Providers maps each name within the module to a configuration of the caller's.
	Providers map[ProviderRef]ProviderRef
	DependsOn []Expr
}

// Module declares a module call, and returns a reference whose attributes are the module's outputs.
func (c *Config) Module(m Module) Expr {
	d := newDeclaration(moduleSection, "module", m.Name)
	if m.Source == "" {
		d.problem("a module needs a Source")
	}
	if m.Version != "" {
		d.checkConstraint(m.Version)
	}
	var pairs []string
	for inner, outer := range m.Providers {
		pairs = append(pairs, d.providerName(inner)+" = "+d.useProvider(outer)+"\n")
	}
	slices.Sort(pairs)
	var providers string
	if m.Providers != nil {
		providers = block("providers =", strings.Join(pairs, ""))
	}
	c.add(d, block(`module "`+m.Name+`"`, sections(
		d.attribute("source", m.Source)+setting(&d.encoder, "version", m.Version)+d.repetition(m.Count, m.ForEach)+providers,
		d.body(m.Inputs, moduleMetaArguments()...),
		d.dependsOn(m.DependsOn),
	)))
	return reference("module", m.Name)
}

// moduleMetaArguments can name neither an input nor a variable.
func moduleMetaArguments() []string {
	return []string{"source", "version", "count", "for_each", "providers", "depends_on", "lifecycle", "locals"}
}
