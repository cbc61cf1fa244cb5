package command

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/views"
)

const reattachVariable = "TF_REATTACH_PROVIDERS"

// ProviderSource serves running providers to the engine, in place of those that
// it would start itself. Package plugin has the implementations.
type ProviderSource interface {
	// Serve is called before each start of the engine, from any goroutine. An
	// error fails the run. The session is nil when there is nothing to serve.
	Serve(ctx context.Context, request ProviderRequest) (*ProviderSession, error)
}

// ProviderRequest describes one start of the engine.
type ProviderRequest struct {
	// Step is "init", "validate", "plan", "show", "apply" or "state".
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
}

// serving is the providers of one start of the engine.
type serving struct {
	run       *run
	step      string
	env       environ.Env
	addresses []string
	sessions  []*ProviderSession
}

// sourceReading marks the context in which a source reads the state.
type sourceReading struct{}

// serve asks the host's sources for providers. The broker is never used for
// init, which would leave what it serves out of the lock file. Of the commands
// on state, some of which write, it serves only the reading that it asks for.
func (r *run) serve(ctx context.Context, step, planFile string) (*serving, error) {
	s := &serving{run: r, step: step, env: r.engineEnv()}
	reattach := map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(s.env.Get(reattachVariable)), &reattach) // the engine reports a malformed one
	sources := []ProviderSource{r.host.Providers}
	if step != "init" && (step != "state" || ctx.Value(sourceReading{}) != nil) && !r.plain {
		sources = append(sources, r.host.Broker)
	}
	for _, source := range sources {
		if source == nil {
			continue
		}
		session, err := source.Serve(ctx, ProviderRequest{
			Step:      step,
			Engine:    describe(r.Engine),
			Dir:       r.folder.Dir,
			DataDir:   r.folder.DataDir(),
			Workspace: r.Backend.Workspace,
			Env:       r.engineEnv().Without(engine.IsCLIArgs).With("PWD", cmp.Or(r.host.Cwd, r.folder.Dir)),
			Remote:    r.Backend.Remote(),
			PlanFile:  planFile,
			StateFile: r.Backend.StatePath,
			ReadState: func(ctx context.Context) ([]byte, error) {
				text, err := r.pullState(context.WithValue(ctx, sourceReading{}, true))
				return jsonPart(text), err
			},
			Taken: slices.Sorted(maps.Keys(reattach)),
		})
		if err != nil {
			s.close(ctx, ProviderOutcome{})
			return nil, err
		}
		if session == nil {
			continue
		}
		s.sessions = append(s.sessions, session)
		r.noteSkipped(step, session.Skipped)
		for _, p := range session.Providers {
			reattach[p.Address] = reattachEntry(p)
			s.env = s.env.With(reattachVariable, string(jsontree.Marshal(reattach)))
		}
	}
	s.addresses = slices.Sorted(maps.Keys(reattach))
	return s, nil
}

// reattachEntry sets Test, without which the engine would kill the process named by Pid.
func reattachEntry(p ServedProvider) json.RawMessage {
	return jsontree.Marshal(map[string]any{
		"Protocol": "grpc", "ProtocolVersion": p.Protocol, "Pid": os.Getpid(), "Test": true,
		"Addr": map[string]string{"Network": p.Network, "String": p.Socket},
	})
}

func (s *serving) hosted() bool {
	return slices.ContainsFunc(s.sessions, func(session *ProviderSession) bool { return len(session.Providers) > 0 })
}

func (s *serving) close(ctx context.Context, outcome ProviderOutcome) (redo string) {
	for _, session := range s.sessions {
		if session.Close != nil {
			if reason := session.Close(ctx, outcome); reason != "" {
				redo = reason
			}
		}
	}
	if redo != "" && s.step == "apply" {
		s.run.warn("A provider had trouble during the apply", redo)
	}
	return redo
}

// goPlain stops using the broker for the rest of the run, and reports whether it was in use.
func (r *run) goPlain(step, reason string) bool {
	if reason == "" || r.host.Broker == nil || r.plain {
		return false
	}
	r.plain = true
	r.noteSkipped(step, reason)
	return true
}

// noteSkipped tells the view of each reason once.
func (r *run) noteSkipped(step, reason string) {
	if reason != "" && !slices.Contains(r.skipped, reason) {
		r.skipped = append(r.skipped, reason)
		r.emit(views.BrokerSkipped{Step: step, Reason: r.secrets.Text(reason)})
	}
}
