package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/state"
)

// State reads the current state from the folder's backend, and takes no lock.
type State struct {
	Host Host
	// Backend completes a partial backend block.
	Backend arguments.Backend
	// Vars matter to an engine that evaluates variables in its backend or its encryption.
	Vars arguments.Vars
}

// Run returns the state, which is empty before the first apply and on an error.
func (c State) Run(ctx context.Context) (*state.State, error) {
	text, err := c.Pull(ctx)
	if err != nil {
		return &state.State{}, err
	}
	return run.ParseState(text)
}

// Pull returns the state file itself, secrets included. It is empty before the first apply.
func (c State) Pull(ctx context.Context) (text []byte, err error) {
	return run.PullState(ctx, c.Host.resolve(), arguments.Init{Backend: c.Backend, Vars: c.Vars})
}

// Push replaces the state with a state file, under the state's lock. The engine refuses a file of
// another lineage, or one whose serial is not above that of the state that it replaces.
func (c State) Push(ctx context.Context, text []byte) error {
	return run.ReplaceState(ctx, c.Host.resolve(), arguments.Init{Backend: c.Backend, Vars: c.Vars}, text)
}

// Lock takes the state's lock, and keeps it until release is called or the process ends. Meanwhile
// Pull works, and Push does not. The state must have a resource.
func (c State) Lock(ctx context.Context) (release func() error, err error) {
	return run.LockState(ctx, c.Host.resolve(), arguments.Init{Backend: c.Backend, Vars: c.Vars})
}

// Encrypt returns a state file as the configuration would store it. Without OpenTofu's encryption, that is the same text.
func (c State) Encrypt(ctx context.Context, text []byte) ([]byte, error) {
	return run.Encrypt(ctx, c.Host.resolve(), c.Vars, text)
}
