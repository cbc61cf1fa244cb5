package refs

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/state"
)

// definitions holds a module's named values, by their names.
type definitions map[string]*definition

type definition struct {
	mentions []mention
	// arguments has the expressions under each [Ref.Argument].
	arguments map[string][]hcl.Expression
	place     hcl.Range
}

func (d *definition) isRepeated() bool {
	return d.arguments["count"] != nil || d.arguments["for_each"] != nil
}

// mention is a reference whose name has not been looked up.
type mention struct {
	Ref
	name string
}

func define(m *config.Module) definitions {
	defined := definitions{}
	for _, block := range m.Blocks("locals") {
		attrs, _ := block.Body.JustAttributes()
		for name, attr := range attrs {
			defined.at("local."+name, attr.Range).addExpression("value", attr.Expr)
		}
	}
	for _, block := range slices.Concat(m.Blocks("data", "type", "name"), m.Blocks("ephemeral", "type", "name"), m.Blocks("module", "name"), m.Blocks("output", "name")) {
		defined.at(block.Type+"."+strings.Join(block.Labels, "."), block.DefRange).addBody("", block.Body)
	}
	for _, block := range m.Blocks("resource", "type", "name") {
		defined.at(strings.Join(block.Labels, "."), block.DefRange).addBody("", block.Body)
	}
	for _, block := range m.Blocks("provider", "name") {
		defined.at(Providers, block.DefRange).addBody("", block.Body)
	}
	for name, variable := range m.Variables {
		defined.at("var."+name, variable.Range)
	}
	return defined
}

// at returns the definition to add to. An override file adds to the one that it overrides.
func (d definitions) at(name string, place hcl.Range) *definition {
	if d[name] == nil {
		d[name] = &definition{arguments: map[string][]hcl.Expression{}, place: place}
	}
	return d[name]
}

// addBody takes the name of the nested block at the top that the body is in, or "".
func (d *definition) addBody(top string, body hcl.Body) {
	attrs, _ := body.JustAttributes() // it complains of nested blocks, and gives the attributes
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		argument := top
		if top == "" || top == "lifecycle" {
			argument = name
		}
		if argument != "ignore_changes" && argument != "provider" && argument != "providers" { // which name no values
			d.addExpression(argument, attrs[name].Expr)
		}
	}
	native, _ := body.(*hclsyntax.Body)
	for i := 0; native != nil && i < len(native.Blocks); i++ {
		block, argument := native.Blocks[i], top
		if top == "" || top == "lifecycle" {
			argument = block.Type
		}
		if top == "" && block.Type == "dynamic" && len(block.Labels) == 1 {
			argument = block.Labels[0]
		}
		d.addBody(argument, block.Body)
	}
}

func (d *definition) addExpression(argument string, expr hcl.Expression) {
	d.arguments[argument] = append(d.arguments[argument], expr)
	continued := continuations(expr)
	for _, traversal := range expr.Variables() {
		m := mentionOf(traversal)
		if more, ok := continued[traversal.SourceRange()]; ok && m.Attribute == "" && m.Key == nil {
			m.Attribute, m.Member, m.SameKey = more.Attribute, more.Member, more.SameKey
		}
		m.Argument = argument
		d.mentions = append(d.mentions, m)
	}
}

// mentionOf takes a traversal apart into the name, an instance key and an attribute.
func mentionOf(traversal hcl.Traversal) mention {
	length := 2
	switch traversal.RootName() {
	case "each", "count":
		length = 1
	case "data", "ephemeral":
		length = 3
	}
	names := []string{traversal.RootName()}
	for step := 1; step < length; step++ {
		names = append(names, config.StepName(traversal, step))
	}
	m := mention{name: strings.Join(names, "."), Ref: Ref{Range: traversal.SourceRange()}}
	if length < len(traversal) {
		if index, ok := traversal[length].(hcl.TraverseIndex); ok {
			m.Key = keyOf(index.Key)
			length++
		}
	}
	m.Attribute = config.StepName(traversal, length)
	m.Member = config.StepName(traversal, length+1)
	return m
}

func keyOf(value cty.Value) *state.Key {
	switch {
	case value.IsNull():
	case value.Type() == cty.String:
		return new(state.StringKey(value.AsString()))
	case value.Type() == cty.Number:
		index, _ := value.AsBigFloat().Int64()
		return new(state.IntKey(int(index)))
	}
	return nil
}

// continuations finds what is taken of a name behind a computed index or a splat, by the name's place.
func continuations(expr hcl.Expression) map[hcl.Range]Ref {
	found := map[hcl.Range]Ref{}
	native, ok := expr.(hclsyntax.Expression)
	if !ok {
		return found
	}
	config.Visit([]hclsyntax.Node{native}, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.RelativeTraversalExpr:
			if index, ok := node.Source.(*hclsyntax.IndexExpr); ok {
				found[index.Collection.Range()] = Ref{Attribute: config.StepName(node.Traversal, 0), Member: config.StepName(node.Traversal, 1), SameKey: isOwnKey(index.Key)}
			}
		case *hclsyntax.SplatExpr:
			if each, ok := node.Each.(*hclsyntax.RelativeTraversalExpr); ok {
				found[node.Source.Range()] = Ref{Attribute: config.StepName(each.Traversal, 0)}
			}
		}
	})
	return found
}

func isOwnKey(expr hclsyntax.Expression) bool {
	key, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	if !ok {
		return false
	}
	name := key.Traversal.RootName() + "." + config.StepName(key.Traversal, 1)
	return name == "count.index" || name == "each.key"
}

// OutputsTaken names the outputs that a module takes from each of its terraform_remote_state
// blocks, by the block's label. A block from which it may take any has no entry.
func OutputsTaken(m *config.Module) map[string][]string {
	taken := map[string][]string{}
	for _, file := range m.Files {
		config.Visit(config.Syntax(file), func(node hclsyntax.Node) {
			reference, ok := node.(*hclsyntax.ScopeTraversalExpr)
			if !ok || reference.Traversal.RootName() != "data" || config.StepName(reference.Traversal, 1) != engine.RemoteStateType {
				return
			}
			name, found := config.StepName(reference.Traversal, 2), mentionOf(reference.Traversal)
			if found.Attribute != "outputs" {
				found.Member = ""
			}
			taken[name] = append(taken[name], found.Member)
		})
	}
	for name, outputs := range taken {
		slices.Sort(outputs)
		taken[name] = slices.Compact(outputs)
	}
	maps.DeleteFunc(taken, func(_ string, outputs []string) bool { return outputs[0] == "" })
	return taken
}

// TakesSettingsOf reports whether a module uses the arguments of one of its terraform_remote_state blocks, and not only what that reads.
func TakesSettingsOf(m *config.Module, name string) bool {
	isIt := func(found mention) bool {
		return found.name == "data."+engine.RemoteStateType+"."+name && slices.Contains([]string{"backend", "config", "workspace"}, found.Attribute)
	}
	for _, d := range define(m) {
		if slices.ContainsFunc(d.mentions, isIt) {
			return true
		}
	}
	return false
}
