package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Plan works out what an apply would do, and changes nothing.
type Plan struct {
	Host Host
	Args arguments.Plan
}

// Run plans, after init if the folder needs it.
func (c Plan) Run(ctx context.Context) (*Result, error) {
	return public(run.Plan(ctx, c.Host.resolve(), c.Args))
}
