package run

import (
	"context"
	"slices"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// ProviderSource is a command.ProviderSource. It returns nil when it has nothing to serve.
type ProviderSource func(context.Context, ProviderRequest) (*ProviderSession, error)

// ProviderRequest describes one start of the engine. Package command describes the fields.
type ProviderRequest struct {
	provider.Inputs
	Step      engine.Step
	Engine    *engine.Engine
	Backend   backend.Backend
	Env       environ.Env
	ReadState func(context.Context) ([]byte, error)
	Taken     []string
}

// ProviderSession is what a source serves to one start of the engine.
type ProviderSession struct {
	Providers []engine.Endpoint
	Skipped   string
	Close     func(ctx context.Context, succeeded bool, problems diags.Diagnostics) (doubt string)
}

// providers is a run's sources of providers.
type providers struct {
	// broker becomes nil once it has failed. Later steps let the engine start its own providers.
	hosted, broker ProviderSource
	// skip tells the view why a step runs without the broker, and told lists the reasons so far.
	skip func(step engine.Step, reason string)
	told []string
}

func (p *providers) brokerInUse() bool { return p.broker != nil }

// disableBroker stops using the broker for the rest of the run.
func (p *providers) disableBroker(step engine.Step, reason string) {
	if p.brokerInUse() {
		p.broker = nil
		p.tellSkipped(step, reason)
	}
}

// tellSkipped tells the view of each reason once.
func (p *providers) tellSkipped(step engine.Step, reason string) {
	if reason != "" && !slices.Contains(p.told, reason) {
		p.told = append(p.told, reason)
		p.skip(step, reason)
	}
}

// silent returns a copy for another goroutine, which tells the view nothing.
func (p *providers) silent() *providers {
	return &providers{hosted: p.hosted, broker: p.broker, skip: func(engine.Step, string) {}}
}

// served is the providers of one start of the engine.
type served struct {
	// env tells the engine where they are.
	env environ.Env
	// hosted says that there are any.
	hosted   bool
	sessions []*ProviderSession
}

// serve asks the host's sources for providers.
func (d *driver) serve(ctx context.Context, command engine.Command) (*served, error) {
	sources := []ProviderSource{d.providers.hosted, d.brokerFor(command)}
	reader := d.withoutInit()
	reader.forBroker = true
	all := &served{env: d.environment(d.env)}
	request := ProviderRequest{
		Inputs:    provider.Inputs{Project: d.project, Plan: command.Plan, Details: d.detailsFor(command), Wrapper: d.Engine.Wrapper, Terminal: d.Engine.Terminal},
		Step:      command.Step,
		Engine:    d.Engine,
		Backend:   d.Backend,
		Env:       d.Engine.Wrapper.Apply(d.callOf(command, all.env).Environment()),
		ReadState: func(ctx context.Context) ([]byte, error) { return pullState(ctx, reader) },
	}
	for _, source := range sources {
		if source == nil {
			continue
		}
		request.Taken = engine.Reattached(all.env)
		session, err := source(ctx, request)
		if err != nil {
			all.close(ctx, false, nil)
			return nil, err
		}
		if session == nil {
			continue
		}
		all.sessions = append(all.sessions, session)
		d.providers.tellSkipped(command.Step, session.Skipped)
		for _, endpoint := range session.Providers {
			all.env = engine.Reattach(all.env, endpoint)
			all.hosted = true
		}
	}
	return all, nil
}

// close ends the sessions, and returns any reason not to trust the step.
func (s *served) close(ctx context.Context, succeeded bool, problems diags.Diagnostics) (doubt string) {
	for _, session := range s.sessions {
		if reason := session.Close(ctx, succeeded, problems); reason != "" {
			doubt = reason
		}
	}
	return doubt
}
