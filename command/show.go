package command

import (
	"context"
	"io"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Show reads a saved plan, in a fresh checkout too. [State] reads a state.
type Show struct {
	Host Host
	Args arguments.Show
}

// Run fills the result's Plan from the saved plan at Args.Path.
func (c Show) Run(ctx context.Context) (*Result, error) {
	return public(run.Show(ctx, c.Host.resolve(), c.Args))
}

// Print writes what the engine's own command prints for Args: a saved plan, a
// state file, or the current state. Under View.JSON that has the sensitive values.
func (c Show) Print(ctx context.Context, w io.Writer) (*Result, error) {
	return public(run.PrintShow(ctx, c.Host.resolve(), c.Args, w))
}
