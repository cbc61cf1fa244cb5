package roots

import "cmp"

const defaultJobs = 4

// Walk gives each root a turn, once those before it in the order have finished, and returns when all have.
// At most jobs steps run at once. Zero means four.
//
// The calls of turn are serial, and the blocker is as for [Graph.Take]. It returns the root's step, which runs in
// a goroutine of its own and reports whether it succeeded.
func Walk(roots []Root, order Order, jobs int, turn func(root, blocker int) (step func() bool)) {
	type ending struct {
		root      int
		succeeded bool
	}
	graph := NewGraph(roots, order)
	ended := make(chan ending)
	for running := 0; running > 0 || graph.Ready(); {
		if !graph.Ready() || running == cmp.Or(jobs, defaultJobs) {
			e := <-ended
			running--
			graph.Finish(e.root, e.succeeded)
			continue
		}
		i, blocker := graph.Take()
		step := turn(i, blocker)
		running++
		go func() { ended <- ending{i, step()} }()
	}
}
