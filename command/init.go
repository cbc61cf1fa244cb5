package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
)

// Init initialises a folder whether or not it looks ready. The other commands do
// that by themselves when they must, so Init is for upgrading providers, for
// changing the backend, and for doing the work ahead of time.
type Init struct {
	Host Host
	Args arguments.Init
}

// Run initialises.
func (c Init) Run(ctx context.Context) (*Result, error) {
	return journaled(ctx, c.Host, "init", "", c.Args.Validate(), func(ctx context.Context, r *run) {
		if r.prepare(ctx, setup{flags: c.Args.Flags(), vars: c.Args.Vars, init: c.Args, always: true}) {
			r.checkEarlierRuns(ctx, false)
		}
	})
}
