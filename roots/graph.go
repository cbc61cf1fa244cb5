package roots

import "slices"

// Order says which of two roots goes first, when one depends on the other.
type Order int

// The orders.
const (
	// Forward takes a root after those that it depends on, as an apply must.
	Forward Order = iota
	// Reverse takes it before them, as a destroy must.
	Reverse
	// Unordered takes the roots as they are listed.
	Unordered
)

// Graph hands out roots, by their index, as the ones before them finish. The same
// calls always get the same answers. It is not safe for concurrent use.
type Graph struct {
	// waitsFor counts each root's unfinished prerequisites.
	waitsFor  []int
	followers [][]int
	ready     []int
	// blockers holds, for each root, the index of one before it that did not succeed, or -1.
	blockers []int
}

func indexByName(roots []Root) map[string]int {
	index := make(map[string]int, len(roots))
	for i, root := range roots {
		index[root.name()] = i
	}
	return index
}

// NewGraph orders the roots. A dependency that is not among them is passed over.
func NewGraph(roots []Root, order Order) *Graph {
	g := &Graph{waitsFor: make([]int, len(roots)), followers: make([][]int, len(roots)), blockers: slices.Repeat([]int{-1}, len(roots))}
	index := indexByName(roots)
	for i, root := range roots {
		for _, name := range root.Dependencies() {
			first, listed := index[name]
			second := i
			if order == Reverse {
				first, second = second, first
			}
			if listed && order != Unordered {
				g.followers[first] = append(g.followers[first], second)
				g.waitsFor[second]++
			}
		}
	}
	for i, count := range g.waitsFor {
		if count == 0 {
			g.ready = append(g.ready, i)
		}
	}
	return g
}

// Ready reports whether [Graph.Take] has a root to give.
func (g *Graph) Ready() bool { return len(g.ready) > 0 }

// Take removes a root from those that are ready. The blocker is a root before it that
// did not succeed, or -1.
func (g *Graph) Take() (root, blocker int) {
	root = g.ready[0]
	g.ready = g.ready[1:]
	return root, g.blockers[root]
}

// Finish makes ready the roots that waited only for this one. Unless it succeeded, and
// had no blocker, they are blocked.
func (g *Graph) Finish(root int, succeeded bool) {
	blocker := g.blockers[root]
	if blocker < 0 && !succeeded {
		blocker = root
	}
	for _, follower := range g.followers[root] {
		if g.blockers[follower] < 0 {
			g.blockers[follower] = blocker
		}
		g.waitsFor[follower]--
		if g.waitsFor[follower] == 0 {
			g.ready = append(g.ready, follower)
		}
	}
}

// sorted finishes every root that is not in or after a cycle, and returns them in that order.
func (g *Graph) sorted() (order []int) {
	for g.Ready() {
		i, _ := g.Take()
		g.Finish(i, true)
		order = append(order, i)
	}
	return order
}

// Cycle returns the names along one cycle of dependencies, with the first again at the end, or nil.
func Cycle(roots []Root) []string {
	g := NewGraph(roots, Forward)
	g.sorted()
	index := indexByName(roots)
	isLeft := func(name string) bool {
		i, listed := index[name]
		return listed && g.waitsFor[i] > 0
	}
	// Every root that is left depends on another that is left.
	var trail []string
	for i := slices.IndexFunc(g.waitsFor, func(count int) bool { return count > 0 }); i >= 0; {
		name := roots[i].name()
		if start := slices.Index(trail, name); start >= 0 {
			return append(trail[start:], name)
		}
		trail = append(trail, name)
		names := roots[i].Dependencies()
		i = index[names[slices.IndexFunc(names, isLeft)]]
	}
	return nil
}
