package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
)

// Destroy is an [Apply] whose plan removes everything in the state, or everything
// targeted. It takes no saved plan.
type Destroy struct {
	Host    Host
	Args    arguments.Apply
	Approve Approver
}

// Run destroys, after init if the folder needs it.
func (c Destroy) Run(ctx context.Context) (*Result, error) {
	c.Args.Operation.Destroy = true
	return Apply(c).run(ctx, "destroy")
}
