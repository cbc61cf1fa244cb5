package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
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
	return public(run.Init(ctx, c.Host.resolve(), c.Args))
}
