package roots

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
)

// Order says which of two roots goes first, when one depends on the other.
type Order int

// The orders.
const (
	// Forward takes a root after those that it depends on, and after the variants in its After, as an apply must.
	Forward Order = iota
	// Reverse takes it before those that it depends on, as a destroy must. After still holds: see [CheckDestroyOrder].
	Reverse
	// Unordered takes the roots as they are listed.
	Unordered
	// ByDependencies is Forward without After, which is all that a plan needs.
	ByDependencies
)

// Graph hands out roots, by their index, as the ones before them finish. The same
// calls always get the same answers. It is not safe for concurrent use.
type Graph struct {
	// The nodes are the roots, and after them a gate for each variant that some root comes after.
	roots int
	// waitsFor counts each node's unfinished prerequisites.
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
	withVariants := order == Forward || order == Reverse && len(newGraph(roots, order, true).sorted()) == len(roots)
	return newGraph(roots, order, withVariants)
}

// CheckDestroyOrder refuses roots that cannot be destroyed both before their dependencies and after their
// earlier variants. A graph of them would disregard After.
func CheckDestroyOrder(roots []Root) error {
	if len(newGraph(roots, Reverse, true).sorted()) == len(roots) {
		return nil
	}
	return diags.Failure(&diags.InvalidArgumentsError{}, "The variants cannot be destroyed together",
		`A root depends on one of a variant that it comes "after", so it would have to go both first and last. Destroy one variant at a time, with -variant.`)
}

func newGraph(roots []Root, order Order, withVariants bool) *Graph {
	g := &Graph{roots: len(roots)}
	for range roots {
		g.addNode()
	}
	index := indexByName(roots)
	for i, root := range roots {
		for _, name := range root.Dependencies() {
			if other, listed := index[name]; listed && order == Reverse {
				g.addEdge(i, other)
			} else if listed && order != Unordered {
				g.addEdge(other, i)
			}
		}
	}
	if withVariants {
		g.addGates(roots)
	}
	for i, count := range g.waitsFor[:g.roots] {
		if count == 0 {
			g.ready = append(g.ready, i)
		}
	}
	return g
}

func (g *Graph) addNode() int {
	g.waitsFor = append(g.waitsFor, 0)
	g.followers = append(g.followers, nil)
	g.blockers = append(g.blockers, -1)
	return len(g.waitsFor) - 1
}

func (g *Graph) addEdge(first, second int) {
	g.followers[first] = append(g.followers[first], second)
	g.waitsFor[second]++
}

// addGates saves an edge from each root of one variant to each of the next.
func (g *Graph) addGates(roots []Root) {
	gates := map[string]int{}
	for i, root := range roots {
		if root.Variant == "" || root.ReadOnly {
			continue
		}
		if _, has := gates[root.Variant]; !has {
			gates[root.Variant] = g.addNode()
		}
		g.addEdge(i, gates[root.Variant])
	}
	for i, root := range roots {
		for _, variant := range root.After {
			if gate, has := gates[variant]; has && !root.ReadOnly {
				g.addEdge(gate, i)
			}
		}
	}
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
		if g.waitsFor[follower] == 0 && follower >= g.roots {
			g.Finish(follower, true)
		} else if g.waitsFor[follower] == 0 {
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

// Cycle returns the names along one cycle of dependencies and of variants that come after others, with the first again at the end, or nil.
func Cycle(roots []Root) []string {
	g := NewGraph(roots, Forward)
	g.sorted()
	index := indexByName(roots)
	isLeft := func(name string) bool {
		i, listed := index[name]
		return listed && g.waitsFor[i] > 0
	}
	// Every root that is left waits for another that is left.
	var trail []string
	for i := slices.IndexFunc(g.waitsFor[:g.roots], func(count int) bool { return count > 0 }); i >= 0; {
		name := roots[i].name()
		if start := slices.Index(trail, name); start >= 0 {
			return append(trail[start:], name)
		}
		trail = append(trail, name)
		names := roots[i].Dependencies()
		for _, other := range roots {
			if !other.ReadOnly && slices.Contains(roots[i].After, other.Variant) {
				names = append(names, other.name())
			}
		}
		i = index[names[slices.IndexFunc(names, isLeft)]]
	}
	return nil
}
