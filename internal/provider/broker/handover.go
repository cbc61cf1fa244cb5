package broker

import (
	"bytes"
	"context"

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

// succeed stops the process of one connection that c takes the place of, and
// waits until it is gone. An apply goes over the graph once, and keeps its processes.
func (c *connection) succeed(configure call) {
	p := c.provider
	if p.session.req.Step != engine.Plan {
		return
	}
	p.mu.Lock()
	earlier := p.configured
	p.configured = append(p.configured, c)
	p.mu.Unlock()
	for _, other := range earlier {
		if process := other.giveUp(configure); process != nil {
			process.stop()
			return
		}
	}
}

// giveUp returns the connection's process, if it has that configuration and has come to rest.
func (c *connection) giveUp(configure call) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	atRest := c.worked && c.inFlight == 0 && !c.holdsState
	if c.own == nil || !atRest || !bytes.Equal(c.configure.request, configure.request) {
		return nil
	}
	process := c.own
	c.own = nil
	c.gaveUp = true
	return process
}

// enter keeps the connection's process for it until leave, and replaces one that was given up.
func (c *connection) enter(ctx context.Context, r role) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight++
	c.worked = c.worked || r == roleConfigured || r == rolePlan || r == roleRead
	c.holdsState = c.holdsState || r == roleUnknown || r == roleOpen
	if !c.gaveUp || r == roleStop {
		return nil
	}
	c.gaveUp = false
	c.holdsState = true // once is enough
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
}
