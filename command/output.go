package command

import (
	"context"
	"io"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Output reads the outputs in the current state.
type Output struct {
	Host Host
	Args arguments.Output
}

// Run fills the result's Outputs: all of them, or the one that Args.Name names.
func (c Output) Run(ctx context.Context) (*Result, error) {
	return public(run.Output(ctx, c.Host.resolve(), c.Args))
}

// Print writes what the engine's own command prints for Args. That has the
// sensitive values under View.JSON, and for an output that is named.
func (c Output) Print(ctx context.Context, w io.Writer) (*Result, error) {
	return public(run.PrintOutput(ctx, c.Host.resolve(), c.Args, w))
}
