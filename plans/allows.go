package plans

import (
	"reflect"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Allows reports whether other is what v could turn out to be: the same wherever
// v is known. A value from a journal, whose sensitive parts are gone, allows none.
func (v Value) Allows(other Value) bool {
	return !v.withheld && !other.withheld && v.tree().allows(other.tree())
}

func (t markedTree) allows(other markedTree) bool {
	if t.unknown == true {
		return true
	}
	if steps, alike := partsOf(other, t); alike {
		return !slices.ContainsFunc(steps, func(step string) bool { return !t.child(step).allows(other.child(step)) })
	}
	return !jsontree.AnyTrue(other.unknown) && reflect.DeepEqual(t.node, other.node)
}
