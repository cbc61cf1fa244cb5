package jsontree

import (
	"maps"
	"slices"
)

// Prune deletes from object the members that say nothing: nulls, empty lists, and objects that
// are empty once they are pruned themselves. It does not look inside lists.
func Prune(object map[string]any) {
	maps.DeleteFunc(object, func(_ string, member any) bool {
		if inner, ok := member.(map[string]any); ok {
			Prune(inner)
		}
		return IsEmpty(member)
	})
}

// IsEmpty reports whether node is null, an empty list or an empty object.
func IsEmpty(node any) bool {
	switch node := node.(type) {
	case map[string]any:
		return len(node) == 0
	case []any:
		return len(node) == 0
	}
	return node == nil
}

// AnyLeaf reports whether test holds for some part of tree that is neither a list nor an object.
func AnyLeaf(tree any, test func(leaf any) bool) bool {
	switch node := tree.(type) {
	case map[string]any:
		for _, child := range node {
			if AnyLeaf(child, test) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(node, func(child any) bool { return AnyLeaf(child, test) })
	}
	return test(tree)
}

// AnyTrue reports whether a tree of marks, such as a plan's after_unknown, marks anything.
func AnyTrue(marks any) bool {
	return AnyLeaf(marks, func(leaf any) bool { return leaf == true })
}
