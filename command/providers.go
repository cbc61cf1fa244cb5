package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// ProviderSource serves running providers to the engine, in place of those that
// it would start itself. Package plugin has the implementations.
type ProviderSource interface {
	// Serve is called before each start of the engine, from any goroutine. An
	// error fails the run. The session is nil when there is nothing to serve.
	Serve(ctx context.Context, request ProviderRequest) (*ProviderSession, error)
}

// ProviderRequest describes one start of the engine.
type ProviderRequest struct {
	// Step is "init", "validate", "plan", "show", "apply" or "state". Providers, but not a
	// Broker, also get "edit", "test" and "other".
	Step                    string
	Engine                  Engine
	Dir, DataDir, Workspace string
	// Env is what a provider would inherit from the engine.
	Env []string
	// Remote says that the step may run on a remote service.
	Remote bool
	// PlanFile is the plan that the step writes or reads, if there is one.
	PlanFile string
	// StateFile is set when the state is a local file.
	StateFile string
	// ReadState fetches the current state, which is empty before the first apply.
	ReadState func(context.Context) ([]byte, error)
	// Taken lists the addresses of providers that are served already.
	Taken []string
}

// ProviderSession is what a source serves to one start of the engine.
type ProviderSession struct {
	Providers []ServedProvider
	// Skipped says why the step runs the plain way. It becomes an event.
	Skipped string
	// Close, if set, is called when the engine has ended. A reason to redo makes
	// the run discard a step that changes nothing, and repeat it the plain way.
	// After an apply it becomes a warning.
	Close func(ctx context.Context, outcome ProviderOutcome) (redo string)
}

// ProviderOutcome is how the engine's step went.
type ProviderOutcome struct {
	Succeeded bool
	// Diagnostics are the engine's, and are not masked.
	Diagnostics diags.Diagnostics
}

// ServedProvider is where a running provider listens.
type ServedProvider struct {
	// Address is the provider's full address, such as "registry.terraform.io/hashicorp/aws".
	Address  string
	Protocol int
	// Network and Socket are as for net.Dial.
	Network, Socket string
	// PID is the process that serves it, whose end the engine takes for the provider's. Zero means the host.
	PID int
}

// adapt gives a source, which may be nil, the form that the inside takes.
func adapt(source ProviderSource) run.ProviderSource {
	if source == nil {
		return nil
	}
	return func(ctx context.Context, r run.ProviderRequest) (*run.ProviderSession, error) {
		request := ProviderRequest{
			Step: string(r.Step), Engine: describe(r.Engine), Env: r.Env,
			Dir: r.Project.Dir, DataDir: r.Project.DataDir(), Workspace: r.Backend.Workspace,
			Remote: r.Backend.Remote(), StateFile: r.Backend.StatePath, ReadState: r.ReadState, Taken: r.Taken,
		}
		if r.Plan != nil {
			request.PlanFile = r.Plan.Path
		}
		session, err := source.Serve(provider.WithInputs(ctx, r.Inputs), request)
		if session == nil || err != nil {
			return nil, err
		}
		adapted := &run.ProviderSession{Skipped: session.Skipped}
		for _, served := range session.Providers {
			adapted.Providers = append(adapted.Providers, engine.Endpoint(served))
		}
		adapted.Close = func(ctx context.Context, succeeded bool, problems diags.Diagnostics) string {
			if session.Close == nil {
				return ""
			}
			return session.Close(ctx, ProviderOutcome{Succeeded: succeeded, Diagnostics: problems})
		}
		return adapted, nil
	}
}
