package protofield

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestFieldsLoseNoByteOfAnyInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.SliceOf(rapid.ByteRange(0, 40)).Draw(t, "message")
		all, err := Split(message)
		var joined []byte
		for _, f := range all {
			joined = append(joined, f.Raw...)
		}
		if !bytes.HasPrefix(message, joined) || (err == nil) != (len(joined) == len(message)) {
			t.Fatalf("got %x, %v", joined, err)
		}
	})
}
