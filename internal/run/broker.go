package run

import (
	"context"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
)

// brokerFor returns the broker if the command is one for it. Of the commands on
// state, some of which write, it serves only the reading that it asks for.
func (d *driver) brokerFor(command engine.Command) ProviderSource {
	broker := d.providers.broker
	switch {
	case command.Step == engine.State && !d.forBroker:
		return nil
	case command.Step != engine.Init || broker == nil:
		return broker
	case d.init == nil:
		return nil
	}
	// Init leaves what is served out of a new lock file, so a source must know what it does.
	return func(ctx context.Context, request ProviderRequest) (*ProviderSession, error) {
		d.init.Understood = false
		session, _ := broker(ctx, request)
		if session != nil && !d.init.Understood {
			session.Close(ctx, false, nil)
			return nil, nil
		}
		return session, nil
	}
}

// detailsFor tells the broker what is particular to the command's step.
func (d *driver) detailsFor(command engine.Command) (details provider.Details) {
	switch command.Step {
	case engine.Init:
		details.Init = d.init
	case engine.Plan:
		if d.refresh != nil && !d.Engine.Has(engine.MinimalRefresh) {
			d.refresh.BeginPass()
			details.Refresh = d.refresh
		}
	case engine.Apply:
		details.ProcessDir = stepRecord{Number: d.checkpoint.Step.Number + 1}.dir(d.private)
		details.NoChanges = !d.record.Result.Changed
	}
	return details
}
