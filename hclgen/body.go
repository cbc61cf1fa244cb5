package hclgen

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Block makes an entry of a body a nested block, not an attribute. A slice of them repeats the block, in order.
type Block struct {
	Labels []string
	Body   any
}

// Dynamic makes an entry of a body a dynamic block. Within Content, the entry's name is the iterator: for "ingress",
// Ref("ingress.value").
type Dynamic struct {
	ForEach any
	Content any
}

// sections joins the non-empty groups of lines in a body with blank lines.
func sections(groups ...string) string {
	return strings.Join(slices.DeleteFunc(groups, func(s string) bool { return s == "" }), "\n")
}

func block(header, body string) string {
	if body == "" {
		return header + " {}\n"
	}
	return header + " {\n" + body + "}\n"
}

// optionalBlock writes nothing for an empty body.
func optionalBlock(header, body string) string {
	if body == "" {
		return ""
	}
	return block(header, body)
}

// attribute writes one line, or nothing for nil.
func (e *encoder) attribute(name string, v any) (line string) {
	if !isNil(v) {
		e.at("."+name, func() { line = name + " = " + e.any(v) + "\n" })
	}
	return line
}

// setting writes one line, or nothing for a zero value.
func setting[T comparable](e *encoder, name string, v T) string {
	if v == *new(T) {
		return ""
	}
	return e.attribute(name, v)
}

// body writes the body of a top-level block, in which the reserved names have fields of their own.
func (e *encoder) body(v any, reserved ...string) string {
	return e.topMembers(e.members(reflect.ValueOf(v)), reserved...)
}

func (e *encoder) topMembers(members []member, reserved ...string) string {
	for _, m := range members {
		if slices.Contains(reserved, m.name) && !m.omitted() && !isNilValue(m.value) {
			e.problem("%q is a meta-argument; set it through the declaration's own field", m.name)
		}
	}
	labels, text := e.entries(members)
	if len(labels) > 0 {
		e.problem("only a nested block can have a label field")
	}
	return text
}

// entries writes attributes, and then nested blocks.
func (e *encoder) entries(members []member) (labels []string, text string) {
	var attributes strings.Builder
	var blocks []string
	for _, m := range members {
		switch {
		case m.isLabel && m.value.Kind() == reflect.String:
			labels = append(labels, m.value.String())
		case m.isLabel:
			e.problem("a label is a string, not %s", m.value.Type())
		case m.omitted() || isNilValue(m.value):
		case m.computed || !isName(m.name):
			e.problem("%.200q is not a valid name for an argument or a block", m.name)
		case m.isBlock || holdsBlocks(m.value):
			e.at("."+m.name, func() { blocks = append(blocks, e.blocks(m.name, m.value)...) })
		default:
			attributes.WriteString(e.attribute(m.name, m.value.Interface()))
		}
	}
	return labels, sections(append([]string{attributes.String()}, blocks...)...)
}

func holdsBlocks(v reflect.Value) bool {
	isBlock := func(t reflect.Type) bool {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return t == reflect.TypeFor[Block]() || t == reflect.TypeFor[Dynamic]()
	}
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return isBlock(v.Type())
	}
	if v.Type().Elem().Kind() != reflect.Interface {
		return isBlock(v.Type().Elem())
	}
	// One value among blocks is then reported, and never taken for a body.
	found := false
	for i := range v.Len() {
		if item := v.Index(i).Elem(); item.IsValid() {
			if !isBlock(item.Type()) {
				return false
			}
			found = true
		}
	}
	return found
}

// blocks writes the nested blocks that v stands for.
func (e *encoder) blocks(name string, v reflect.Value) (texts []string) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if isNilValue(v) {
		return nil
	}
	e.within(v, func() {
		switch v.Kind() {
		case reflect.Pointer:
			texts = e.blocks(name, v.Elem())
		case reflect.Slice, reflect.Array:
			for i := range v.Len() {
				e.at(fmt.Sprintf("[%d]", i), func() { texts = append(texts, e.blocks(name, v.Index(i))...) })
			}
		default:
			texts = []string{e.nested(name, v)}
		}
	})
	return texts
}

func (e *encoder) nested(name string, v reflect.Value) string {
	var given, labels []string
	var text string
	switch b := v.Interface().(type) {
	case Dynamic:
		return e.dynamic(name, b)
	case Block:
		given = b.Labels
		v = reflect.ValueOf(b.Body)
		e.within(v, func() { labels, text = e.entries(e.members(v)) })
	default:
		labels, text = e.entries(e.members(v))
	}
	for _, label := range slices.Concat(given, labels) {
		name += " " + e.quote(label)
	}
	return block(name, text)
}

func (e *encoder) dynamic(name string, d Dynamic) string {
	if d.ForEach == nil {
		e.problem("a Dynamic needs ForEach")
	}
	forEach := e.attribute("for_each", orEmpty(d.ForEach))
	outer := len(e.refs)
	var content string
	e.within(reflect.ValueOf(d.Content), func() { content = e.body(d.Content) })
	inner := slices.DeleteFunc(e.refs[outer:], func(ref []string) bool { return ref[0] == name })
	e.refs = e.refs[:outer+len(inner)]
	return block(`dynamic "`+name+`"`, sections(forEach, block("content", content)))
}

// orEmpty keeps a nil map or slice from being left out, which would turn no instances into one.
func orEmpty(collection any) any {
	switch v := reflect.ValueOf(collection); {
	case v.Kind() == reflect.Map && v.IsNil():
		return map[string]any{}
	case v.Kind() == reflect.Slice && v.IsNil():
		return []any{}
	}
	return collection
}
