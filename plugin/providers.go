package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"google.golang.org/grpc"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	source "github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/inprocess"
)

// Providers serves providers from the host's own process. The keys are source
// addresses, as in required_providers. A run that uses them cannot outlive its host.
//
// They see the host's working directory and environment, not the run's. A panic
// in a call from the engine fails that call, and spares the host.
type Providers map[string]Provider

// Provider is made by [Framework], [Protocol5] or [Protocol6].
//
// Each takes a function that must return a new, unconfigured instance every
// time. It is called wherever the engine would start a process, from any
// goroutine. One instance that served two provider blocks would give both the
// same configuration, so returning the same one twice is an error.
type Provider struct {
	protocol int
	register func(address string, server *grpc.Server) error
}

// Framework serves a provider written with terraform-plugin-framework.
func Framework(create func() provider.Provider) Provider {
	return define(6, create, func(address string, p provider.Provider, server *grpc.Server) error {
		return (&tf6server.GRPCProviderPlugin{Name: address, GRPCProvider: providerserver.NewProtocol6(p)}).GRPCServer(nil, server)
	})
}

// Protocol5 serves a terraform-plugin-go server, such as those of terraform-plugin-sdk.
func Protocol5(create func() tfprotov5.ProviderServer) Provider {
	return define(5, create, func(address string, p tfprotov5.ProviderServer, server *grpc.Server) error {
		return (&tf5server.GRPCProviderPlugin{Name: address, GRPCProvider: func() tfprotov5.ProviderServer { return p }}).GRPCServer(nil, server)
	})
}

// Protocol6 serves a terraform-plugin-go server.
func Protocol6(create func() tfprotov6.ProviderServer) Provider {
	return define(6, create, func(address string, p tfprotov6.ProviderServer, server *grpc.Server) error {
		return (&tf6server.GRPCProviderPlugin{Name: address, GRPCProvider: func() tfprotov6.ProviderServer { return p }}).GRPCServer(nil, server)
	})
}

func define[T any](protocol int, create func() T, register func(string, T, *grpc.Server) error) Provider {
	if create == nil {
		return Provider{}
	}
	var mu sync.Mutex
	var previous reflect.Value
	return Provider{protocol, func(address string, server *grpc.Server) error {
		instance := create()
		current := reflect.ValueOf(instance)
		mu.Lock()
		// Pointers to an empty struct may be equal, and have no configuration to mix up.
		repeated := current.Kind() == reflect.Pointer && current.Type().Elem().Size() > 0 && current.Equal(previous)
		previous = current
		mu.Unlock()
		if repeated {
			return errors.New("the host's function for " + address + " returned the same instance twice, and must make a new one each time")
		}
		return register(address, instance, server)
	}}
}

// Serve implements [command.ProviderSource].
func (p Providers) Serve(_ context.Context, request source.Request) (source.Session, error) {
	session := &hostedSession{}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		address := config.ProviderAddress(name, request.Project.OpenTofu)
		served := p[name]
		if err := served.check(name, address, session.endpoints); err != nil {
			session.stop()
			return nil, err
		}
		server, err := inprocess.Serve(func(s *grpc.Server) error { return served.register(address, s) })
		if err != nil {
			session.stop()
			return nil, fmt.Errorf("serving %s: %w", name, err)
		}
		session.servers = append(session.servers, server)
		session.endpoints = append(session.endpoints, engine.Endpoint{Address: address, Protocol: served.protocol, Network: "unix", Socket: server.Socket()})
	}
	return session, nil
}

// hostedSession is the host's providers for one start of the engine.
type hostedSession struct {
	servers   []*inprocess.Server
	endpoints []engine.Endpoint
}

func (s *hostedSession) Endpoints() []engine.Endpoint { return s.endpoints }

func (s *hostedSession) Close(context.Context, bool, diags.Diagnostics) (doubt string) {
	s.stop()
	return ""
}

func (s *hostedSession) stop() {
	for _, server := range s.servers {
		server.Close()
	}
}

func (p Provider) check(name, address string, earlier []engine.Endpoint) error {
	var fault string
	_, err := tfaddr.ParseProviderSource(address)
	switch {
	case err != nil || address == config.BuiltInProvider:
		fault = `is not a source address, such as "example.com/acme/thing"`
	case p.register == nil:
		fault = "has no function that makes the provider"
	case slices.ContainsFunc(earlier, func(e engine.Endpoint) bool { return e.Address == address }):
		fault = "is a second name for " + address
	default:
		return nil
	}
	return diags.Failure(&diags.InvalidArgumentsError{}, "Cannot serve a provider", fmt.Sprintf("The entry %q of Host.Providers %s.", name, fault))
}
