package message

import (
	"bytes"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Leaves is the known strings, numbers and booleans of a value, by which values are compared without their schema.
type Leaves map[Leaf]bool

// Leaf is one of them. Its path has no indexes, since the order of a set changes as its elements become known.
type Leaf struct{ Path, Text string }

// LeavesOf returns as much as can be read of a value.
func LeavesOf(value []byte) Leaves {
	leaves := Leaves{}
	_ = leaves.read(msgpack.NewDecoder(bytes.NewReader(value)), "")
	return leaves
}

func (l Leaves) read(d *msgpack.Decoder, path string) error {
	code, err := d.PeekCode()
	length := 0
	switch {
	case err != nil:
	case code == msgpcode.Nil || msgpcode.IsExt(code) || msgpcode.IsBin(code): // a null, an unknown value, or a type
		err = d.Skip()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		for length, err = d.DecodeMapLen(); length > 0 && err == nil; length-- {
			var key string
			if key, err = d.DecodeString(); err == nil {
				err = l.read(d, path+"."+key)
			}
		}
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		for length, err = d.DecodeArrayLen(); length > 0 && err == nil; length-- {
			err = l.read(d, path)
		}
	default:
		var leaf any
		if leaf, err = d.DecodeInterfaceLoose(); err == nil {
			l[Leaf{path, fmt.Sprint(leaf)}] = true
		}
	}
	return err
}

// MissingFrom counts the leaves that the other value lacks.
func (l Leaves) MissingFrom(other Leaves) (count int) {
	for leaf := range l {
		if !other[leaf] {
			count++
		}
	}
	return count
}

// Text returns the leaf at a path such as "tags.Name", or "".
func (l Leaves) Text(path string) string {
	for leaf := range l {
		if leaf.Path == "."+path {
			return leaf.Text
		}
	}
	return ""
}
