// Package inprocess serves the engine a provider that lives in the host's own process.
package inprocess

import (
	"bufio"
	"context"
	"math"
	"net"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/terraform-plugin-log/tfsdklog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
)

// Register adds a new instance of a provider to a gRPC server.
type Register func(*grpc.Server) error

// Server gives each of the engine's connections an instance of its own, as the
// engine would give each a process.
type Server struct {
	listener net.Listener
	register Register
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Serve listens on a private socket until Close.
func Serve(register Register) (*Server, error) {
	listener, err := plughost.Listen()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{listener: listener, register: register, stop: stop}
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.serve(ctx, conn) })
		}
	})
	return s, nil
}

// Socket is the path of the Unix socket.
func (s *Server) Socket() string { return s.listener.Addr().String() }

// Close cancels the calls in flight. It does not wait for a provider that ignores that.
func (s *Server) Close() {
	_ = s.listener.Close()
	s.stop()
	s.running.Wait()
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// The engine first connects only to see that someone listens.
	peeked := peekedConn{conn, bufio.NewReader(conn)}
	if _, err := peeked.reader.Peek(1); err != nil {
		return
	}
	var registerErr error
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.UnaryInterceptor(guardUnary),
		grpc.StreamInterceptor(guardStream),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			method, _ := grpc.MethodFromServerStream(stream)
			switch {
			case plughost.IsHousekeeping(method):
				return plughost.Hold(stream)
			case registerErr != nil:
				return registerErr
			}
			return status.Error(codes.Unimplemented, "unknown method "+method)
		}),
	)
	registerErr = guard(func() error { return s.register(server) })
	defer server.Stop()
	pending := make(chan net.Conn, 1)
	pending <- peeked
	_ = server.Serve(oneConn{ctx, pending, conn.LocalAddr()})
}

// guard turns a panic into an error for the engine to report.
func guard(call func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = status.Errorf(codes.Internal, "the provider panicked: %v\n\n%s", r, debug.Stack())
		}
	}()
	return call()
}

// quiet stops the provider libraries from writing their trace log to the host's
// stderr, which they take for a pipe to the engine. The host's TF_LOG turns it on.
func quiet(ctx context.Context) context.Context {
	return tfsdklog.ContextWithTestLogging(ctx, "tfrun")
}

func guardUnary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (resp any, err error) {
	err = guard(func() (err error) {
		resp, err = next(quiet(ctx), req)
		return err
	})
	return resp, err
}

func guardStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	return guard(func() error { return next(server, quietStream{stream, quiet(stream.Context())}) })
}

type quietStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s quietStream) Context() context.Context { return s.ctx }

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// oneConn is a listener that yields one connection, and then waits for its context.
type oneConn struct {
	ctx  context.Context
	conn chan net.Conn
	addr net.Addr
}

func (l oneConn) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conn:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (oneConn) Close() error     { return nil }
func (l oneConn) Addr() net.Addr { return l.addr }
