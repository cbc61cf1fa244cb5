package all

import (
	"sync"
	"sync/atomic"

	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// unit is one root within a command, and how far it has come. Only its own step writes
// to it, and other steps read it only when the graph has put them after that one.
type unit struct {
	*setup
	// events is the command's stream.
	events *pump.Pump

	// plannedWith is what the root's saved plan was made with, if the command was given one.
	plannedWith journal.Request

	// outcome is that of the latest run.
	outcome Root
	// plan is the latest one that succeeded, until it is applied.
	plan *rootPlan
	// lends holds the outputs of that plan or of the apply. If it is nil, later roots read this root's outputs from its state.
	lends *outputs
	// stored and unplanned are for any goroutine: see [outputsOf] and [isNullByDesign].
	stored, unplanned cached[*outputs]

	// watched says that the root's plan may show it to read states that the selection did not see.
	// missed holds those, until the walk has put the root after their roots.
	watched bool
	missed  atomic.Pointer[[]roots.RemoteState]
	// learned holds the ones that have been added to RemoteStates.
	learned []roots.RemoteState

	// applied says that the root is done, and changed that its apply had changes.
	applied, changed bool
	// final says that its apply failed, and is not tried again.
	final bool
	// followsChange says that a root before it, at any distance, has been changed.
	followsChange bool
	// followsPlan says that a root before it, at any distance, has changes that are not applied yet.
	followsPlan bool
	// guesses holds the placeholders of its latest plan.
	guesses guesses
	// passedOver says why the latest walk did not run it.
	passedOver string
	// applies counts the run ids that it has used.
	applies int
}

func newUnit(root *setup, events *pump.Pump) *unit {
	return &unit{setup: root, events: events, outcome: Root{RootResult: skipped(root.Root)}}
}

func skipped(root roots.Root) views.RootResult {
	return views.RootResult{Name: root.Name, Dir: root.Folder(), Status: views.Skipped}
}

func (u *unit) passesChangeOn() bool { return u.changed || u.followsChange }

func (u *unit) passesPlanOn() bool {
	return u.followsPlan || u.plan != nil && u.plan.Changed || u.outcome.Status == views.Deferred
}

// cached holds the result of work that is done once.
type cached[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (c *cached[T]) get(work func() (T, error)) (T, error) {
	c.once.Do(func() { c.value, c.err = work() })
	return c.value, c.err
}
