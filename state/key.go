package state

import (
	"cmp"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Key tells the instances of a resource or a module call apart: an index under count, a string under for_each. The
// zero Key is that of a block with neither.
type Key struct {
	kind  keyKind
	index int
	name  string
}

type keyKind uint8

const (
	noKey keyKind = iota
	intKey
	stringKey
)

// IntKey returns the key of an instance under count.
func IntKey(index int) Key { return Key{kind: intKey, index: index} }

// StringKey returns the key of an instance under for_each.
func StringKey(name string) Key { return Key{kind: stringKey, name: name} }

// IsZero reports whether there is no key.
func (k Key) IsZero() bool { return k.kind == noKey }

// AsInt returns the index, and whether k is one.
func (k Key) AsInt() (int, bool) { return k.index, k.kind == intKey }

// AsString returns the for_each key, and whether k is one.
func (k Key) AsString() (string, bool) { return k.name, k.kind == stringKey }

// String returns the key as it stands in an address: `[0]`, `["a"]` or nothing.
func (k Key) String() string {
	switch k.kind {
	case intKey:
		return "[" + strconv.Itoa(k.index) + "]"
	case stringKey:
		return "[" + string(hclwrite.TokensForValue(cty.StringVal(k.name)).Bytes()) + "]"
	}
	return ""
}

// Compare orders no key first, then indexes by number, then strings by their bytes.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.kind, other.kind), cmp.Compare(k.index, other.index), cmp.Compare(k.name, other.name))
}
