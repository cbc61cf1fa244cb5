// Package protofield reads and writes the fields of a protobuf message without its schema.
package protofield

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field is one field of a message. Both slices point into the message.
type Field struct {
	Number protowire.Number
	// Raw is the field with its tag. Value is its content, without a length.
	Raw, Value []byte
}

// Varint reads the content as a number.
func (f Field) Varint() uint64 {
	number, _ := protowire.ConsumeVarint(f.Value)
	return number
}

// Split returns a message's fields. With an error it returns those before the fault.
func Split(message []byte) ([]Field, error) {
	var all []Field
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
		all = append(all, Field{number, message[:size], value})
		message = message[size:]
	}
	return all, nil
}

// Values returns the content of each field with the number.
func Values(message []byte, number protowire.Number) (found [][]byte) {
	all, _ := Split(message)
	for _, f := range all {
		if f.Number == number {
			found = append(found, f.Value)
		}
	}
	return found
}

// Value returns the content of a field that does not repeat, or nil.
func Value(message []byte, number protowire.Number) []byte {
	if found := Values(message, number); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

// Append adds a field of bytes, text or a message.
func Append(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}

// Without returns a message that lacks the fields with these numbers.
func Without(message []byte, numbers ...protowire.Number) (rest []byte) {
	all, _ := Split(message)
	for _, f := range all {
		if !slices.Contains(numbers, f.Number) {
			rest = append(rest, f.Raw...)
		}
	}
	return rest
}

// Replace returns a message in which this is the only field with the number.
func Replace(message []byte, number protowire.Number, content []byte) []byte {
	return Append(Without(message, number), number, content)
}

// Each is [Split] for a message that need not fit in memory, of at most limit bytes. A field lasts until visit returns.
func Each(message io.Reader, limit int64, visit func(Field)) error {
	fields := bufio.NewScanner(message)
	fields.Buffer(make([]byte, 64<<10), int(limit))
	fields.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		_, _, size := protowire.ConsumeField(data)
		if size >= 0 {
			return size, data[:size], nil
		}
		if err := protowire.ParseError(size); len(data) > 0 && (atEnd || !errors.Is(err, io.ErrUnexpectedEOF)) {
			return 0, nil, err
		}
		return 0, nil, nil
	})
	for fields.Scan() {
		one, _ := Split(fields.Bytes()) // it is whole
		visit(one[0])
	}
	return fields.Err()
}
