package state

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Masked stands in for a sensitive value in the text and JSON of a [Value].
const Masked = "(sensitive value)"

// Value is an output, an instance's attributes or a part of them. The zero Value is null.
//
// Printing or marshalling it masks its sensitive parts. [Value.Decode] and [Value.Reveal] give the real ones.
type Value struct {
	// raw is compact JSON, decoded on each use: a tree of Go values would take many times the file's size.
	raw       string
	form      form
	sensitive []Path
}

// form says what raw still holds of the way that it was stored.
type form uint8

const (
	plainForm   form = iota
	flatForm         // Numbers and booleans are strings.
	typedForm        // Values of a dynamic type are wrapped together with that type.
	builtinForm      // As typedForm, in a resource whose attributes are known to be dynamic.
)

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.raw == "" || v.raw == "null" }

// isFlat reports whether the value was stored before Terraform 0.12, when numbers and booleans were strings.
func (v Value) isFlat() bool { return v.form == flatForm }

// IsSensitive reports whether the value, or any part of it, is masked.
func (v Value) IsSensitive() bool { return len(v.sensitive) > 0 }

// Reveal returns the value with nothing masked.
func (v Value) Reveal() Value {
	v.sensitive = nil
	return v
}

// Decode stores the value, sensitive parts included, in target, as encoding/json does. A number in an interface is a
// [json.Number]. The strings of a flat value convert to the numbers and booleans that target asks for.
func (v Value) Decode(target any) error {
	tree := v.tree()
	if v.isFlat() && target != nil {
		tree = coerce(tree, reflect.TypeOf(target))
	}
	err := jsontree.Decode(jsontree.Marshal(tree), target)
	if err != nil && v.IsSensitive() {
		// The decoder's message can quote the value.
		return fmt.Errorf("a sensitive value does not fit %T", target)
	}
	return err
}

// String returns the value as JSON, masked.
func (v Value) String() string {
	tree := v.tree()
	for _, path := range v.sensitive {
		tree = mask(tree, path)
	}
	return encode(tree)
}

// GoString keeps %#v from printing what String masks.
func (v Value) GoString() string { return v.String() }

// MarshalJSON returns the value, masked.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v.String()), nil }

// tree returns a fresh copy of the value, in encoding/json's types.
func (v Value) tree() any {
	if v.form == builtinForm || v.form == typedForm && strings.Contains(v.raw, `{"value":`) {
		return unwrapTypes(v.raw, v.form == builtinForm)
	}
	return jsontree.Tree(v.raw)
}

// part returns the piece of v's tree that lies at path as a Value.
func (v Value) part(path Path, tree any) Value {
	part := Value{raw: encode(tree)}
	if v.isFlat() {
		part.form = flatForm
	}
	for _, marked := range v.sensitive {
		switch {
		case path.hasPrefix(marked):
			part.sensitive = []Path{{}}
			return part
		case marked.hasPrefix(path):
			part.sensitive = append(part.sensitive, marked[len(path):])
		}
	}
	return part
}

// hides reports whether path lies within a sensitive part, so that even the keys found there are secret.
func (v Value) hides(path Path) bool { return slices.ContainsFunc(v.sensitive, path.hasPrefix) }

func mask(tree any, path Path) any {
	if len(path) == 0 {
		return Masked
	}
	switch node := tree.(type) {
	case map[string]any:
		name, ok := path[0].AsString()
		if !ok {
			return Masked
		}
		if child, ok := node[name]; ok {
			node[name] = mask(child, path[1:])
		}
	case []any:
		i, ok := path[0].AsInt()
		if !ok {
			// The path names an element of a set by its value.
			return Masked
		}
		if i < len(node) {
			node[i] = mask(node[i], path[1:])
		}
	}
	return tree
}

// encode writes a tree of encoding/json's types, which cannot fail.
func encode(tree any) string { return string(jsontree.Marshal(tree)) }
