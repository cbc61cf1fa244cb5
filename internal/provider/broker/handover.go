package broker

import (
	"bytes"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// The engine sends nothing when it closes a provider that it did not start. What
// shows that it has is the same configuration arriving again: a plan to destroy
// goes over the graph twice, with new providers each time. The earlier process is
// then stopped. If its connection turns out to be alive, as that of an alias with
// equal settings is, it gets a new process.

// A test goes over the graph for each run, with any configurations, and applies too. So once
// there are manyProcesses, those that have rested for longRest are stopped as well.
const (
	manyProcesses = 6
	longRest      = 3 * time.Second
)

// succeed stops the process of one connection that c takes the place of, and
// waits until it is gone. An apply goes over the graph once, and keeps its processes.
func (c *connection) succeed(configure call) {
	p := c.provider
	if p.session.req.Step == engine.Apply {
		return
	}
	p.mu.Lock()
	earlier := p.configured
	p.configured = append(p.configured, c)
	p.mu.Unlock()
	isReplaced := func(other *connection) bool {
		return other.worked && !other.keepsProcess && bytes.Equal(other.configure.request, configure.request)
	}
	running := slices.DeleteFunc(slices.Clone(earlier), func(other *connection) bool { return other.owned() == nil })
	if slices.ContainsFunc(running, func(other *connection) bool { return other.giveUp(isReplaced) }) {
		return
	}
	if p.session.req.Step == engine.Test && len(running) >= manyProcesses {
		for _, other := range running {
			other.giveUp(func(other *connection) bool { return time.Since(other.rested) > longRest })
		}
	}
}

// giveUp stops the connection's process, if that has come to rest and passes the test.
func (c *connection) giveUp(test func(*connection) bool) bool {
	c.mu.Lock()
	process := c.own
	if process == nil || c.inFlight > 0 || c.holdsState || !test(c) {
		c.mu.Unlock()
		return false
	}
	c.own = nil
	c.gaveUp = true
	c.mu.Unlock()
	process.stop()
	return true
}

// enter keeps the connection's process for it until leave, and replaces one that was given up.
func (c *connection) enter(ctx context.Context, r role) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight++
	c.worked = c.worked || r == roleConfigured || r == rolePlan || r == roleRead
	c.holdsState = c.holdsState || r == roleUnknown || r == roleOpen
	c.keepsProcess = c.keepsProcess || r == roleApply
	if !c.gaveUp || r == roleStop {
		return nil
	}
	c.gaveUp = false
	c.keepsProcess = true // once is enough
	c.own = c.provider.claim()
	child, err := c.await(ctx, c.own)
	if err != nil {
		return err
	}
	response, err := invoke(ctx, child, c.configure.method, c.configure.request)
	if err != nil || len(protofield.Values(response, configureDiagnostics)) > 0 {
		c.provider.doubt("it raised a problem when it was configured again")
		return status.Error(codes.FailedPrecondition, "the provider could not be configured again")
	}
	return nil
}

func (c *connection) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight--
	c.rested = time.Now()
}
