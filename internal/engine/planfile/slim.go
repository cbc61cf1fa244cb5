package planfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"
)

// The engine's show decodes every object of a plan's states and changes, though most stay as they are.

const (
	driftField     protowire.Number = 18
	changeWasAt    protowire.Number = 14
	bodyImport     protowire.Number = 5
	refreshOnly                     = 2
	priorEntry                      = "tfstate"
	previousEntry                   = "tfstate-prev"
	leastWorthSlim                  = 1 << 20
)

// Slim returns two small plans that are only to be shown. The engine's diff of the first is that of this plan. Its JSON
// of the second has the same changes, drift and variables. Both are nil if this plan is small, or needs its states.
// They are one and the same unless an object has drifted by an edit.
func (f *File) Slim() (forDiff, forJSON *File, err error) {
	if !f.Readable || f.StateSize < leastWorthSlim || f.Mode == refreshOnly {
		return nil, nil, nil
	}
	var changes, thin []byte
	var thinning errgroup.Group
	thinning.Go(func() (err error) {
		thin, err = f.ThinPriorState()
		return err
	})
	changesErr := f.eachField(func(field protofield.Field) {
		if field.Number != changesField || !f.leavesAlone(field.Value) {
			changes = append(changes, field.Raw...)
		}
	})
	if err := errors.Join(changesErr, thinning.Wait()); err != nil {
		return nil, nil, err
	}
	forJSON = f.WithEntries(map[string][]byte{changesEntry: changes, previousEntry: thin})
	forDiff = forJSON.WithEntries(map[string][]byte{priorEntry: thin})
	if f.edited { // other objects may account for the drift
		return forDiff, forJSON, nil
	}
	return forDiff, forDiff, nil
}

// leavesAlone reports whether a change does nothing, to an object that has not drifted.
func (f *File) leavesAlone(change []byte) bool {
	body, address := protofield.Value(change, changeBody), string(protofield.Value(change, changeOf))
	wasAt := cmp.Or(string(protofield.Value(change, changeWasAt)), address)
	action := protofield.Field{Value: protofield.Value(body, bodyAction)}.Varint()
	return action == 0 && protofield.Values(body, bodyImport) == nil && wasAt == address && !f.drifted[address]
}

// ThinPriorState is [Thin] of [File.PriorState].
func (f *File) ThinPriorState() ([]byte, error) { return f.reduce(priorEntry, Thin) }

// ThinPreviousState is [Thin] of the state before the refresh.
func (f *File) ThinPreviousState() ([]byte, error) { return f.reduce(previousEntry, Thin) }

func (f *File) reduce(entry string, how func(io.Reader) ([]byte, error)) (state []byte, err error) {
	if f.archive == nil {
		return nil, ErrNotPlan
	}
	_, err = f.stream(entry, func(whole io.Reader) (err error) {
		state, err = how(whole)
		return err
	})
	return state, err
}

// Thin reads a state as a stream, and returns one with the same types and providers. It keeps one
// object of each, and all that have read other states. For an empty text the error is io.EOF.
func Thin(state io.Reader) ([]byte, error) {
	text := json.NewDecoder(state)
	seen := map[string]bool{}
	thin, err := readObject(text, "resources", func(map[string]json.RawMessage, int) (json.RawMessage, error) {
		resource, err := readObject(text, "instances", func(resource map[string]json.RawMessage, kept int) (instance json.RawMessage, err error) {
			if !readsState(resource) && (kept > 0 || seen[kindOf(resource)]) {
				return nil, text.Decode(new(struct{}))
			}
			seen[kindOf(resource)] = true
			return instance, text.Decode(&instance)
		})
		if string(resource["instances"]) == "[]" && seen[kindOf(resource)] {
			return nil, err
		}
		return jsontree.Marshal(resource), err
	})
	return jsontree.Marshal(thin), err
}

// BriefPriorState is [File.PriorState] with what brief makes of each object's attributes. It is read as a stream.
func (f *File) BriefPriorState(brief func(attributes json.RawMessage) json.RawMessage) ([]byte, error) {
	return f.reduce(priorEntry, func(state io.Reader) ([]byte, error) {
		text := json.NewDecoder(state)
		short, err := readObject(text, "resources", func(map[string]json.RawMessage, int) (json.RawMessage, error) {
			resource, err := readObject(text, "instances", func(map[string]json.RawMessage, int) (json.RawMessage, error) {
				instance := map[string]json.RawMessage{}
				err := text.Decode(&instance)
				if attributes := instance["attributes"]; attributes != nil {
					instance["attributes"] = brief(attributes)
				}
				delete(instance, "sensitive_attributes")
				return jsontree.Marshal(instance), err
			})
			return jsontree.Marshal(resource), err
		})
		return jsontree.Marshal(short), err
	})
}

func kindOf(resource map[string]json.RawMessage) string {
	return string(slices.Concat(resource["mode"], resource["type"], resource["provider"]))
}

func readsState(resource map[string]json.RawMessage) bool {
	return string(resource["type"]) == `"terraform_remote_state"`
}

// readObject reads an object, one of whose members is a long list. Element reads the next of that list, and returns nil to leave it out.
func readObject(text *json.Decoder, list string, element func(before map[string]json.RawMessage, kept int) (json.RawMessage, error)) (map[string]json.RawMessage, error) {
	if first, err := text.Token(); first != json.Delim('{') {
		return nil, cmp.Or(err, errors.New("it is not a state"))
	}
	members := map[string]json.RawMessage{}
	for text.More() {
		name, err := text.Token()
		var value json.RawMessage
		if err == nil && name == list {
			value, err = readList(text, func(kept int) (json.RawMessage, error) { return element(members, kept) })
		} else if err == nil {
			err = text.Decode(&value)
		}
		if err != nil {
			return nil, fmt.Errorf("reading a state: %s", err) //nolint:errorlint // an early end must not pass for an empty text
		}
		members[fmt.Sprint(name)] = value
	}
	if _, err := text.Token(); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return members, nil
}

func readList(text *json.Decoder, element func(kept int) (json.RawMessage, error)) (json.RawMessage, error) {
	if first, err := text.Token(); first != json.Delim('[') {
		return nil, cmp.Or(err, errors.New("a list is missing"))
	}
	kept := []json.RawMessage{}
	for text.More() {
		value, err := element(len(kept))
		if err != nil {
			return nil, err
		}
		if value != nil {
			kept = append(kept, value)
		}
	}
	_, err := text.Token()
	return jsontree.Marshal(kept), err
}
