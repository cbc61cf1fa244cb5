package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
)

// Destroy is an [Apply] whose plan removes everything in the state, or everything
// targeted. It takes no saved plan.
type Destroy struct {
	Host    Host
	Args    arguments.Apply
	Approve Approver
	Retry   Retry
}

// Run destroys, after init if the folder needs it.
func (c Destroy) Run(ctx context.Context) (*Result, error) {
	return public(run.Apply(ctx, c.Host.resolve(), journal.Destroy, c.Args, stage.Approver(c.Approve), run.Retry(c.Retry)))
}
