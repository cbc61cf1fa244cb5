package broker

import (
	"context"
	"math"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
)

// streamWorkers matches the engine's default parallelism, with room for its idle streams.
const streamWorkers = 16

// listen starts to serve the engine.
func (p *provider) listen() error {
	listener, err := plughost.Listen()
	if err != nil {
		return err
	}
	p.socket = listener.Addr().String()
	p.stopListening = listener.Close
	if p.session.req.Wrapper != nil {
		listener = vetted{listener, p.session}
	}
	p.server = grpc.NewServer(
		grpc.ForceServerCodecV2(rawCodec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(plughost.Window),
		grpc.StaticConnWindowSize(plughost.Window),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.WaitForHandlers(true),
		grpc.StatsHandler(tagger{p}),
		grpc.UnknownServiceHandler(handle),
	)
	go func() { _ = p.server.Serve(listener) }()
	return nil
}

// vetted accepts only an engine that would have given its providers what the session gives them.
type vetted struct {
	net.Listener
	session *Session
}

func (v vetted) Accept() (net.Conn, error) {
	for {
		conn, err := v.Listener.Accept()
		if err != nil {
			return nil, err
		}
		v.session.reached.Store(true)
		err = engine.CheckProcess(peerProcess(conn), v.session.req.Project.Dir, v.session.req.Env)
		if err == nil {
			return conn, nil
		}
		v.session.doubt(err.Error())
		conn.Close()
	}
}

func handle(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	conn := stream.Context().Value(connectionKey{}).(*connection)
	if name, ok := strings.CutPrefix(method, conn.provider.launch.facts.Protocol.method("", "")); ok {
		return conn.serve(stream, method, roleOf(name))
	}
	if plughost.IsHousekeeping(method) {
		return plughost.Hold(stream)
	}
	conn.provider.doubt("the engine called %s, which is not in its protocol", method)
	return status.Error(codes.Unimplemented, "unknown service")
}

type connectionKey struct{}

// tagger gives each of the engine's connections its own state.
type tagger struct{ provider *provider }

func (t tagger) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{provider: t.provider})
}

func (tagger) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (tagger) HandleConn(context.Context, stats.ConnStats)                     {}
func (tagger) HandleRPC(context.Context, stats.RPCStats)                       {}
