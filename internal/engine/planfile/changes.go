package planfile

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// The numbers of the fields that hold the changes.
const (
	changesField                                        protowire.Number = 3
	changeDeposed, changeProvider, changeBody, changeOf protowire.Number = 7, 8, 9, 13
	bodyAction, bodyValues                              protowire.Number = 1, 2
	bodySensitiveBefore, bodySensitiveAfter             protowire.Number = 3, 4
)

// Action is what a plan does to an object, in the file's own numbers.
type Action uint64

// The actions that tfrun tells apart. Those with higher numbers forget an object.
const (
	Create           Action = 1
	Update           Action = 3
	Delete           Action = 5
	DeleteThenCreate Action = 6
	CreateThenDelete Action = 7
)

// Change is the plan for one object. The values are in MessagePack.
type Change struct {
	Address, Deposed string
	// Provider is the address of its configuration.
	Provider      string
	Action        Action
	Before, After []byte
	// Sensitive holds the top attributes in which anything is sensitive.
	Sensitive map[string]bool
}

// Changes returns the changes of a readable plan.
func (f *File) Changes() (changes []Change, err error) {
	plan, err := f.Entry(changesEntry, MaxSize)
	for _, message := range protofield.Values(plan, changesField) {
		changes = append(changes, readChange(message))
	}
	return changes, err
}

func readChange(message []byte) Change {
	body := protofield.Value(message, changeBody)
	c := Change{
		Address:   string(protofield.Value(message, changeOf)),
		Deposed:   string(protofield.Value(message, changeDeposed)),
		Provider:  string(protofield.Value(message, changeProvider)),
		Action:    Action(protofield.Field{Value: protofield.Value(body, bodyAction)}.Varint()),
		Sensitive: map[string]bool{},
	}
	switch values := protofield.Values(body, bodyValues); {
	case len(values) == 2:
		c.Before = protofield.Value(values[0], 1)
		c.After = protofield.Value(values[1], 1)
	case len(values) == 1 && c.Action == Create:
		c.After = protofield.Value(values[0], 1)
	case len(values) == 1:
		c.Before = protofield.Value(values[0], 1)
	}
	for _, path := range append(protofield.Values(body, bodySensitiveBefore), protofield.Values(body, bodySensitiveAfter)...) {
		if steps := protofield.Values(path, 1); len(steps) > 0 {
			c.Sensitive[string(protofield.Value(steps[0], 1))] = true
		}
	}
	return c
}

// withChange returns a change's message with the action and the values of c.
func withChange(message []byte, c Change) []byte {
	body := protowire.AppendVarint(protowire.AppendTag(nil, bodyAction, protowire.VarintType), uint64(c.Action))
	body = append(body, protofield.Without(protofield.Value(message, changeBody), bodyAction, bodyValues)...)
	for _, value := range [][]byte{c.Before, c.After} {
		if value != nil {
			body = protofield.Append(body, bodyValues, protofield.Append(nil, 1, value))
		}
	}
	return protofield.Replace(message, changeBody, body)
}
