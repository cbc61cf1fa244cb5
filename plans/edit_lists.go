package plans

import (
	"slices"
	"strconv"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// element is one of a list, with its index.
type element struct {
	markedTree
	index int
}

func elementsOf(list markedTree, length int) []element {
	elements := make([]element, length)
	for i := range elements {
		elements[i] = element{list.child(strconv.Itoa(i)), i}
	}
	return elements
}

// compareLists matches the elements by their values, since a set's have no place, and a list's shift when one is inserted.
func (d *differ) compareLists(at editPath, before, after []element) {
	waiting := map[string][]element{}
	for _, e := range before {
		text := string(jsontree.Marshal(e.node))
		waiting[text] = append(waiting[text], e)
	}
	partners := map[int]element{}
	taken := map[int]bool{}
	var unmatched []element
	isReordered, last := false, -1
	for _, e := range after {
		text := string(jsontree.Marshal(e.node))
		if len(waiting[text]) == 0 || jsontree.AnyTrue(e.unknown) {
			unmatched = append(unmatched, e)
			continue
		}
		twin := waiting[text][0]
		waiting[text] = waiting[text][1:]
		partners[e.index] = twin
		taken[twin.index] = true
		isReordered = isReordered || twin.index < last
		last = twin.index
	}
	gone := slices.DeleteFunc(slices.Clone(before), func(e element) bool { return taken[e.index] })
	for index, old := range pairUp(gone, unmatched, len(before) == len(after)) {
		partners[index] = old
		taken[old.index] = true
	}
	start := len(d.edits)
	for _, e := range gone {
		if !taken[e.index] {
			d.add(at.element(e.index), Edit{Kind: Removed, Before: jsontree.Marshal(d.masked(e.markedTree))})
		}
	}
	for _, e := range after {
		if old, paired := partners[e.index]; paired {
			d.compare(at.element(e.index), old.markedTree, e.markedTree)
		} else {
			d.add(at.element(e.index), Edit{Kind: Added, After: jsontree.Marshal(d.masked(e.markedTree))})
		}
	}
	if isReordered || len(d.edits) == start {
		d.add(at, Edit{Kind: Reordered})
	}
}

// pairUp gives, by the index of a new element, the old one that it is most like. Inplace says that the list keeps its length.
func pairUp(gone, come []element, inPlace bool) map[int]element {
	// Each is compared with so many of its neighbours.
	const reach = 50
	type candidate struct{ old, fresh, score int }
	var candidates []candidate
	facts := make([]map[string]bool, len(gone))
	for i, old := range gone {
		facts[i] = factsOf(old.node)
	}
	for j, e := range come {
		own := factsOf(e.node)
		for i := max(0, j-reach); i < min(len(gone), j+reach+1); i++ {
			shared := 0
			for fact := range own {
				if facts[i][fact] {
					shared++
				}
			}
			keepsPlace := inPlace && gone[i].index == e.index
			if shared > 0 && 2*shared >= min(len(own), len(facts[i])) || keepsPlace {
				candidates = append(candidates, candidate{i, j, 1000*shared - max(gone[i].index-e.index, e.index-gone[i].index)})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.score - a.score })
	pairs := map[int]element{}
	used := map[int]bool{}
	for _, c := range candidates {
		if _, paired := pairs[come[c.fresh].index]; !paired && !used[c.old] {
			pairs[come[c.fresh].index] = gone[c.old]
			used[c.old] = true
		}
	}
	return pairs
}

// factsOf lists an object's members that say something, each with its value.
func factsOf(node any) map[string]bool {
	facts := map[string]bool{}
	object, _ := node.(map[string]any)
	for name, member := range object {
		if member := canonical(member); member != nil {
			facts[name+"="+string(jsontree.Marshal(member))] = true
		}
	}
	return facts
}
