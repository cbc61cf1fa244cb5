package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/internal/run"
)

// ErrNoSuchRun is the cause when a folder has no run with the id.
var ErrNoSuchRun = run.ErrNoSuchRun

// Attach replays one of a folder's runs through the host's view, follows it to
// its end if it is still going, and returns its result. The run may belong to
// another process, alive or dead. Ending the context cancels the run, as it would
// for the host that began it.
//
// A journal keeps no secrets, so the plan's sensitive values cannot be revealed,
// and a sensitive output only while the state still has this run's value.
type Attach struct {
	Host Host
	// ID names the run. Empty means the latest.
	ID string
	// Watch makes ending the context leave the run alone. The result then has the
	// status views.Running, and the view gets no Finished event.
	Watch bool
	// After is the Sequence of the last event that the view has had. It gets only the later ones.
	After int64
}

// Run attaches.
func (c Attach) Run(ctx context.Context) (*Result, error) {
	return public(run.Attach(ctx, c.Host.resolve(), c.ID, c.Watch, c.After))
}
