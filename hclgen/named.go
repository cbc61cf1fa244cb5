package hclgen

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Variable is an input variable.
type Variable struct {
	Name        string
	Description string
	// Type is such as Code("list(string)").
	Type Expr
	// Default makes the variable optional. Use [Null] for a default of null.
	Default     any
	Sensitive   bool
	Ephemeral   bool
	NotNullable bool
	Validations []Condition
}

// Variable declares an input variable, and returns a reference to it.
func (c *Config) Variable(v Variable) Expr {
	d := newDeclaration(variableSection, "var", v.Name)
	if slices.Contains(moduleMetaArguments(), v.Name) {
		d.problem("%q is reserved, and cannot name a variable", v.Name)
	}
	lines := setting(&d.encoder, "description", v.Description) + d.attribute("type", v.Type)
	d.refs = nil // The words of a type are not references.
	if !isNil(v.Type) {
		expr, problems := hclsyntax.ParseExpression([]byte(v.Type.String()), "", hcl.InitialPos)
		if !problems.HasErrors() {
			_, _, problems = typeexpr.TypeConstraintWithDefaults(expr)
		}
		if problems.HasErrors() {
			d.problem("%.200s is not a type: %s", v.Type, problems[0].Detail)
		}
	}
	lines += d.attribute("default", orEmpty(v.Default))
	if len(d.refs) > 0 {
		d.problem("a default cannot refer to %s", strings.Join(d.refs[0], "."))
	}
	lines += setting(&d.encoder, "sensitive", v.Sensitive) + setting(&d.encoder, "ephemeral", v.Ephemeral)
	if v.NotNullable {
		lines += "nullable = false\n"
	}
	c.add(d, block(`variable "`+v.Name+`"`, sections(lines, d.conditions("validation", v.Validations))))
	return reference("var", v.Name)
}

// Local declares a local value, and returns a reference to it.
func (c *Config) Local(name string, value any) Expr {
	d := newDeclaration(localSection, "local", name)
	c.add(d, name+" = "+d.any(value)+"\n")
	return reference("local", name)
}

// Output is an output value.
type Output struct {
	Name          string
	Value         any
	Description   string
	Sensitive     bool
	DependsOn     []Expr
	Preconditions []Condition
}

// Output declares an output.
func (c *Config) Output(o Output) {
	d := newDeclaration(outputSection, "output", o.Name)
	lines := setting(&d.encoder, "description", o.Description) + "value = " + d.any(o.Value) + "\n" + setting(&d.encoder, "sensitive", o.Sensitive)
	c.add(d, block(`output "`+o.Name+`"`, sections(lines, d.conditions("precondition", o.Preconditions), d.dependsOn(o.DependsOn))))
}

// Export declares a value as both a local and an output, and returns a reference to the local.
func (c *Config) Export(o Output) Expr {
	local := c.Local(o.Name, o.Value)
	o.Value = local
	c.Output(o)
	return local
}

// ExportList adds items to a list that is both a local and an output, and returns a reference to the local. Several
// calls can build one list. The items of a call stay together and in order, and the calls are sorted by their text.
func (c *Config) ExportList(name string, items ...any) Expr {
	var e encoder
	texts := encodeEach(&e, items)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.items == nil {
		c.items = map[string][]Expr{}
	}
	c.items[name] = append(c.items[name], e.expr(strings.Join(texts, ",\n"), false))
	return reference("local", name)
}

func exportedList(name string, calls []Expr) []*declaration {
	calls = slices.DeleteFunc(slices.Clone(calls), func(x Expr) bool { return x.String() == "" && len(x.node.problems) == 0 })
	slices.SortFunc(calls, func(a, b Expr) int { return cmp.Compare(a.String(), b.String()) })
	var e encoder
	text := "[]"
	if len(calls) > 0 {
		text = "[\n" + strings.Join(encodeEach(&e, calls), ",\n") + ",\n]"
	}
	var scratch Config
	scratch.Export(Output{Name: name, Value: e.expr(text, false)})
	return scratch.declarations
}
