package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Session serves one engine process.
type Session struct {
	broker    *Broker
	req       Request
	options   Options
	cache     *cache
	providers []*provider
	// given is nil unless this is a helper.
	given *exactOrder

	// log is nil unless an apply is logged. Its changes then run under the context changes, and not the engine's.
	log        *oplog.Writer
	changes    context.Context //nolint:containedctx // it is the lifetime of the session's calls
	endChanges context.CancelFunc

	// reached says that an engine with a wrapper has connected.
	reached atomic.Bool

	mu sync.Mutex
	// firstDoubt is the first reason to distrust the step.
	firstDoubt string
}

// Endpoints lists the providers that the session serves.
func (s *Session) Endpoints() []engine.Endpoint {
	var all []engine.Endpoint
	for _, p := range s.providers {
		all = append(all, engine.Endpoint{Address: p.address, Protocol: int(p.launch.facts.Protocol), Network: "unix", Socket: p.socket})
	}
	return all
}

func (s *Session) doubt(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firstDoubt == "" {
		s.firstDoubt = reason
	}
}

// Close ends the session once the engine has exited, given how the step went.
// It returns a reason when the step's result may differ from a plain run's. For
// an apply or a test, which cannot be repeated, that includes the trace of a provider that crashed.
func (s *Session) Close(ctx context.Context, succeeded bool, problems diags.Diagnostics) (doubt string) {
	var audit sync.WaitGroup
	audit.Go(func() { s.audit(ctx, succeeded, problems) })
	s.release(true)
	audit.Wait()
	if succeeded && s.firstDoubt == "" && s.req.AtEnd != nil {
		s.req.AtEnd(s.awaitExits) // the plan is read meanwhile
		return ""
	}
	s.awaitExits()
	if s.req.Wrapper != nil && !succeeded && !s.reached.Load() && mentionsProvider(problems) {
		s.doubt("the engine's wrapper may keep it from reaching the providers")
	}
	if !succeeded && s.firstDoubt == "" && s.req.Step != engine.Apply && ctx.Err() == nil {
		for _, p := range s.providers {
			p.checkSchema(ctx)
		}
	}
	if s.firstDoubt != "" && (s.req.Step == engine.Apply || s.req.Step == engine.Test) {
		return s.firstDoubt + s.crashTrace()
	}
	return s.firstDoubt
}

func mentionsProvider(problems diags.Diagnostics) bool {
	return slices.ContainsFunc(problems, func(d diags.Diagnostic) bool {
		return d.Severity == diags.SeverityError && strings.Contains(strings.ToLower(d.Summary+d.Detail), "provider")
	})
}

// audit looks for a type that the engine needed and was not served. The state
// or the configuration can change between the broker's reading and the engine's.
func (s *Session) audit(ctx context.Context, succeeded bool, problems diags.Diagnostics) {
	if !slices.ContainsFunc(s.providers, func(p *provider) bool { return p.served != nil }) {
		return
	}
	used := names{}
	if !succeeded {
		if !problems.HasErrors() && s.req.Step != engine.Apply {
			s.doubt("the engine failed without a diagnostic")
		}
		// Whatever its words, an error about a missing schema names the type.
		// Warnings will not do: many recommend another type.
		for _, d := range problems {
			if d.Severity == diags.SeverityError {
				used.addWords([]byte(d.Summary + " " + d.Detail + " " + d.Address))
			}
		}
	}
	// A missing data source is only a warning, so success proves nothing.
	if s.req.Step == engine.Plan && used.addPlan(s.req.Plan) != nil && succeeded {
		if used.addCurrentState(ctx, s.req) != nil {
			s.doubt("neither the plan nor the state can be read back")
		}
	}
	for _, p := range s.providers {
		if name, ok := p.withheld(used); ok {
			p.doubt("%s turned out to be in use, and was left out of the schema", name)
		}
	}
}

// release stops the servers, and retires every process that the session touched.
func (s *Session) release(refill bool) {
	s.finishLog(s.stopServers)
	for _, p := range s.providers {
		if p.releaseShelf != nil {
			defer p.releaseShelf()
		}
		for _, process := range p.processes {
			s.broker.pool.retire(process)
		}
	}
	if s.cache != nil {
		s.cache.trim()
	}
	if refill && s.keepsReady() && s.req.Use == engine.CallsProviders {
		for _, p := range s.providers {
			s.broker.pool.fill(p.launch, len(p.processes), s.options.MaxReady, s.options.MaxIdle)
		}
	}
}

func (s *Session) keepsReady() bool { return s.options.MaxReady > 0 && s.broker.pool.keeping() }

// awaitExits leaves nothing running for a host that need not call [Broker.Close].
func (s *Session) awaitExits() {
	if !s.keepsReady() {
		s.broker.pool.await(files.Physical(s.req.Project.Dir))
	}
}

// stopServers returns when every call has ended.
func (s *Session) stopServers() {
	for _, p := range s.providers {
		if p.server != nil {
			p.server.Stop()
			// Stop leaves a listener open if Serve has not reached it yet.
			_ = p.stopListening()
		}
	}
}

// crashTrace returns what a provider wrote as it crashed.
func (s *Session) crashTrace() string {
	for _, p := range s.providers {
		for _, process := range p.processes {
			process.stop()
			if process.child == nil {
				continue
			}
			stderr := "\n" + process.child.Stderr()
			for _, start := range []string{"\npanic: ", "\nfatal error: "} {
				if i := strings.Index(stderr, start); i >= 0 {
					return fmt.Sprintf("\n\nStack trace from %s:\n%s", p.address, stderr[i:])
				}
			}
		}
	}
	return ""
}
