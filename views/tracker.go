package views

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/plans"
)

// OperationState is how far one planned operation has come.
type OperationState string

// The states. No operation is waiting or running once the run has finished.
const (
	OperationWaiting      OperationState = "waiting"
	OperationRunning      OperationState = "running"
	OperationDone         OperationState = "done"
	OperationFailed       OperationState = "failed"
	OperationNeverStarted OperationState = "never_started"
	// OperationUnknown means that the engine never told how the operation ended.
	OperationUnknown OperationState = "unknown"
)

// TrackedOperation is one planned operation. A replacement is two of them.
type TrackedOperation struct {
	Address string
	// Action is create, update, delete, import, forget or invoke.
	Action plans.Action
	State  OperationState
	// Started is zero until the operation starts. Elapsed grows while it runs.
	Started time.Time
	Elapsed time.Duration
}

// Totals counts operations by their state.
type Totals struct {
	All, Waiting, Running, Done, Failed, NeverStarted, Unknown int
}

// String gives, for example, "7 of 20 done, 3 running".
func (t Totals) String() string {
	text := fmt.Sprintf("%d of %d done", t.Done, t.All)
	add := func(n int, words string) {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, words)
		}
	}
	add(t.Running, "running")
	add(t.Failed, "failed")
	add(t.NeverStarted, "never started")
	add(t.Unknown, "unknown")
	return text
}

// Tracker is a view that knows how far an apply has come. Any goroutine may ask
// it while the run goes on. The zero value is ready, and serves one run at a time.
type Tracker struct {
	mu         sync.Mutex
	operations []TrackedOperation
	// places lists the indexes in operations of each address's.
	places map[string][]int
	counts map[OperationState]int
	// applying says that an apply step has begun, in this try or an earlier one.
	applying bool
	// hasWholePlan says that PlanReady has come. The apply of a saved plan lists its changes again after that.
	hasWholePlan bool
	// replanning says that a retry is making its plan. That waits in next, since it may never be applied.
	replanning bool
	next       []TrackedOperation
}

// Operations returns every planned operation, in the plan's order.
func (t *Tracker) Operations() []TrackedOperation {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := slices.Clone(t.operations)
	for i := range all {
		if all[i].State == OperationRunning {
			all[i].Elapsed = time.Since(all[i].Started)
		}
	}
	return all
}

// Totals counts the operations.
func (t *Tracker) Totals() Totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Totals{
		All:          len(t.operations),
		Waiting:      t.counts[OperationWaiting],
		Running:      t.counts[OperationRunning],
		Done:         t.counts[OperationDone],
		Failed:       t.counts[OperationFailed],
		NeverStarted: t.counts[OperationNeverStarted],
		Unknown:      t.counts[OperationUnknown],
	}
}

// Render implements [View].
func (t *Tracker) Render(_ context.Context, event Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch e := event.(type) {
	case Version:
		t.applying = false
		t.replanning = false
		t.dropPlan()
	case StepStarted:
		t.beginStep(e.Step)
	case PlannedChange:
		// All that there is of a plan that has no PlanReady, such as a remote one.
		if !t.hasWholePlan {
			t.plan(operationsOf(plans.Change{Address: e.Resource.Address, Action: e.Action}))
		}
	case PlanReady:
		t.dropPlan()
		t.hasWholePlan = true
		for _, change := range e.Plan.Changes {
			t.plan(operationsOf(change))
		}
		for _, address := range e.Plan.Invocations {
			t.plan(operationsOf(plans.Change{Address: address, Action: plans.Invoke}))
		}
	case Progress:
		if e.IsOperation() && e.Action != plans.Read && e.Action != plans.NoOp {
			t.progress(e)
		}
	case Finished:
		t.finish(e)
	}
	return nil
}

