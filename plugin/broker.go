package plugin

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Broker stands between the engine and its locked providers. It verifies each
// against the lock file, and remembers its package, its schema and which of its
// configurations were valid. Whenever the result could differ from a plain
// run's, the step runs the plain way and a views.BrokerSkipped event says why.
//
// The zero value is ready to use, by any number of runs at once. Do not change
// its fields or copy it after that.
type Broker struct {
	// CacheDir holds the cache, which any number of processes can share. Empty
	// means "broker" in TFRUN_CACHE_DIR, or in tfrun's folder in the user's cache.
	CacheDir string
	// MaxCacheBytes bounds the cache, less its provider packages. Zero means 256 MiB.
	MaxCacheBytes int64

	// MaxReady is how many started providers may wait for the next run with the
	// same folder and environment. Each is configured once and never reused.
	// Zero keeps none.
	MaxReady int
	// MaxIdle is how long one of them waits. Zero means five minutes.
	MaxIdle time.Duration

	// Helper, the result of [Helper], makes the applying step fast too. Its providers
	// are served by a detached process, so the apply still outlives the host.
	Helper string
	// Apply serves the applying step from the host itself, when there is no Helper. The
	// providers then die with the host, in the middle of their work.
	Apply bool

	core broker.Broker
}

// Close stops the providers that are ready, and waits for them. Later runs still
// work, but keep none. It is needed only with MaxReady, and even then no provider
// outlives the host.
func (b *Broker) Close() { b.core.Close() }

// Serve implements [command.ProviderSource].
func (b *Broker) Serve(ctx context.Context, request command.ProviderRequest) (*command.ProviderSession, error) {
	step := engine.Step(request.Step)
	always := []engine.Step{engine.Init, engine.Validate, engine.Plan, engine.Show, engine.State}
	if b == nil || !slices.Contains(always, step) && (step != engine.Apply || !b.Apply && b.Helper == "") {
		return nil, nil
	}
	if request.Remote && step != engine.Validate && step != engine.Init {
		return &command.ProviderSession{Skipped: "the backend may run it on a remote service"}, nil
	}
	folder := project.Folder{Dir: request.Dir, Env: environ.Env(request.Env).With(engine.EnvDataDir, request.DataDir)}
	read := provider.InputsFor(ctx, folder, request.Engine.Name == engine.OpenTofu, request.PlanFile)
	session, err := b.open(ctx, broker.Request{
		Step:      step,
		Project:   read.Project,
		Plan:      read.Plan,
		Env:       request.Env,
		StateFile: request.StateFile,
		ReadState: request.ReadState,
		Taken:     request.Taken,
		Details:   read.Details,
		Wrapper:   read.Wrapper,
		Terminal:  read.Terminal,
	})
	var unsure *broker.UnsureError
	var mismatch *broker.MismatchError
	switch {
	case errors.As(err, &unsure):
		return &command.ProviderSession{Skipped: unsure.Error()}, nil
	case errors.As(err, &mismatch):
		return nil, diags.Failure(&diags.ProviderInstallError{}, "A provider does not match the lock file",
			"It was not started, because "+mismatch.Error()+". Find out what changed it. To install it afresh, remove that folder and run init.")
	}
	return session, err
}

// open picks the kind of session that the step needs.
func (b *Broker) open(ctx context.Context, request broker.Request) (*command.ProviderSession, error) {
	options := b.options(request.Env)
	switch {
	case request.Step == engine.Init && request.Init == nil:
		return nil, nil
	case request.Step == engine.Init:
		request.Init.Understood = true
		if installation := broker.Install(ctx, request, options); installation != nil {
			return publicSession(installation), nil
		}
		return nil, nil
	case request.Step == engine.Apply && b.Helper != "":
		detached, err := broker.OpenDetached(ctx, b.Helper, request, options)
		if detached == nil {
			return nil, err
		}
		return publicSession(detached), nil
	}
	session, err := b.core.Open(ctx, request, options)
	if session == nil {
		return nil, err
	}
	return publicSession(session), nil
}

func (b *Broker) options(env environ.Env) broker.Options {
	options := broker.Options{
		CacheDir:      b.CacheDir,
		Key:           broker.Key(env),
		MaxCacheBytes: cmp.Or(max(b.MaxCacheBytes, 0), 256<<20),
		MaxReady:      max(b.MaxReady, 0),
		MaxIdle:       cmp.Or(max(b.MaxIdle, 0), 5*time.Minute),
	}
	if root := engine.CacheDir(env); options.CacheDir == "" && root != "" {
		options.CacheDir = filepath.Join(root, "broker")
	}
	return options
}

type brokerSession interface {
	Endpoints() []engine.Endpoint
	Close(ctx context.Context, succeeded bool, problems diags.Diagnostics) (doubt string)
}

func publicSession(session brokerSession) *command.ProviderSession {
	served := &command.ProviderSession{Close: func(ctx context.Context, outcome command.ProviderOutcome) string {
		return session.Close(ctx, outcome.Succeeded, outcome.Diagnostics)
	}}
	for _, e := range session.Endpoints() {
		served.Providers = append(served.Providers, command.ServedProvider(e))
	}
	return served
}
