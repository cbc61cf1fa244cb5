package step

import (
	"context"
	"errors"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/progress"
)

// providers is a run's sources of providers.
type providers struct {
	// broker becomes nil once it has failed. Later steps let the engine start its own providers.
	hosted, broker provider.Source
	// tell tells the view why a step runs without the broker, and told lists the reasons so far.
	tell func(step engine.Step, reason string)
	told []string
	// log and progress may be nil.
	log      func(format string, args ...any)
	progress func(message string)
	// skipped is the latest reason, and disabled the one for which the broker became nil.
	skipped, disabled string
	// atEnd is nil except in the goroutine of a host's run.
	atEnd func(func())
}

func (p *providers) alwaysBrokered() bool { return p.broker != nil && p.told == nil }

// disable stops using the broker for the rest of the run.
func (p *providers) disable(step engine.Step, reason string) {
	if p.broker != nil {
		p.broker = nil
		p.disabled = reason
		p.tellSkipped(step, reason)
	}
}

// tellSkipped tells the view of each reason once.
func (p *providers) tellSkipped(step engine.Step, reason string) {
	p.skipped = reason
	if !slices.Contains(p.told, reason) {
		p.told = append(p.told, reason)
		p.tell(step, reason)
	}
}

// silent returns a copy for another goroutine, which tells the view nothing.
func (p *providers) silent() providers {
	return providers{hosted: p.hosted, broker: p.broker, progress: p.progress, tell: func(engine.Step, string) {}}
}

// served is the providers of one start of the engine.
type served struct {
	// call tells the engine where they are.
	call engine.Call
	// any says that there are some, and brokered lists the broker's.
	any      bool
	brokered []string
	sessions []provider.Session
}

// serve asks the host's sources for providers. The step's engine will have processDir. The log may be nil.
func (p *providers) serve(ctx context.Context, folder Folder, step Request, processDir string, log *provider.Log) (*served, error) {
	ctx = progress.With(ctx, p.progress)
	all := &served{call: folder.Call(step.Command)}
	reader := &Supervisor{providers: p.silent()}
	request := provider.Request{
		Step: step.Command.Step, Args: step.Command.Args, Use: folder.Engine.UseOf(step.Command),
		Project: folder.Project, Plan: step.Command.Plan, HandOver: step.handOver,
		Env:     folder.Engine.Wrapper.Apply(folder.Engine.Environment(all.call)),
		Wrapper: folder.Engine.Wrapper, Terminal: folder.Engine.Terminal, Site: folder.Engine.Site,
		Remote: folder.Backend.Remote(), StateFile: folder.Backend.StatePath, ReadState: State{reader, folder.WithoutInit()}.Pull,
		Scratch: folder.Scratch(folder.Private), Tell: p.log,
		Init: step.Init, Intercept: step.Intercept, ProcessDir: processDir, Log: log, NoChanges: step.NoChanges,
	}
	if request.Step == engine.Plan {
		request.AtEnd = p.atEnd
	}
	_, err := all.add(ctx, p.hosted, request)
	if err == nil {
		all.brokered, err = all.add(ctx, p.broker, request)
	}
	if unsure, ok := errors.AsType[*provider.UnsureError](err); ok {
		p.tellSkipped(request.Step, unsure.Error())
	} else if err != nil {
		all.close(ctx, false, nil)
		return nil, err
	}
	return all, nil
}

// add returns the addresses of what the source serves. The source may be nil.
func (s *served) add(ctx context.Context, source provider.Source, request provider.Request) (addresses []string, err error) {
	if source == nil {
		return nil, nil
	}
	request.Taken = engine.Reattached(s.call.Env)
	session, err := source.Serve(ctx, request)
	if session == nil || err != nil {
		return nil, err
	}
	s.sessions = append(s.sessions, session)
	for _, endpoint := range session.Endpoints() {
		s.call.Attach(endpoint)
		s.any = true
		addresses = append(addresses, endpoint.Address)
	}
	return addresses, nil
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

// Hosted lists the providers that the host or its environment serves, which need no installing.
func (s *Supervisor) Hosted(ctx context.Context, folder Folder) ([]string, error) {
	served, err := s.providers.serve(ctx, folder, Request{Command: engine.Command{Step: engine.Init}}, "", nil)
	if err != nil {
		return nil, err
	}
	served.close(ctx, true, nil)
	return engine.Reattached(served.call.Env), nil
}

// HandOver returns the variables by which an engine that replaces this process finds the broker's providers.
// If the broker cannot serve the command there are none, and the engine reports whatever is wrong.
func (s *Supervisor) HandOver(ctx context.Context, folder Folder, args []string) environ.Env {
	broker := s.providers.silent()
	broker.hosted = nil // which would end with this program
	served, err := broker.serve(ctx, folder, Request{Command: folder.Any(args...), handOver: true}, "", nil)
	if err != nil || !served.any {
		return nil
	}
	return served.call.Env.Without(func(name string) bool { return name != engine.EnvReattach })
}
