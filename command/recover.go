package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// PushState gives the backend the state that a run could not save, and then
// removes the kept copy. The engine refuses it if the backend's state is newer or
// of another lineage, and the copy then stays.
type PushState struct {
	Host Host
	// ID names the run. Empty means the latest whose state is still unsaved.
	ID string
	// Vars matter to an engine that evaluates variables in its backend.
	Vars arguments.Vars
	// BackendConfig gives new credentials for the run's state.
	BackendConfig arguments.BackendConfig
}

// Run pushes.
func (c PushState) Run(ctx context.Context) (*Result, error) {
	return public(run.PushState(ctx, c.Host.resolve(), c.ID, arguments.Init{Vars: c.Vars, Backend: arguments.Backend{Config: c.BackendConfig}}))
}

// Unlock releases the lock that a killed run left behind. It refuses, with a
// *diags.StateLockedError, unless the lock is shown to be that run's: taken on
// this machine, after the run's engine started and before that
// engine first did something under its lock.
type Unlock struct {
	Host Host
	// ID names the run. Empty means the latest whose engine was killed.
	ID string
	// Vars matter to an engine that evaluates variables in its backend.
	Vars arguments.Vars
	// BackendConfig gives new credentials for the run's state.
	BackendConfig arguments.BackendConfig
}

// Run releases the lock, and succeeds too when there is none.
func (c Unlock) Run(ctx context.Context) (*Result, error) {
	return public(run.Unlock(ctx, c.Host.resolve(), c.ID, arguments.Init{Vars: c.Vars, Backend: arguments.Backend{Config: c.BackendConfig}}))
}
