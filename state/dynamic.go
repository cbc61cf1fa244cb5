package state

import (
	"encoding/json"
	"slices"
	"strings"
)

// unwrapTypes decodes attributes, and replaces each {"value": V, "type": T} by V. The engine stores an attribute of
// dynamic type that way. No schema is needed to tell it from a real object with those two keys, because the engine
// sorts a real object's keys, and so writes "type" first.
//
// With topLevel, attributes of that shape are unwrapped in either order, so they survive a tool that sorts keys.
func unwrapTypes(raw string, topLevel bool) any {
	dec := json.NewDecoder(strings.NewReader(raw))
	dec.UseNumber()
	var next func(depth int) any
	next = func(depth int) any {
		token, _ := dec.Token() // raw is always valid.
		switch token {
		case json.Delim('['):
			list := []any{}
			for dec.More() {
				list = append(list, next(depth+1))
			}
			_, _ = dec.Token()
			return list
		case json.Delim('{'):
			object := map[string]any{}
			last := ""
			for dec.More() {
				last, _ = next(depth).(string)
				object[last] = next(depth + 1)
			}
			_, _ = dec.Token()
			value, ok := object["value"]
			if ok && len(object) == 2 && isType(object["type"]) && (last == "type" || topLevel && depth == 1) {
				return value
			}
			return object
		}
		return token
	}
	return next(0)
}

func isType(t any) bool {
	switch t := t.(type) {
	case string:
		return slices.Contains([]string{"string", "number", "bool", "dynamic"}, t)
	case []any:
		if len(t) >= 2 {
			kind, _ := t[0].(string)
			return slices.Contains([]string{"list", "set", "map", "tuple", "object"}, kind)
		}
	}
	return false
}
