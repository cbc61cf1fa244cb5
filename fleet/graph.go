package fleet

import "slices"

// graph hands out a request's roots, by index, in an order that suits the operation.
type graph struct {
	// waitsFor counts each root's unfinished prerequisites.
	waitsFor  []int
	followers [][]int
	ready     []int
}

func indexByName(roots []Root) map[string]int {
	index := make(map[string]int, len(roots))
	for i, root := range roots {
		index[root.name()] = i
	}
	return index
}

func newGraph(roots []Root, operation Operation) *graph {
	g := &graph{waitsFor: make([]int, len(roots)), followers: make([][]int, len(roots))}
	index := indexByName(roots)
	for i, root := range roots {
		for _, name := range root.dependencies() {
			first, second := index[name], i
			if operation == Destroy {
				first, second = second, first
			}
			if operation != Drift {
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

// take removes a root from those that are ready.
func (g *graph) take() int {
	i := g.ready[0]
	g.ready = g.ready[1:]
	return i
}

func (g *graph) finish(i int) {
	for _, follower := range g.followers[i] {
		if g.waitsFor[follower]--; g.waitsFor[follower] == 0 {
			g.ready = append(g.ready, follower)
		}
	}
}

// findCycle returns the names along one cycle, with the first again at the end, or nil.
func findCycle(roots []Root) []string {
	g, index := newGraph(roots, Apply), indexByName(roots)
	for len(g.ready) > 0 {
		g.finish(g.take())
	}
	// Every root that is left depends on another that is left.
	var trail []string
	for i := slices.IndexFunc(g.waitsFor, func(count int) bool { return count > 0 }); i >= 0; {
		name := roots[i].name()
		if start := slices.Index(trail, name); start >= 0 {
			return append(trail[start:], name)
		}
		trail = append(trail, name)
		names := roots[i].dependencies()
		i = index[names[slices.IndexFunc(names, func(name string) bool { return g.waitsFor[index[name]] > 0 })]]
	}
	return nil
}
