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
	// Rewrite, if set, edits the plan's JSON before the view and the result get it. The view then gets no
	// diff, and the plan cannot be saved. Package all uses it to keep placeholders out of sight.
	Rewrite func(document []byte) ([]byte, error)
}

// Run plans, after init if the folder needs it.
func (c Plan) Run(ctx context.Context) (*Result, error) {
	return public(run.Plan(ctx, c.Host.resolve(), c.Args, c.Rewrite))
}
