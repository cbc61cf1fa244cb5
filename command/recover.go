package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/run/recovery"
)

// Recover does whatever earlier runs in the folder need. It rebuilds the state of an apply whose engine
// was killed, pushes a state that the backend did not take, and releases a lock that a run is shown to have
// left. It changes no infrastructure, runs no provisioner, and succeeds too when nothing needs repair.
// Result.Repairs says what it did, and lists the operations whose outcome nobody can know.
//
// It first waits for an engine that has outlived its host. Rebuilding needs a Host.Broker.
type Recover struct {
	Host Host
	// ID names the run. Empty means every run that needs it, in the host's workspace if it names one.
	ID string
	// Vars are for what no plan holds: ephemeral variables, and those of a backend or of encryption.
	Vars arguments.Vars
	// BackendConfig gives new credentials for the run's state.
	BackendConfig arguments.BackendConfig
	// AcceptMissing ends the repair of a state that cannot be rebuilt, so that applies go ahead without the objects that it lacks.
	AcceptMissing bool
}

// ErrNotRebuilt is the cause when the state of a killed apply cannot be rebuilt. The error then
// has a *diags.EngineKilledError too, which lists what is missing.
var ErrNotRebuilt = recovery.ErrNotRebuilt

// Run repairs.
func (c Recover) Run(ctx context.Context) (*Result, error) {
	return public(run.Recover(ctx, c.Host.resolve(), c.ID, arguments.Init{Vars: c.Vars, Backend: arguments.Backend{Config: c.BackendConfig}}, c.AcceptMissing))
}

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
// its machine, for its operation, between its engine's start and that engine's first work or its death.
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
