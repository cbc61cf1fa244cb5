package broker

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// rawCodec carries messages as *[]byte.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*v.(*[]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*[]byte) = data.Materialize()
	return nil
}

// field is one field of a protobuf message. Both slices point into the message.
type field struct {
	number protowire.Number
	// raw is the field with its tag; value is its content, without a length.
	raw, value []byte
}

// fields splits a message. With an error it returns the fields before the fault.
func fields(message []byte) ([]field, error) {
	var all []field
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return all, protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		value := message[tagSize:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		all = append(all, field{number, message[:size], value})
		message = message[size:]
	}
	return all, nil
}

// values returns the content of each field with the number.
func values(message []byte, number protowire.Number) (found [][]byte) {
	all, _ := fields(message)
	for _, f := range all {
		if f.number == number {
			found = append(found, f.value)
		}
	}
	return found
}

// value returns the content of a field that does not repeat, or nil.
func value(message []byte, number protowire.Number) []byte {
	if found := values(message, number); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

func appendField(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}
