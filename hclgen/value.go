package hclgen

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/state"
)

const (
	// maxDepth leaves room, below what tfrun will parse, for the blocks around a value.
	maxDepth    = textfile.MaxDepth - 6
	maxProblems = 20
	// maxLine is the longest list that stays on one line.
	maxLine = 80
)

// Marshal returns v as an expression. It takes what encoding/json decodes, [json.Number] included, and also the other
// numeric types, math/big's Int and Float, slices, maps, tagged structs, text and JSON marshalers, and an [Expr] at
// any depth. Nil is null. The error is a [*diags.Error].
func Marshal(v any) ([]byte, error) {
	var e encoder
	text := e.any(v)
	if len(e.problems) > 0 {
		var ds diags.Diagnostics
		for _, problem := range e.problems {
			ds.Fail(&diags.InvalidConfigError{}, "Invalid value", problem)
		}
		return nil, ds.Err()
	}
	return hclwrite.Format([]byte(text)), nil
}

// encoder writes Go values as unindented HCL, and collects their references and mistakes.
type encoder struct {
	refs     [][]string
	problems []string
	// path leads to the value being written, for messages.
	path []string
	// open holds the pointers, maps and slices that contain it.
	open map[identity]bool
	// size counts what was written, since values that share parts can expand exponentially.
	size int
}

type identity struct {
	at     uintptr
	length int
	kind   reflect.Type
}

func (e *encoder) problem(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if where := strings.TrimPrefix(strings.Join(e.path, ""), "."); where != "" {
		text = fmt.Sprintf("%.200s: %s", where, text)
	}
	if len(e.problems) < maxProblems {
		e.problems = append(e.problems, text)
	}
}

func (e *encoder) expr(text string, compound bool) Expr {
	return Expr{&node{text: text, refs: e.refs, problems: e.problems, compound: compound}}
}

// at runs write with one more step on the path.
func (e *encoder) at(step string, write func()) {
	e.path = append(e.path, step)
	write()
	e.path = e.path[:len(e.path)-1]
}

// within runs write unless v contains itself, or a limit is passed.
func (e *encoder) within(v reflect.Value, write func()) {
	if e.size > textfile.MaxSize || len(e.problems) >= maxProblems {
		return
	}
	if len(e.path) > maxDepth {
		e.problem("the value nests deeper than the limit of %d", maxDepth)
		return
	}
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice {
		id := identity{at: v.Pointer(), kind: v.Type()}
		if kind == reflect.Slice {
			id.length = v.Len()
		}
		if e.open[id] {
			e.problem("the value has a cycle: this %s contains itself", v.Type())
			return
		}
		if e.open == nil {
			e.open = map[identity]bool{}
		}
		e.open[id] = true
		defer delete(e.open, id)
	}
	e.grow(2 + 2*len(e.path))
	write()
}

func (e *encoder) grow(n int) {
	if e.size <= textfile.MaxSize && e.size+n > textfile.MaxSize {
		e.problem("the value is larger than the limit of %d MiB", textfile.MaxSize>>20)
	}
	e.size += n
}

func (e *encoder) any(v any) string { return e.value(reflect.ValueOf(v)) }

func encodeEach[T any](e *encoder, values []T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = e.any(v)
	}
	return texts
}

func (e *encoder) operand(v any) string {
	if x, ok := v.(Expr); ok && x.node != nil && x.node.compound {
		return "(" + e.any(v) + ")"
	}
	return e.any(v)
}

func (e *encoder) value(v reflect.Value) string {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.IsValid() && v.Type() == reflect.TypeFor[Expr]() && v.IsZero() {
		e.problem("an Expr is used before it is set")
	}
	text := "null"
	if !isNilValue(v) {
		e.within(v, func() { text = e.byType(v) })
	}
	if e.size > textfile.MaxSize {
		return "null" // Spares each enclosing level a copy of what is refused anyway.
	}
	return text
}

