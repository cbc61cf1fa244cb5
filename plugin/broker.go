package plugin

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/broker"
	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// Broker stands between the engine and its locked providers. It verifies each
// against the lock file, and remembers its schema and which of its
// configurations were valid. Whenever the result could differ from a plain
// run's, the step runs the plain way and a views.BrokerSkipped event says why.
//
// The zero value is ready to use, by any number of runs at once. Do not change
// its fields or copy it after that.
type Broker struct {
	// CacheDir holds the cache, which any number of processes can share. Empty
	// means "broker" in TFRUN_CACHE_DIR, or in tfrun's folder in the user's cache.
	CacheDir string
	// MaxCacheBytes bounds the cache. Zero means 256 MiB.
	MaxCacheBytes int64

	// MaxReady is how many started providers may wait for the next run with the
	// same folder and environment. Each is configured once and never reused.
	// Zero keeps none.
	MaxReady int
	// MaxIdle is how long one of them waits. Zero means five minutes.
	MaxIdle time.Duration

	// Apply uses the broker for the applying step too. The providers then die with
	// the host, in the middle of their work, so the apply cannot outlive it.
	Apply bool

	core broker.Broker
}

// Close stops the providers that are ready, and waits for them. Later runs still
// work, but keep none. It is needed only with MaxReady, and even then no provider
// outlives the host.
func (b *Broker) Close() { b.core.Close() }

// Serve implements [command.ProviderSource].
func (b *Broker) Serve(ctx context.Context, request command.ProviderRequest) (*command.ProviderSession, error) {
	if b == nil {
		return nil, nil
	}
	step := broker.Step(request.Step)
	switch step {
	case broker.StepValidate, broker.StepPlan, broker.StepShow, broker.StepState:
	case broker.StepApply:
		if !b.Apply {
			return nil, nil
		}
	default:
		return nil, nil
	}
	if request.Remote && step != broker.StepValidate {
		return &command.ProviderSession{Skipped: "the backend may run it on a remote service"}, nil
	}
	options := broker.Options{
		CacheDir:      b.CacheDir,
		MaxCacheBytes: cmp.Or(max(b.MaxCacheBytes, 0), 256<<20),
		MaxReady:      max(b.MaxReady, 0),
		MaxIdle:       cmp.Or(max(b.MaxIdle, 0), 5*time.Minute),
	}
	if root := engine.CacheDir(request.Env); options.CacheDir == "" && root != "" {
		options.CacheDir = filepath.Join(root, "broker")
	}
	session, err := b.core.Open(ctx, broker.Request{
		Step:      step,
		OpenTofu:  request.Engine.Name == "tofu",
		Dir:       request.Dir,
		DataDir:   request.DataDir,
		Env:       request.Env,
		PlanFile:  request.PlanFile,
		StateFile: request.StateFile,
		ReadState: request.ReadState,
		Taken:     request.Taken,
	}, options)
	var unsure *broker.UnsureError
	var mismatch *broker.MismatchError
	switch {
	case errors.As(err, &unsure):
		return &command.ProviderSession{Skipped: unsure.Error()}, nil
	case errors.As(err, &mismatch):
		var problems diags.Diagnostics
		problems.Fail(&diags.ProviderInstallError{}, "A provider does not match the lock file",
			"It was not started, because "+mismatch.Error()+". Find out what changed it. To install it afresh, remove that folder and run init.")
		return nil, problems.Err()
	case session == nil:
		return nil, err
	}
	served := &command.ProviderSession{Close: func(ctx context.Context, outcome command.ProviderOutcome) string {
		return session.Close(ctx, outcome.Succeeded, outcome.Diagnostics)
	}}
	for _, e := range session.Endpoints() {
		served.Providers = append(served.Providers, command.ServedProvider{Address: e.Address, Protocol: e.Protocol, Network: "unix", Socket: e.Socket})
	}
	return served, nil
}
