package command

import (
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// outcome is how one start of the engine went. Its closing events and its
// diagnostics are held until the run knows that the step stands.
type outcome struct {
	step string
	exit engine.Exit
	// abandoned says that the step never ran, and that why has been reported.
	abandoned bool

	held     []heldEvent
	recorded map[int64]bool
	problems diags.Diagnostics // unmasked
	boxed    strings.Builder
	stderr   string

	spoke, interrupted, changedSomething bool
	// concluded says that the engine printed its closing count.
	concluded bool
	// shortfall says that the count is less than the plan's, or that a remote apply has given none.
	shortfall bool
	// unfinished counts the operations on each address that began and did not end.
	unfinished map[string]int
	errored    map[string]bool
	outputs    plans.Outputs
	dump       []byte
	streamPath string
	// remote is nil unless a service ran the step. It holds the operations that
	// its log began and did not end.
	remote map[string]plans.Action
}

type heldEvent struct {
	offset int64
	event  views.Event
}

func (o *outcome) cancelled() bool { return o.exit.Interrupted || o.interrupted }

// succeeded trusts the exit status when a host was there to see it, and the
// stream otherwise: the engine prints its count last, after saving the state. An
// error always counts, since Terraform 1.15 plans on past a bad variable file.
func (o *outcome) succeeded() bool {
	switch {
	case o.abandoned || o.problems.HasErrors() || o.cancelled() && o.shortfall:
		return false
	case !o.exit.Known:
		return o.concluded
	}
	return o.exit.Code == 0 || o.step == "plan" && o.exit.Code == 2 && !o.crashed()
}

// crashed reports a panic: the engine's own status for one, or Go's with a stack.
func (o *outcome) crashed() bool {
	return o.exit.Code == 11 || o.exit.Code == 2 && strings.Contains(o.stderr, "goroutine ")
}

// killed reports whether the engine ended without the chance to save state and
// release its lock.
func (o *outcome) killed() bool {
	switch {
	case o.abandoned || o.succeeded():
		return false
	case o.exit.Forced:
		return true
	case !o.spoke && (o.cancelled() || !o.exit.Known):
		return false // it had not begun
	case !o.exit.Known:
		return !o.problems.HasErrors() && o.step != "init"
	}
	// A wrapper script turns a signal into 128 and its number.
	return o.exit.Code < 0 || o.exit.Code > 128 || o.crashed()
}

// failedResources gives the addresses whose operation failed, or whose refresh never ended.
func (o *outcome) failedResources() map[string]bool {
	failed := map[string]bool{}
	for address := range o.errored {
		failed[address] = true
	}
	for _, d := range o.problems {
		if d.Severity == diags.SeverityError && o.unfinished[d.Address] > 0 {
			failed[d.Address] = true
		}
	}
	return failed
}