// byType writes the types that say for themselves what they stand for, and leaves the others to byKind.
func (e *encoder) byType(v reflect.Value) string {
	if v.Kind() == reflect.Pointer {
		return e.value(v.Elem())
	}
	// Through a pointer, methods with either kind of receiver are found.
	ptr := reflect.New(v.Type())
	ptr.Elem().Set(v)
	switch x := ptr.Interface().(type) {
	case *Expr:
		e.refs = append(e.refs, x.node.refs...)
		for _, problem := range x.node.problems {
			e.problem("%s", problem)
		}
		e.grow(len(x.node.text))
		return x.node.text
	case *Block, *Dynamic:
		e.problem("a nested block can stand only in a body, not within a value")
	case *FileRef:
		e.problem("a file is not a value; use its Text, Base64 or Path")
	case *json.Number:
		return e.number(string(*x))
	case *big.Int:
		return e.number(x.String())
	case *big.Float:
		return e.number(x.Text('g', -1))
	case *time.Duration:
		return e.quote(x.String())
	case *state.Value:
		if !x.IsSensitive() {
			return e.viaJSON(x)
		}
		e.problem("the value from state is sensitive; call its Reveal to write it into a configuration")
	case json.Marshaler, encoding.TextMarshaler:
		return e.viaJSON(x)
	default:
		return e.byKind(v)
	}
	return "null"
}

func (e *encoder) viaJSON(v any) (text string) {
	// A struct that embeds a nil marshaler has its method, and panics in it.
	defer func() {
		if cause := recover(); cause != nil {
			e.problem("marshalling %T panicked: %v", v, cause)
		}
	}()
	raw, err := json.Marshal(v)
	if err != nil {
		e.problem("%v", err)
	}
	return e.any(jsontree.Tree(raw))
}

func (e *encoder) byKind(v reflect.Value) string {
	kind := v.Kind()
	switch {
	case kind == reflect.String:
		return e.quote(v.String())
	case kind == reflect.Bool:
		return fmt.Sprint(v.Bool())
	case v.CanInt():
		return fmt.Sprint(v.Int())
	case v.CanUint() && kind != reflect.Uintptr:
		return fmt.Sprint(v.Uint())
	case v.CanFloat():
		// JSON's spelling is the shortest that reads back equal.
		raw, err := json.Marshal(v.Interface())
		if err != nil {
			e.problem("HCL has no number %v", v.Float())
		}
		return string(raw)
	case kind == reflect.Slice && v.Type().Elem() == reflect.TypeFor[byte]():
		e.problem("unsupported type %s; convert it to a string, or declare a File", v.Type())
	case kind == reflect.Slice, kind == reflect.Array:
		items := make([]string, v.Len())
		for i := range items {
			e.at(fmt.Sprintf("[%d]", i), func() { items[i] = e.value(v.Index(i)) })
		}
		return list(items)
	case kind == reflect.Map, kind == reflect.Struct:
		return e.object(v)
	default:
		e.problem("unsupported type %s", v.Type())
	}
	return "null"
}

func list(items []string) string {
	if line := strings.Join(items, ", "); len(items) < 2 || len(line) <= maxLine && !strings.Contains(line, "\n") {
		return "[" + line + "]"
	}
	return "[\n" + strings.Join(items, ",\n") + ",\n]"
}

var bareKey = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func (e *encoder) object(v reflect.Value) string {
	var b strings.Builder
	for _, m := range e.members(v) {
		if m.omitted() {
			continue
		}
		key := m.name
		switch {
		case m.isBlock || m.isLabel:
			e.problem("%s is tagged as a block or a label, but this struct is a value, not a body", cmp.Or(m.name, "a field"))
		case m.computed:
			key = "(" + key + ")"
		case !bareKey.MatchString(key) || isKeyword(key):
			key = e.quote(key)
		default:
			e.grow(len(key))
		}
		e.at("."+key, func() { b.WriteString(key + " = " + e.value(m.value) + "\n") })
	}
	if b.Len() == 0 {
		return "{}"
	}
	return "{\n" + b.String() + "}"
}

func (e *encoder) quote(s string) string {
	e.grow(len(s))
	if !utf8.ValidString(s) {
		e.problem("a string is not valid UTF-8; declare a File, and use its Base64")
		return `""`
	}
	return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes())
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?0*[0-9]{1,8})?$`)

// number writes the digits as they are given.
func (e *encoder) number(s string) string {
	e.grow(len(s))
	if !jsonNumber.MatchString(s) {
		e.problem("%.40q is not a number that HCL can hold", s)
	}
	return s
}

func isNil(v any) bool { return isNilValue(reflect.ValueOf(v)) }

func isNilValue(v reflect.Value) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Map, reflect.Slice}, v.Kind()) {
		return v.IsNil()
	}
	return !v.IsValid() || v.Type() == reflect.TypeFor[Expr]() && v.IsZero()
}
