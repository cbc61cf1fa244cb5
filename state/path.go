package state

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Path leads into a value: a string key for an attribute or a map's member, an index for a list's element.
type Path []Key

// String returns the path as a query spells it, such as `disk[0].tags["a.b"]`.
func (p Path) String() string {
	var b strings.Builder
	for _, key := range p {
		if name, ok := key.AsString(); ok && hclsyntax.ValidIdentifier(name) {
			b.WriteString("." + name)
		} else {
			b.WriteString(key.String())
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

func (p Path) hasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}
