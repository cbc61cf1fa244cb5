package arguments

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

var errNotUTF8 = errors.New("it has text that is not valid UTF-8; encode binary data as base64")

// encode gives a Go value as JSON. encoding/json decides the shape; a second
// pass corrects or refuses what it would change silently.
func encode(value any) (text string, sensitive bool, err error) {
	first, err := json.Marshal(value)
	if err == nil {
		err = textfile.CheckJSON(first)
	}
	if err != nil {
		return "", false, err
	}
	tree, err := jsontree.Parse(first)
	var c corrector
	tree = c.correct(reflect.ValueOf(value), tree)
	return string(jsontree.Marshal(tree)), c.sensitive, errors.Join(err, c.err)
}

// corrector restores what encoding/json loses of a value, and notes whether it is
// sensitive or cannot be sent.
type corrector struct {
	sensitive bool
	err       error
}

// correct walks a Go value beside its JSON, and returns the corrected JSON.
func (c *corrector) correct(v reflect.Value, node any) any {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || !v.CanInterface() {
		return node
	}
	switch value := v.Interface().(type) {
	case big.Int:
		return json.Number(value.String())
	case big.Float:
		if value.IsInf() {
			c.err = errors.New("it has an infinite number")
		}
		return json.Number(value.Text('f', -1))
	case big.Rat:
		digits, exact := value.FloatPrec()
		if !exact {
			c.err = errors.New("it has a fraction with no exact decimal form")
		}
		return json.Number(value.FloatString(digits))
	case plans.Value:
		return c.reveal(value)
	case state.Value:
		c.sensitive = c.sensitive || value.IsSensitive()
		text, _ := value.Reveal().MarshalJSON()
		return c.reveal(plans.NewValue(text, false))
	case plans.Output:
		return c.reveal(value.Value)
	}
	if pointer := reflect.PointerTo(v.Type()); pointer.Implements(reflect.TypeFor[json.Marshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return node
	}
	list, _ := node.([]any)
	object, _ := node.(map[string]any)
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			c.err = errNotUTF8
		}
	case reflect.Slice, reflect.Array:
		for i := range list {
			list[i] = c.correct(v.Index(i), list[i])
		}
	case reflect.Map:
		for key, entry := range v.Seq2() {
			c.correct(key, nil)
			c.correctMember(object, keyText(key), entry)
		}
	case reflect.Struct:
		c.correctStruct(v, object)
	}
	return node
}

func keyText(key reflect.Value) string {
	if key.Kind() == reflect.String {
		return key.String()
	}
	if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](key); ok {
		text, _ := marshaler.MarshalText()
		return string(text)
	}
	return fmt.Sprintf("%d", key.Interface())
}

func (c *corrector) correctMember(object map[string]any, name string, v reflect.Value) {
	if member, ok := object[name]; ok {
		object[name] = c.correct(v, member)
	}
}

func (c *corrector) correctStruct(v reflect.Value, object map[string]any) {
	// Of the fields that share a name, encoding/json writes the least deeply embedded.
	written := map[string][]int{}
	for _, field := range reflect.VisibleFields(v.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			name = field.Name
		}
		if other, ok := written[name]; field.IsExported() && (!ok || len(field.Index) < len(other)) {
			written[name] = field.Index
		}
	}
	if len(written) == 0 && v.NumField() > 0 {
		c.err = fmt.Errorf("its type %s has no exported fields, so it would arrive empty", v.Type())
	}
	for name, index := range written {
		if field, err := v.FieldByIndexErr(index); err == nil {
			c.correctMember(object, name, field)
		}
	}
}

func (c *corrector) reveal(value plans.Value) (tree any) {
	c.sensitive = c.sensitive || value.IsSensitive()
	revealed, err := value.Reveal()
	if err == nil && !value.IsKnown() {
		err = errors.New("it is not known until apply")
	}
	if err == nil {
		err = revealed.Decode(&tree)
	}
	if err != nil {
		c.err = err
	}
	return tree
}
