package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// VariableFiles returns the module's files by name, cut down to the wanted variables and the locals that their
// rules use. They make a module that needs no init. Unchecked names the variables of which a rule had to be left out.
func (m *Module) VariableFiles(wanted func(name string) bool) (texts map[string][]byte, unchecked []string) {
	c := variableCut{module: m, wanted: wanted, locals: map[string]hcl.Expression{}, keptLocals: map[string]bool{}, keptRules: map[hcl.Range]bool{}}
	for _, block := range m.Blocks("locals") {
		attrs, _ := block.Body.JustAttributes() // the engine reports mistakes
		for name, attr := range attrs {
			c.locals[name] = attr.Expr
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Variables)) {
		for _, rule := range m.Variables[name].Validations {
			used := map[string]bool{}
			switch {
			case !wanted(name):
			case c.standsAlone(Attribute(rule.Body, "condition"), used) && c.standsAlone(Attribute(rule.Body, "error_message"), used):
				c.keptRules[rule.Body.MissingItemRange()] = true
				maps.Copy(c.keptLocals, used)
			default:
				unchecked = append(unchecked, name)
			}
		}
	}
	texts = map[string][]byte{}
	for _, file := range m.Files {
		name := filepath.Base(file.Body.MissingItemRange().Filename)
		if body, native := file.Body.(*hclsyntax.Body); native {
			texts[name] = c.native(body, file.Bytes)
		} else {
			texts[name] = c.inJSON(file.Body)
		}
	}
	return texts, slices.Compact(unchecked)
}

type variableCut struct {
	module     *Module
	wanted     func(name string) bool
	locals     map[string]hcl.Expression
	keptLocals map[string]bool
	// keptRules is keyed by a place that only that rule's body has.
	keptRules map[hcl.Range]bool
}

// standsAlone reports whether an expression needs no provider and no variable that is left out. It adds the locals that it needs to used.
func (c variableCut) standsAlone(expr hcl.Expression, used map[string]bool) bool {
	if expr == nil {
		return true
	}
	text := c.module.Source(expr.Range())
	if _, native := expr.(hclsyntax.Expression); strings.Contains(text, "provider::") || !native && textfile.CheckTemplate([]byte(text)) != nil {
		return false
	}
	for _, reference := range expr.Variables() {
		switch kind, name := reference.RootName(), StepName(reference, 1); {
		case kind == "path" || kind == "terraform" || kind == "var" && c.wanted(name) || kind == "local" && used[name]:
		case kind == "local":
			used[name] = true
			if !c.standsAlone(c.locals[name], used) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// native puts spaces in place of what is left out, so that the engine's errors name the lines of the real file.
func (c variableCut) native(body *hclsyntax.Body, source []byte) []byte {
	text := bytes.Clone(source)
	blank := func(place hcl.Range) {
		part := place.SliceBytes(text)
		for i := range part {
			if part[i] != '\n' {
				part[i] = ' '
			}
		}
	}
	for _, block := range body.Blocks {
		switch {
		case block.Type == "locals":
			for name, attr := range block.Body.Attributes {
				if !c.keptLocals[name] {
					blank(attr.Range())
				}
			}
		case block.Type == "variable" && c.wanted(block.Labels[0]):
			for _, rule := range block.Body.Blocks {
				if !c.keptRules[rule.Body.MissingItemRange()] {
					blank(rule.Range())
				}
			}
		default:
			blank(block.Range())
		}
	}
	return text
}

func (c variableCut) inJSON(body hcl.Body) []byte {
	members := func(body hcl.Body, keep func(name string) bool) map[string]any {
		kept := map[string]any{}
		attrs, _ := body.JustAttributes()
		for name, attr := range attrs {
			if keep(name) {
				kept[name] = json.RawMessage(c.module.Source(attr.Expr.Range()))
			}
		}
		return kept
	}
	isArgument := func(name string) bool { return name != "validation" }
	variables, locals := map[string]any{}, map[string]any{}
	for _, block := range Blocks(body, "locals") {
		maps.Copy(locals, members(block.Body, func(name string) bool { return c.keptLocals[name] }))
	}
	for _, block := range Blocks(body, "variable", "name") {
		rules := []any{}
		for _, rule := range Blocks(block.Body, "validation") {
			if c.keptRules[rule.Body.MissingItemRange()] {
				rules = append(rules, members(rule.Body, isArgument))
			}
		}
		if declaration := members(block.Body, isArgument); c.wanted(block.Labels[0]) {
			declaration["validation"] = rules
			variables[block.Labels[0]] = declaration
		}
	}
	blocks := map[string]any{"locals": locals}
	if len(variables) > 0 {
		blocks["variable"] = variables
	}
	return jsontree.Marshal(blocks)
}

// VariableOfRule names the variable that has a validation rule at the place, or gives "".
func (m *Module) VariableOfRule(file string, line, column int) string {
	for name, v := range m.Variables {
		for _, rule := range v.Validations {
			places := []hcl.Range{rule.DefRange}
			if condition := Attribute(rule.Body, "condition"); condition != nil {
				places = append(places, condition.Range())
			}
			if slices.ContainsFunc(places, func(r hcl.Range) bool { return r.Filename == file && holds(r, line, column) }) {
				return name
			}
		}
	}
	return ""
}

func holds(r hcl.Range, line, column int) bool {
	compare := func(pos hcl.Pos) int { return cmp.Or(cmp.Compare(line, pos.Line), cmp.Compare(column, pos.Column)) }
	return compare(r.Start) >= 0 && compare(r.End) <= 0
}
