// Command terraform-provider-test serves the test provider as a binary.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"google.golang.org/grpc"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

func main() {
	note("start")
	protocol, served := choose(filepath.Base(os.Args[0]))
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: goplugin.HandshakeConfig{
			MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
			MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		},
		VersionedPlugins: map[int]goplugin.PluginSet{protocol: {"provider": served}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.UnaryInterceptor(noteCall))...)
		},
	})
}

func choose(program string) (int, goplugin.Plugin) {
	five := providerserver.NewProtocol5(testprovider.New())
	switch {
	case strings.Contains(program, testprovider.Legacy):
		return 5, &tf5server.GRPCProviderPlugin{Name: testprovider.Address, GRPCProvider: func() tfprotov5.ProviderServer {
			return &legacy{ProviderServer: five()}
		}}
	case strings.Contains(program, testprovider.Protocol5):
		return 5, &tf5server.GRPCProviderPlugin{Name: testprovider.Address, GRPCProvider: five}
	default:
		return 6, &tf6server.GRPCProviderPlugin{Name: testprovider.Address, GRPCProvider: providerserver.NewProtocol6(testprovider.New())}
	}
}

func noteCall(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	note(path.Base(info.FullMethod))
	return next(ctx, req)
}

func note(what string) {
	name := os.Getenv(testprovider.EnvCalls)
	if name == "" {
		return
	}
	f, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = fmt.Fprintln(f, os.Getpid(), what)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		panic(err)
	}
}

// legacy is a provider that the request for its schema initialises.
type legacy struct {
	tfprotov5.ProviderServer
	initialised atomic.Bool
}

func (l *legacy) GetProviderSchema(ctx context.Context, req *tfprotov5.GetProviderSchemaRequest) (*tfprotov5.GetProviderSchemaResponse, error) {
	l.initialised.Store(true)
	resp, err := l.ProviderServer.GetProviderSchema(ctx, req)
	if err == nil {
		resp.ServerCapabilities.GetProviderSchemaOptional = false
	}
	return resp, err
}

func (l *legacy) ConfigureProvider(ctx context.Context, req *tfprotov5.ConfigureProviderRequest) (*tfprotov5.ConfigureProviderResponse, error) {
	if !l.initialised.Load() {
		return nil, errors.New("configured before it was asked for its schema")
	}
	return l.ProviderServer.ConfigureProvider(ctx, req)
}
