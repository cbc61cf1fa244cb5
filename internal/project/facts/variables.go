package facts

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/modules"
)

func variables(m *config.Module) []modules.Variable {
	all := []modules.Variable{}
	for _, name := range slices.Sorted(maps.Keys(m.Variables)) {
		all = append(all, variable(m, m.Variables[name]))
	}
	return all
}

func variable(m *config.Module, declared *config.Variable) modules.Variable {
	v := modules.Variable{
		Name: declared.Name, Type: "any", Description: declared.Description, Required: declared.Required,
		Sensitive: declared.Sensitive, Ephemeral: declared.Ephemeral, Place: place(declared.Range),
	}
	kind, defaults := cty.DynamicPseudoType, (*typeexpr.Defaults)(nil)
	if declared.Type != nil {
		v.Type = written(m, declared.Type)
		if textfile.CheckHCL([]byte(v.Type)) == nil { // in JSON it has yet to be parsed
			kind, defaults, _ = typeexpr.TypeConstraintWithDefaults(declared.Type) // the engine reports mistakes
		}
	}
	hidden := v.Sensitive || v.Ephemeral
	if hidden {
		defaults = nil
	}
	own := schemaOf(kind, defaults)
	if declared.Default != nil && !hidden {
		value, _ := declared.Default.Value(nil)
		v.Default = asJSON(value)
		own.Default = v.Default
	}
	for _, rule := range declared.Validations {
		v.Validations = append(v.Validations, written(m, config.Attribute(rule.Body, "error_message")))
		if listed := choices(declared.Name, config.Attribute(rule.Body, "condition")); listed != nil && !hidden {
			own.Enum = listed
		}
	}
	if string(v.Default) == "null" && own.Type != nil {
		own.Type = []any{own.Type, "null"}
	}
	own.Description = v.Description
	own.WriteOnly = hidden
	v.Schema = jsontree.Marshal(own)
	return v
}

// written gives a constant text, or else the expression as it is written. It may be nil.
func written(m *config.Module, expr hcl.Expression) string {
	if text, isConstant := config.Text(expr); isConstant || expr == nil {
		return text
	}
	return strings.Trim(strings.ReplaceAll(m.Source(expr.Range()), "\r\n", "\n"), `"`)
}

// asJSON gives nil for a value that is not known.
func asJSON(value cty.Value) json.RawMessage {
	text, _ := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	return text
}

// schema is the part of JSON Schema that the engine's types need.
type schema struct {
	// Type is a name, or a list of them. Items and Others are each a schema, or false.
	Type        any                `json:"type,omitempty"`
	Description string             `json:"description,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Enum        json.RawMessage    `json:"enum,omitempty"`
	WriteOnly   bool               `json:"writeOnly,omitempty"`
	PrefixItems []*schema          `json:"prefixItems,omitempty"`
	Items       any                `json:"items,omitempty"`
	MinItems    int                `json:"minItems,omitempty"`
	UniqueItems bool               `json:"uniqueItems,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Others      any                `json:"additionalProperties,omitempty"`
}

// schemaOf takes the defaults of the type's optional attributes, which may be nil.
func schemaOf(kind cty.Type, defaults *typeexpr.Defaults) *schema {
	defaults = cmp.Or(defaults, &typeexpr.Defaults{})
	switch {
	case kind == cty.String || kind == cty.Number:
		return &schema{Type: kind.FriendlyName()}
	case kind == cty.Bool:
		return &schema{Type: "boolean"}
	case kind.IsListType() || kind.IsSetType():
		return &schema{Type: "array", Items: schemaOf(kind.ElementType(), defaults.Children[""]), UniqueItems: kind.IsSetType()}
	case kind.IsMapType():
		return &schema{Type: "object", Others: schemaOf(kind.ElementType(), defaults.Children[""])}
	case kind.IsTupleType():
		s := &schema{Type: "array", Items: false, MinItems: kind.Length()}
		for i, item := range kind.TupleElementTypes() {
			s.PrefixItems = append(s.PrefixItems, schemaOf(item, defaults.Children[strconv.Itoa(i)]))
		}
		return s
	case kind.IsObjectType():
		s := &schema{Type: "object", Properties: map[string]*schema{}}
		for _, name := range slices.Sorted(maps.Keys(kind.AttributeTypes())) {
			s.Properties[name] = schemaOf(kind.AttributeType(name), defaults.Children[name])
			if value, has := defaults.DefaultValues[name]; has {
				s.Properties[name].Default = asJSON(value)
			}
			if !kind.AttributeOptional(name) {
				s.Required = append(s.Required, name)
			}
		}
		return s
	}
	return &schema{}
}

// choices gives the list of a condition that is contains([...], var.NAME), or nil.
func choices(name string, condition hcl.Expression) json.RawMessage {
	call, _ := condition.(*hclsyntax.FunctionCallExpr)
	if call == nil || call.Name != "contains" || len(call.Args) != 2 {
		return nil
	}
	subject, _ := hcl.AbsTraversalForExpr(call.Args[1])
	list, mistakes := call.Args[0].Value(nil)
	if len(subject) != 2 || subject.RootName() != "var" || config.StepName(subject, 1) != name || mistakes.HasErrors() || !list.Type().IsTupleType() {
		return nil
	}
	return asJSON(list)
}
