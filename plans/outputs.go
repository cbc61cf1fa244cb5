package plans

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Outputs holds a root module's output values, by name.
type Outputs map[string]Output

// Output is one output value. Its JSON form is the engine's, without the value
// when any part of that is sensitive.
type Output struct {
	Value Value
	// Type is the engine's JSON description of the type, such as ["list","string"].
	Type json.RawMessage
}

type outputJSON struct {
	Sensitive bool            `json:"sensitive"`
	Type      json.RawMessage `json:"type,omitempty"`
	Value     json.RawMessage `json:"value,omitempty"`
}

// MarshalJSON leaves a sensitive value out.
func (o Output) MarshalJSON() ([]byte, error) {
	out := outputJSON{Sensitive: o.Value.IsSensitive(), Type: o.Type}
	if !out.Sensitive {
		out.Value = json.RawMessage(o.Value.raw())
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads an output as the engine writes it, in `output -json`, in
// its event stream and in a state file.
func (o *Output) UnmarshalJSON(data []byte) error {
	var in outputJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*o = Output{Value: NewValue(compact(in.Value), in.Sensitive), Type: compact(in.Type)}
	if in.Sensitive && in.Value == nil {
		o.Value = stored{Value: jsontree.Marshal(Masked), Sensitive: json.RawMessage("true")}.load()
	}
	return nil
}

func compact(text json.RawMessage) json.RawMessage {
	if text == nil {
		return nil
	}
	return jsontree.Marshal(text)
}

// Decode stores the outputs in a struct, whose fields name them as they would
// for encoding/json. Naming a sensitive output asks for its real value. A field
// with no output is an error, unless it is a pointer or tagged omitempty or
// omitzero. Any other target, such as a map, names nothing, so it is refused
// when an output is sensitive: call [Outputs.WithoutSensitive] or [Outputs.Reveal] first.
func (o Outputs) Decode(into any) error {
	target := reflect.TypeOf(into)
	if target == nil || target.Kind() != reflect.Pointer {
		return errors.New("decoding outputs needs a pointer")
	}
	chosen := map[string]json.RawMessage{}
	var errs []error
	if target.Elem().Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(target.Elem()) {
			errs = append(errs, o.choose(field, chosen))
		}
	} else {
		for name, output := range o {
			chosen[name] = json.RawMessage(output.Value.raw())
			if output.Value.IsSensitive() {
				errs = append(errs, fmt.Errorf("output %q is sensitive; name it in a struct, or call WithoutSensitive or Reveal first", name))
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return jsontree.Decode(jsontree.Marshal(chosen), into)
}

func (o Outputs) choose(field reflect.StructField, chosen map[string]json.RawMessage) error {
	tag := field.Tag.Get("json")
	name, options, _ := strings.Cut(tag, ",")
	if tag == "-" || !field.IsExported() || field.Anonymous && name == "" {
		return nil
	}
	if name == "" {
		name = field.Name
	}
	output, ok := o[name]
	if !ok {
		names := slices.Sorted(maps.Keys(o))
		i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
		switch {
		case i >= 0:
			output = o[names[i]]
		case field.Type.Kind() == reflect.Pointer || strings.Contains(options, "omit"):
			return nil
		default:
			return fmt.Errorf("there is no output %q for field %s; the outputs are %q", name, field.Name, names)
		}
	}
	value, err := output.Value.Reveal()
	if err != nil {
		return fmt.Errorf("output %q: %w", name, err)
	}
	chosen[name] = json.RawMessage(value.raw())
	return nil
}
