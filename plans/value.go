package plans

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// Masked is the string that stands in for a sensitive part of a [Value].
const Masked = redact.Mask

// Value is an attribute or output value, parts of which may be sensitive or not
// known until apply. Printing, logging and marshalling show [Masked] for the
// first and null for the second. The zero Value is null.
type Value struct {
	// text is behind a pointer, which fmt does not follow even by reflection.
	text *string
	// The marks mirror the value's shape, with true at each marked part.
	sensitive, unknown string
	// withheld says that text is already masked, as in a journal.
	withheld bool
}

// NewValue wraps JSON text.
func NewValue(text json.RawMessage, sensitive bool) Value {
	return newValue(text, json.RawMessage(strconv.FormatBool(sensitive)), nil)
}

func newValue(text, sensitive, unknown json.RawMessage) Value {
	v := Value{sensitive: marks(sensitive), unknown: marks(unknown)}
	if s := string(text); s != "" && s != "null" {
		v.text = &s
	}
	return v
}

// marks returns "" for a tree that marks nothing.
func marks(tree json.RawMessage) string {
	text := string(tree)
	if text == "true" || strings.Contains(text, "true") && jsontree.AnyTrue(jsontree.Tree(text)) {
		return text
	}
	return ""
}

func (v Value) raw() string {
	if v.text == nil {
		return "null"
	}
	return *v.text
}

// IsNull reports whether the value is known to be null.
func (v Value) IsNull() bool { return v.text == nil && v.unknown == "" }

// IsKnown reports whether every part is known before apply.
func (v Value) IsKnown() bool { return v.unknown == "" }

// UnknownAttributes names, in order, the attributes of an object that are not wholly known before apply.
func (v Value) UnknownAttributes() []string {
	marks, _ := jsontree.Tree(v.unknown).(map[string]any)
	maps.DeleteFunc(marks, func(_ string, mark any) bool { return !jsontree.AnyTrue(mark) })
	return slices.Sorted(maps.Keys(marks))
}

// IsSensitive reports whether any part is sensitive.
func (v Value) IsSensitive() bool { return v.sensitive != "" }

// Get descends by attribute names, map keys and list indexes, and gives null
// where there is nothing.
func (v Value) Get(path ...string) Value {
	at := v.tree()
	for _, step := range path {
		if v.withheld && at.sensitive == true {
			break
		}
		at = at.child(step)
	}
	part := newValue(jsontree.Marshal(at.node), jsontree.Marshal(at.sensitive), jsontree.Marshal(at.unknown))
	part.withheld = v.withheld && part.IsSensitive()
	return part
}

// markedTree is a decoded value, or a part of one, with its marks.
type markedTree struct{ node, sensitive, unknown any }

func (v Value) tree() markedTree {
	return markedTree{jsontree.Tree(v.raw()), jsontree.Tree(v.sensitive), jsontree.Tree(v.unknown)}
}

func (t markedTree) child(step string) markedTree {
	return markedTree{child(t.node, step), markOf(t.sensitive, step), markOf(t.unknown, step)}
}

func child(node any, step string) any {
	switch node := node.(type) {
	case map[string]any:
		return node[step]
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node) {
			return node[i]
		}
	}
	return nil
}

// markOf descends a tree of marks, in which true covers everything below it.
func markOf(mark any, step string) any {
	if mark == true {
		return true
	}
	return child(mark, step)
}

var errWithheld = errors.New("the sensitive value is not available: it was masked before it was stored")

// Reveal returns the value with nothing masked. It fails for a sensitive value
// that came from a journal or an event stream, since those hold only the mask.
func (v Value) Reveal() (Value, error) {
	if v.withheld {
		return v, errWithheld
	}
	v.sensitive = ""
	return v, nil
}

// Decode stores the value as encoding/json would, with unknown parts as null,
// and numbers as json.Number in an interface. So that a mask is never taken for
// data, it refuses a value with a sensitive part: use Get to pick another part,
// or Reveal.
func (v Value) Decode(into any) error {
	if v.IsSensitive() {
		return errors.New("the value is sensitive; call Reveal to decode it")
	}
	return jsontree.Decode([]byte(v.raw()), into)
}

// MarshalJSON writes the value with its sensitive parts masked.
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.IsSensitive() {
		return []byte(v.raw()), nil
	}
	return jsontree.Marshal(mask(jsontree.Tree(v.raw()), jsontree.Tree(v.sensitive))), nil
}

func mask(node, mark any) any {
	if mark == true && node != nil {
		return Masked
	}
	switch node := node.(type) {
	case map[string]any:
		for k, v := range node {
			node[k] = mask(v, child(mark, k))
		}
	case []any:
		for i, v := range node {
			node[i] = mask(v, child(mark, strconv.Itoa(i)))
		}
	}
	return node
}

// String gives the masked value as JSON that is safe on a terminal.
func (v Value) String() string {
	text, _ := v.MarshalJSON()
	return safetext.Terminal(string(text))
}

// Format prints the masked value under every verb.
func (v Value) Format(f fmt.State, _ rune) { fmt.Fprint(f, v.String()) }

// LogValue gives slog the masked value.
func (v Value) LogValue() slog.Value { return slog.StringValue(v.String()) }

// Conceal returns the value with each string, number or map for which isSecret
// holds marked sensitive too. A map is judged by its keys.
func (v Value) Conceal(isSecret func(text string) bool) Value {
	if v.text != nil {
		v.sensitive = marks(jsontree.Marshal(conceal(jsontree.Tree(*v.text), jsontree.Tree(v.sensitive), isSecret)))
	}
	return v
}

// conceal returns the marks for node.
func conceal(node, mark any, isSecret func(string) bool) any {
	if mark == true {
		return true
	}
	switch node := node.(type) {
	case string:
		return isSecret(node)
	case json.Number:
		return isSecret(node.String())
	case []any:
		parts := make([]any, len(node))
		for i, v := range node {
			parts[i] = conceal(v, child(mark, strconv.Itoa(i)), isSecret)
		}
		return parts
	case map[string]any:
		parts, _ := mark.(map[string]any)
		if parts == nil {
			parts = map[string]any{}
		}
		for k, v := range node {
			if isSecret(k) {
				return true
			}
			if part := conceal(v, parts[k], isSecret); jsontree.AnyTrue(part) {
				parts[k] = part
			}
		}
		return parts
	}
	return mark
}

// stored is a Value in a journal or an event: masked, with its marks beside it.
type stored struct {
	Value     json.RawMessage `json:"value"`
	Sensitive json.RawMessage `json:"sensitive,omitempty"`
	Unknown   json.RawMessage `json:"unknown,omitempty"`
}

func (v Value) store() stored {
	text, _ := v.MarshalJSON()
	return stored{text, json.RawMessage(v.sensitive), json.RawMessage(v.unknown)}
}

func (s stored) load() Value {
	v := newValue(s.Value, s.Sensitive, s.Unknown)
	v.withheld = v.IsSensitive()
	return v
}
