package command

import (
	"context"
	"io"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Validate checks a configuration without touching its backend or its
// infrastructure. If it is given values, it checks them as [CheckVariables] does. The result's diagnostics say what is wrong.
type Validate struct {
	Host Host
	Args arguments.Validate
}

// Run validates, after installing modules and providers if the folder needs them.
func (c Validate) Run(ctx context.Context) (*Result, error) {
	return public(run.Validate(ctx, c.Host.resolve(), c.Args, nil))
}

// Print validates, and writes the engine's own JSON document of the outcome. If
// the run fails before the engine can make one, it writes one of the same shape.
func (c Validate) Print(ctx context.Context, w io.Writer) (*Result, error) {
	return public(run.Validate(ctx, c.Host.resolve(), c.Args, w))
}
