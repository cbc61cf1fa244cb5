package plugin

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/tfrun-sdk/tfrun/views"
)

// ServeView makes the program a view plugin, and returns when the host has no
// more use for it. Call it from main: it takes over stdout and ignores
// interrupts, and if tfrun did not start the program, it says so and exits.
//
// If the view is an [io.Closer], it is closed after the last event.
func ServeView(view views.View) {
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig:  viewHandshake(),
		VersionedPlugins: map[int]goplugin.PluginSet{viewVersion: {"view": &viewServer{view: view}}},
		Logger:           hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxViewMessage))...)
		},
	})
}

type viewServer struct {
	goplugin.NetRPCUnsupportedPlugin
	view views.View
}

func (*viewServer) GRPCClient(context.Context, *goplugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (s *viewServer) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	watch := viewStream(func(_ any, stream grpc.ServerStream) error {
		err := s.watch(stream.Context(), wire{stream})
		if closer, ok := s.view.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
		if stream.Context().Err() != nil {
			go server.Stop() // the host is gone, so nobody else will
		}
		return err
	})
	server.RegisterService(&grpc.ServiceDesc{ServiceName: viewService, Streams: []grpc.StreamDesc{watch}}, nil)
	return nil
}

func (s *viewServer) watch(ctx context.Context, host wire) error {
	for {
		line, err := host.receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		renderErr := s.render(ctx, host, line)
		if err := host.sendControl(control{Type: controlDone, Error: errorText(renderErr)}); err != nil {
			return err
		}
	}
}

func (s *viewServer) render(ctx context.Context, host wire, line []byte) error {
	event := views.Unmarshal(line)
	if ready, ok := event.(views.PlanReady); ok {
		// Once Render has returned, the stream belongs to the next event.
		var mu sync.Mutex
		returned := false
		defer func() {
			mu.Lock()
			defer mu.Unlock()
			returned = true
		}()
		ready.LoadDiff = func(context.Context) (string, error) {
			mu.Lock()
			defer mu.Unlock()
			if returned {
				return "", views.ErrNoDiff
			}
			return askForDiff(host)
		}
		event = ready
	}
	return s.view.Render(ctx, event)
}

func askForDiff(host wire) (string, error) {
	if err := host.sendControl(control{Type: controlGetDiff}); err != nil {
		return "", err
	}
	answer, err := host.receiveControl()
	if err == nil && answer.Error != "" {
		err = views.ErrNoDiff
	}
	return answer.Text, err
}
