package broker

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	source "github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/message"
	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// connection is one instance of a provider, as the engine sees it. Until it is
// configured it shares a process; from then on it has its own.
type connection struct {
	provider   *provider
	configured atomic.Bool
	// replayed is the last validation that was answered from the cache.
	replayed atomic.Pointer[call]

	mu  sync.Mutex
	own *process
	// configure is the call that configured it.
	configure call
	inFlight  int
	// worked says that it has read or planned something, and holdsState that its
	// process may remember something that a new one would not.
	worked, holdsState bool
	// keepsProcess says that the same configuration on another connection is no reason to stop its process.
	keepsProcess bool
	// rested is when its last call ended.
	rested time.Time
	// gaveUp says that its process was stopped, because another took its place.
	gaveUp bool
}

// call is a request from the engine. It may hold secrets.
type call struct {
	method  string
	request []byte
}

var errInReplay = status.Error(codes.FailedPrecondition, "nothing is changed while a state is rebuilt")

func (c *connection) serve(stream grpc.ServerStream, method string, r role) error {
	defer c.leave()
	if err := c.enter(stream.Context(), r); err != nil {
		return err
	}
	if c.provider.session.req.Replay && r == roleUnknown && !strings.HasSuffix(method, "EphemeralResource") {
		return errInReplay
	}
	if r == roleUnknown {
		return c.relay(stream, method)
	}
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	response, err := c.answer(stream.Context(), method, r, request)
	if err != nil {
		return err
	}
	return stream.SendMsg(&response)
}

func (c *connection) answer(ctx context.Context, method string, r role, request []byte) ([]byte, error) {
	p := c.provider
	switch r {
	case roleSchema:
		return p.main, nil
	case roleIdentities:
		return p.identities, nil
	case roleValidateProvider:
		return c.validate(ctx, call{method, request})
	case roleConfigure:
		c.succeed(call{method, request})
		c.claim()
		c.mu.Lock()
		c.configure = call{method, request}
		c.mu.Unlock()
		c.configured.Store(true)
	case roleConfigured, roleApply, rolePlan, roleRead, roleImport, roleOpen:
		if !c.configured.Load() {
			p.doubt("the engine called %s on a provider that it had not configured", method)
			return nil, status.Error(codes.FailedPrecondition, "the provider is not configured on this connection")
		}
	case roleMove:
		c.claim()
	case roleStop:
		if !c.hasProcess() {
			return nil, nil
		}
	}
	response, err := c.ask(ctx, r, call{method, request})
	switch {
	case err != nil:
	case r == roleConfigure && len(protofield.Values(response, configureDiagnostics)) > 0:
		c.revalidate(ctx)
	case r == roleImport:
		// A provider may answer with a type other than the one that was asked for.
		imported := names{}
		for _, resource := range protofield.Values(response, importedResources) {
			imported[string(protofield.Value(resource, typeName))] = true
		}
		if name, ok := p.withheld(imported); ok {
			p.doubt("an import returned %s, which was left out of the schema", name)
		}
	}
	return response, err
}

// ask gets the answer to a call: from the provider, unless the run intercepts it.
func (c *connection) ask(ctx context.Context, r role, question call) ([]byte, error) {
	session, name := c.provider.session, path.Base(question.method)
	forward := func() ([]byte, error) {
		switch {
		case name == message.Apply && session.req.Replay:
			return nil, errInReplay
		case name == message.Apply && session.log != nil:
			return c.forward(session.changes, question.method, question.request) // which outlives the engine
		}
		return c.forward(ctx, question.method, question.request)
	}
	intercept := session.req.Intercept
	if intercept == nil {
		return forward()
	}
	c.mu.Lock()
	configuration := c.configure.request
	c.mu.Unlock()
	return intercept(source.Call{
		Provider: c.provider.address, Name: name, Request: question.request, Configuration: configuration, Abandoned: ctx.Done(),
		Pure: r == roleStateless || r == roleUpgrade || r == rolePlan, SchemaVersion: c.provider.schema.version,
	}, forward)
}

func (c *connection) claim() *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.own == nil {
		c.own = c.provider.claim()
	}
	return c.own
}

func (c *connection) owned() *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.own
}

func (c *connection) hasProcess() bool {
	if c.owned() != nil {
		return true
	}
	c.provider.mu.Lock()
	defer c.provider.mu.Unlock()
	return c.provider.spare != nil
}

// forward makes one call on the connection's process, or else on the shared one.
func (c *connection) forward(ctx context.Context, method string, request []byte) ([]byte, error) {
	process := c.owned()
	if process == nil {
		process = c.provider.borrow()
		defer process.borrowed.Done()
	}
	child, err := c.await(ctx, process)
	if err != nil {
		return nil, err
	}
	response, err := invoke(ctx, child, method, request)
	return response, c.judge(ctx, method, err)
}

// relay joins a stream of any shape to the connection's own process.
func (c *connection) relay(fromEngine grpc.ServerStream, method string) error {
	ctx := fromEngine.Context()
	child, err := c.await(ctx, c.claim())
	if err != nil {
		return err
	}
	both := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	provider, err := child.Conn.NewStream(ctx, both, method, grpc.ForceCodecV2(rawCodec{}))
	if err != nil {
		return c.judge(ctx, method, err)
	}
	go func() {
		// A failure in this direction shows in the other.
		_ = copyMessages(fromEngine, provider)
		_ = provider.CloseSend()
	}()
	return c.judge(ctx, method, copyMessages(provider, fromEngine))
}

type messages interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func copyMessages(from, to messages) error {
	for {
		var message []byte
		if err := from.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.SendMsg(&message); err != nil {
			return err
		}
	}
}

func (c *connection) await(ctx context.Context, process *process) (*plughost.Child, error) {
	child, err := process.await(ctx)
	switch {
	case err == nil:
		return child, nil
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	c.provider.doubt("%v", err)
	return nil, status.Errorf(codes.Unavailable, "%s: %v", c.provider.address, err)
}

// judge passes an error on. If the provider has gone, only a plain run can tell
// the user why, as the engine prints the traces of its own children alone.
func (c *connection) judge(ctx context.Context, method string, err error) error {
	if status.Code(err) == codes.Unavailable && ctx.Err() == nil {
		c.provider.doubt("it stopped answering during %s", method)
	}
	return err
}
