package run

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// countLostDynamicBlocks makes it drift that a list has lost an element, if a
// dynamic block sets that list. A plan's JSON does not show dynamic blocks, so
// from it alone the element is taken for another resource's.
func countLostDynamicBlocks(drift []plans.Change, tree *config.Tree) {
	length := func(object plans.Value, name string) int {
		var list []any
		revealed, _ := object.Get(name).Reveal()
		_ = revealed.Decode(&list) // anything else has no elements
		return len(list)
	}
	for i, c := range drift {
		address, _ := state.ParseAddress(c.Address)
		drift[i].Expected = slices.DeleteFunc(c.Expected, func(name string) bool {
			return tree.HasDynamicBlock(address.Type, address.Name, name) && length(c.After, name) < length(c.Before, name)
		})
	}
}