// operationsOf lists what the engine does for a change, in its order.
func operationsOf(change plans.Change) (operations []TrackedOperation) {
	var actions []plans.Action
	if change.Importing {
		actions = append(actions, plans.Import)
	}
	switch change.Action {
	case plans.Create, plans.Update, plans.Delete, plans.Forget, plans.Import, plans.Invoke:
		actions = append(actions, change.Action)
	case "remove":
		actions = append(actions, plans.Forget)
	case plans.CreateAndForget:
		actions = append(actions, plans.Create, plans.Forget)
	case plans.Replace:
		if change.CreateBeforeDestroy {
			actions = append(actions, plans.Create, plans.Delete)
		} else {
			actions = append(actions, plans.Delete, plans.Create)
		}
	}
	for _, action := range actions {
		operations = append(operations, TrackedOperation{Address: change.Address, Action: action, State: OperationWaiting})
	}
	return operations
}

func (t *Tracker) beginStep(step string) {
	switch step {
	case "plan":
		t.replanning = t.applying
		t.dropPlan()
	case "apply":
		if t.replanning {
			done := slices.DeleteFunc(t.operations, func(o TrackedOperation) bool { return o.State != OperationDone })
			t.replace(append(done, t.next...))
		}
		t.replanning = false
		t.applying = true
	}
}

func (t *Tracker) dropPlan() {
	t.hasWholePlan = false
	t.next = nil
	if !t.replanning {
		t.replace(nil)
	}
}

func (t *Tracker) plan(operations []TrackedOperation) {
	if t.replanning {
		t.next = append(t.next, operations...)
	} else {
		t.add(operations...)
	}
}

func (t *Tracker) replace(operations []TrackedOperation) {
	t.operations = nil
	t.places = nil
	t.counts = nil
	t.add(operations...)
}

func (t *Tracker) add(operations ...TrackedOperation) {
	if t.places == nil {
		t.places = map[string][]int{}
		t.counts = map[OperationState]int{}
	}
	for _, o := range operations {
		t.places[o.Address] = append(t.places[o.Address], len(t.operations))
		t.counts[o.State]++
		t.operations = append(t.operations, o)
	}
}

// find returns nil if no operation fits.
func (t *Tracker) find(address string, action plans.Action, state OperationState) *TrackedOperation {
	for _, i := range t.places[address] {
		if o := &t.operations[i]; o.Action == action && o.State == state {
			return o
		}
	}
	return nil
}

func (t *Tracker) set(o *TrackedOperation, state OperationState) {
	t.counts[o.State]--
	t.counts[state]++
	o.State = state
}

func (t *Tracker) progress(e Progress) {
	t.applying = true
	address, action := e.Resource.Address, e.Action
	if action == "remove" {
		action = plans.Forget
	}
	if e.Stage == StageStart {
		if t.find(address, action, OperationWaiting) == nil {
			t.add(TrackedOperation{Address: address, Action: action, State: OperationWaiting})
		}
		o := t.find(address, action, OperationWaiting)
		o.Started = e.Time
		t.set(o, OperationRunning)
		return
	}
	o := t.find(address, action, OperationRunning)
	if o == nil || e.Stage == StageProgress {
		return
	}
	o.Elapsed = e.Time.Sub(o.Started)
	if e.Stage == StageComplete {
		t.set(o, OperationDone)
	} else {
		t.set(o, OperationFailed)
	}
}

func (t *Tracker) finish(e Finished) {
	completed := map[Operation]bool{}
	for _, o := range e.Result.Completed {
		completed[Operation{Address: o.Address, Action: o.Action}] = true
	}
	accounted := e.Result.Errors.OutcomeUnknown == nil
	for i := range t.operations {
		o := &t.operations[i]
		// The engine does these without a word.
		silent := o.Action == plans.Import || o.Action == plans.Forget
		switch {
		case o.State == OperationRunning:
			o.Elapsed = e.Time.Sub(o.Started)
			t.set(o, OperationUnknown)
		case o.State != OperationWaiting:
		case t.applying && e.Result.Status == Succeeded, silent && completed[Operation{Address: o.Address, Action: o.Action}]:
			t.set(o, OperationDone)
		case t.applying && (silent || !accounted):
			t.set(o, OperationUnknown)
		default:
			t.set(o, OperationNeverStarted)
		}
	}
}
