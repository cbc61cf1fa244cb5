package state

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// coerce turns the strings of a flat tree into the numbers and booleans that t has in their places. What does not
// convert is left for the decoder to refuse.
func coerce(tree any, t reflect.Type) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return tree
	}
	switch node := tree.(type) {
	case string:
		return coerceString(node, t)
	case []any:
		if t.Kind() == reflect.Map && len(node) == 0 {
			// Formats 1 and 2 store an empty map and an empty list alike.
			return map[string]any{}
		}
		if t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
			for i := range node {
				node[i] = coerce(node[i], t.Elem())
			}
		}
	case map[string]any:
		for name, child := range node {
			if member := memberType(t, name); member != nil {
				node[name] = coerce(child, member)
			}
		}
	}
	return tree
}

func coerceString(s string, t reflect.Type) any {
	zero := reflect.Zero(t)
	isNumber := zero.CanInt() || zero.CanUint() || zero.CanFloat() || t == reflect.TypeFor[json.Number]()
	switch {
	case s == "" && (isNumber || t.Kind() == reflect.Bool):
		return nil
	case t.Kind() == reflect.Bool:
		if b, err := strconv.ParseBool(s); err == nil {
			return b
		}
	case isNumber:
		var n json.Number
		if json.Unmarshal([]byte(s), &n) == nil && n != "" {
			return n
		}
	}
	return s
}

// memberType returns the type that encoding/json would decode the member into, or nil if it is best left alone.
func memberType(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		tag, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && strings.EqualFold(cmp.Or(tag, field.Name), name) && !strings.Contains(options, "string") {
			return field.Type
		}
	}
	return nil
}
