package oplog

import (
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/plans"
)

// A call to a provider carries no address, and two creates can be alike in every byte. But the engine
// goes in a fixed order: it has the provider plan the object, prints its address, and has it created.
// So only one plan of a type is answered at a time, until the call to create arrives. That call then
// belongs to the last address of the type. The creates themselves still run side by side.

// longestTurn ends the wait for a call that does not come, as after an error in the configuration.
// The log may then be less clear, and [Log.Operations] says what it cannot tell.
const longestTurn = time.Second

type turn struct {
	typeName string
	action   plans.Action
}

type turns struct {
	mu sync.Mutex
	// taken has a channel for each turn that is taken, which is closed when it is passed on.
	taken map[turn]chan struct{}
	ended bool
}

// take waits for the turn, unless the engine gives up the call.
func (t *turns) take(which turn, abandoned <-chan struct{}) {
	for {
		passed := t.try(which)
		if passed == nil {
			return
		}
		select {
		case <-passed:
		case <-abandoned:
			return
		case <-time.After(longestTurn):
			t.release(which, passed)
		}
	}
}

// try takes the turn and returns nil, or returns what to wait for.
func (t *turns) try(which turn) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if passed := t.taken[which]; passed != nil || t.ended {
		return passed
	}
	if t.taken == nil {
		t.taken = map[turn]chan struct{}{}
	}
	t.taken[which] = make(chan struct{})
	return nil
}

// pass frees the turn, whoever has it.
func (t *turns) pass(which turn) { t.release(which, nil) }

// release frees the turn. If only is set, it does so only while that one holder has it.
func (t *turns) release(which turn, only chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if passed := t.taken[which]; passed != nil && (only == nil || only == passed) {
		close(passed)
		delete(t.taken, which)
	}
}

// end lets everybody go on, since an engine that is stopping begins no operation.
func (t *turns) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	for _, passed := range t.taken {
		close(passed)
	}
	t.taken = nil
}

func (t *turns) hasEnded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}
