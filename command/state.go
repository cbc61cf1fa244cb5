package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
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
	return unsaved.Parse(text)
}

// Pull returns the state file itself, secrets included. It is empty before the first apply.
func (c State) Pull(ctx context.Context) (text []byte, err error) {
	return run.PullState(ctx, c.Host.resolve(), arguments.Init{Backend: c.Backend, Vars: c.Vars})
}
