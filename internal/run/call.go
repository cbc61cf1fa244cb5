package run

import (
	"context"

	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// tryCall makes a short call. Its error is nil if the engine ran, however that went.
func (d *driver) tryCall(ctx context.Context, command engine.Command) (engine.Output, error) {
	for {
		served, err := d.serve(ctx, command)
		if err != nil {
			return engine.Output{}, err
		}
		out, err := d.Engine.Run(ctx, d.callOf(command, served.env))
		doubt := served.close(ctx, err == nil && out.Code == 0, out.Complaints())
		switch {
		case err != nil:
			return out, err
		case doubt != "" && d.providers.brokerInUse():
			d.providers.disableBroker(command.Step, doubt)
		case d.initAgain != nil && engine.NeedsInit(out.Complaints()):
			if err := d.reinitialise(ctx); err != nil {
				return out, err
			}
		default:
			return out, nil
		}
	}
}

// call makes a short call that must succeed.
func (d *driver) call(ctx context.Context, command engine.Command) (engine.Output, error) {
	out, err := d.tryCall(ctx, command)
	if err != nil {
		return out, err
	}
	return out, out.Err(d.place())
}

// withoutInit returns a driver whose calls never start an init.
func (d *driver) withoutInit() *driver {
	copied := *d
	copied.initAgain = nil
	return &copied
}
