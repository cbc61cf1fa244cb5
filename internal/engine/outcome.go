package engine

import (
	"errors"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Outcome is how one step went, as a [Stream] gathers it. Nothing in it is masked.
type Outcome struct {
	Step Step
	Exit Exit
	// Plan is the plan file that the step wrote or applied, or nil.
	Plan *planfile.Lazy
	// Held and Problems are not shown until the run knows that it will not try the step again.
	Held     []Line
	Problems diags.Diagnostics
	// Stderr is the end of the engine's stderr, and StreamPath the file that has its stdout.
	Stderr, StreamPath string

	// Spoke says that the engine printed something, and Working when it first did
	// something that needs the state's lock.
	Spoke   bool
	Working time.Time
	// Changed says that an apply began an operation.
	Changed bool
	// Completed lists the operations that ended well.
	Completed []views.Operation
	// Unfinished counts the operations on each address that began and did not end.
	Unfinished map[string]int
	// Outputs are an apply's, without the sensitive values.
	Outputs plans.Outputs
	// Provisioned says that a provisioner ran.
	Provisioned bool
	// StateLost is when the engine said that the backend did not take the state, if it did.
	StateLost time.Time
	// StateDump is the state, if the engine could write it nowhere else.
	StateDump []byte
	// Tested is the last word of a test, if it came to one.
	Tested *views.TestSummary
	// Remote is nil unless a service ran the step.
	Remote *RemoteRun

	errored []string
	// interrupted says that the engine told of a signal, and concluded that it printed its last words of success.
	interrupted, concluded bool
	// damaged says that the stream is not as the engine wrote it, or that a write failed.
	damaged bool
	// planned is what an apply set out to do, and applied the count that it closed with, if it did.
	planned plans.Summary
	applied *plans.Summary
}

// Line is an event with its place in the engine's stream.
type Line struct {
	Offset int64
	Event  views.Event
}

// Cancelled reports whether the engine was asked to stop.
func (o *Outcome) Cancelled() bool { return o.Exit.Interrupted || o.interrupted }

// Succeeded trusts the exit status when a host was there to see it, and the
// stream otherwise: the engine prints its count last, after saving the state. An
// error always counts, since Terraform 1.15 plans on past a bad variable file.
func (o *Outcome) Succeeded() bool {
	switch {
	case o.Problems.HasErrors() || o.Cancelled() && o.stoppedShort():
		return false
	case !o.Exit.Known:
		return o.concluded
	}
	return o.Exit.Code == 0 || o.PlannedChanges() && !o.crashed()
}

// PlannedChanges reports whether the exit status is that of a plan with changes.
func (o *Outcome) PlannedChanges() bool { return o.Step == Plan && o.Exit.Code == 2 }

// LeftPartialPlan reports whether a plan failed by itself, and saved the part that
// it had made. No engine applies such a file.
func (o *Outcome) LeftPartialPlan() bool {
	if o.Step != Plan || o.Plan == nil || o.Succeeded() || o.Cancelled() || o.Killed() {
		return false
	}
	file, err := o.Plan.Read()
	return err == nil && (file.Errored || !file.Readable)
}

// stoppedShort reports whether less was done than was planned. An interrupted
// engine can exit with 0 all the same.
func (o *Outcome) stoppedShort() bool {
	if o.applied == nil {
		return o.Remote != nil && !o.Remote.applied
	}
	operations := func(s plans.Summary) int { return s.Add + s.Change + s.Remove }
	return operations(*o.applied) < operations(o.planned)
}

// crashed reports a panic: the engine's own status for one, or Go's with a stack.
func (o *Outcome) crashed() bool {
	return o.Exit.Code == 11 || o.Exit.Code == 2 && strings.Contains(o.Stderr, "goroutine ")
}

// Killed reports whether the engine ended without the chance to save state and
// release its lock.
func (o *Outcome) Killed() bool {
	switch {
	case o.Succeeded():
		return false
	case o.Exit.Forced:
		return true
	case !o.Spoke && (o.Cancelled() || !o.Exit.Known):
		return false // it had not begun
	case !o.Exit.Known:
		return !o.Problems.HasErrors() && o.Step != Init && !o.damaged
	}
	// A wrapper script turns a signal into 128 and its number.
	return o.Exit.Code < 0 || o.Exit.Code > 128 || o.crashed()
}

// Incomplete reports whether the stream of an apply may lack some of what the engine did.
func (o *Outcome) Incomplete() bool {
	switch {
	case o.Step != Apply:
		return false
	case o.damaged:
		return true
	case !o.Exit.Known:
		return !o.concluded && !o.Problems.HasErrors()
	case o.Succeeded():
		return !o.concluded && o.Remote == nil
	}
	// It failed, and whatever it said of that is gone.
	return !o.Problems.HasErrors() && !o.Cancelled() && !o.Killed()
}

// Diagnose returns the step's problems with typed causes. A step that failed by
// itself has an error among them, unless it is incomplete.
func (o *Outcome) Diagnose(place Place) diags.Diagnostics {
	problems := append(diags.Diagnostics{}, o.Problems...)
	if !o.Succeeded() && !o.Killed() && !o.Cancelled() && !o.Incomplete() && !problems.HasErrors() {
		problems.Add(silentFailure(o.Exit.Code))
	}
	unknown := unknownError(o.Exit.Code, o.Stderr)
	classify(problems, failure{Place: place, Applying: o.Step == Apply, Resources: o.failedResources(), Unknown: unknown})
	for i, d := range problems {
		if o.Cancelled() && errors.Is(d.Cause, unknown) {
			problems[i].Cause = nil // such as "execution halted": the cancel itself
		}
	}
	return problems
}

// failedResources gives the addresses whose operation failed, or whose refresh never ended.
func (o *Outcome) failedResources() map[string]bool {
	failed := map[string]bool{}
	for _, address := range o.errored {
		failed[address] = true
	}
	for _, d := range o.Problems {
		if d.Severity == diags.SeverityError && o.Unfinished[d.Address] > 0 {
			failed[d.Address] = true
		}
	}
	return failed
}
