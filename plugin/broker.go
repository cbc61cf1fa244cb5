package plugin

import (
	"cmp"
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Broker stands between the engine and its locked providers. It verifies each against the lock file, and
// remembers its package, its schema and which of its configurations were valid. It keeps downloaded modules too.
// Whenever the result could differ from a plain run's, the step runs the plain way and
// a views.BrokerSkipped event says why.
//
// The zero value is ready to use, by any number of runs at once. Do not change
// its fields or copy it after that.
type Broker struct {
	// CacheDir holds the cache, which any number of processes can share. Empty
	// means "broker" in TFRUN_CACHE_DIR, or in tfrun's folder in the user's cache.
	CacheDir string
	// MaxCacheBytes bounds the cache, less its providers and modules. Zero means 256 MiB.
	MaxCacheBytes int64
	// MaxPackageBytes is the size past which the providers and modules that no run has used
	// for a day are removed, the oldest first. Zero means TFRUN_CACHE_LIMIT, or else 5 GB.
	MaxPackageBytes int64

	// MaxReady is how many started providers may wait for the next run with the
	// same folder and environment. Each is configured once and never reused.
	// Zero keeps none.
	MaxReady int
	// MaxIdle is how long one of them waits. Zero means five minutes.
	MaxIdle time.Duration

	// Helper, the result of [Helper], makes the applying step, tests and imports fast too. Their providers
	// are served by a detached process, so the apply still outlives the host. That process
	// logs each operation, so command.Recover can rebuild the state if the engine is killed.
	Helper string
	// Apply serves those steps from the host itself, when there is no Helper. The
	// providers then die with the host, in the middle of their work.
	Apply bool

	core broker.Broker
}

// Close stops the providers that are ready, and waits for them. Later runs still
// work, but keep none. It is needed only with MaxReady, and even then no provider
// outlives the host.
func (b *Broker) Close() { b.core.Close() }

// Drop stops the providers that are ready for dir or a folder below it, and waits for them. They have that
// tenant's environment, so call it when the tenant leaves or its credentials are withdrawn, once its runs have ended.
func (b *Broker) Drop(dir string) { b.core.Drop(dir) }

// HelperProgram gives Helper to package command, whose runs with a store need one.
func (b *Broker) HelperProgram() string {
	if b == nil {
		return ""
	}
	return b.Helper
}

// Serve implements [command.ProviderSource].
func (b *Broker) Serve(ctx context.Context, request provider.Request) (provider.Session, error) {
	if b == nil || request.Use == engine.IgnoresProviders && !request.Runs("get") {
		return nil, nil
	}
	checksOnly := request.Use == engine.ChecksPackages
	if !checksOnly && b.Helper == "" && (request.HandOver || request.Step.Changes() && !b.Apply && !request.Replay) {
		return nil, nil // the providers would die with the host
	}
	usesBackend := !slices.ContainsFunc([]string{"init", "get", "validate", "test"}, request.Runs)
	if request.Remote && checksOnly {
		return nil, nil
	} else if request.Remote && usesBackend {
		return nil, &provider.UnsureError{Reason: errors.New("the backend may run it on a remote service")}
	}
	options, err := b.options(request.Env)
	if err != nil {
		return nil, err
	}
	session, err := b.core.Serve(ctx, request, b.Helper, options)
	if mismatch, ok := errors.AsType[*broker.MismatchError](err); ok {
		return nil, diags.Failure(&diags.ProviderInstallError{}, "A provider does not match the lock file",
			"It was not started, because "+mismatch.Error()+". Find out what changed it. To install it afresh, remove that folder and run init.")
	}
	return session, err
}

func (b *Broker) options(env environ.Env) (broker.Options, error) {
	limit, err := humanize.ParseBytes(cmp.Or(env.Get("TFRUN_CACHE_LIMIT"), "5 GB"))
	if err != nil {
		return broker.Options{}, diags.Failure(&diags.InvalidArgumentsError{}, "Cannot read TFRUN_CACHE_LIMIT", `It must be a size, such as "10GB".`)
	}
	return broker.Options{
		CacheDir:        b.cacheDir(env),
		Key:             broker.Key(env),
		MaxCacheBytes:   cmp.Or(max(b.MaxCacheBytes, 0), 256<<20),
		MaxPackageBytes: cmp.Or(max(b.MaxPackageBytes, 0), int64(min(limit, math.MaxInt64))),
		MaxReady:        max(b.MaxReady, 0),
		MaxIdle:         cmp.Or(max(b.MaxIdle, 0), 5*time.Minute),
	}, nil
}

// cacheDir is empty if there can be no cache.
func (b *Broker) cacheDir(env environ.Env) string {
	if root := engine.CacheDir(env); b.CacheDir == "" && root != "" {
		return filepath.Join(root, "broker")
	}
	return b.CacheDir
}
