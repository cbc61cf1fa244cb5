package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	source "github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Request describes one engine process.
type Request = source.Request

// UnsureError says why a step must run without the broker.
type UnsureError = source.UnsureError

// Options are the limits that a session works under.
type Options struct {
	CacheDir string
	// MaxPackageBytes is for providers and modules, and MaxCacheBytes for the rest.
	MaxCacheBytes, MaxPackageBytes int64
	// Key is that of the hashes of what may be secret. It must not be kept with the cache.
	Key string
	// MaxReady caps the providers that are kept started, and MaxIdle their wait.
	MaxReady int
	MaxIdle  time.Duration
}

// Broker holds what sessions share in memory. The zero value is ready, and is safe for concurrent use.
type Broker struct {
	pool    pool
	schemas recentSchemas
}

// Close stops the providers that are kept ready. Later sessions keep none.
func (b *Broker) Close() { b.pool.close() }

// Drop stops the providers that are kept ready for dir, or for a folder below it.
func (b *Broker) Drop(dir string) { b.pool.drop(files.Physical(dir)) }

// Serve opens the kind of session that the step needs. Helper is the program that serves a step which outlives the host, or "".
func (b *Broker) Serve(ctx context.Context, req Request, helper string, options Options) (source.Session, error) {
	if req.Use == engine.CallsProviders {
		// The provider of an earlier step may hold what the next one needs, such as a port.
		b.pool.await(files.Physical(req.Project.Dir))
	}
	switch {
	case req.Step == engine.Init:
		req.Project = placeModules(ctx, req, options)
		return Install(ctx, req, options), nil
	case req.Use == engine.IgnoresProviders:
		placeModules(ctx, req, options)
		return nil, nil
	case req.Use == engine.ChecksPackages:
		return vouch(ctx, req, options), nil
	case req.HandOver || req.Step.Changes() && helper != "" && !req.Replay:
		return OpenDetached(ctx, helper, req, options)
	}
	session, err := b.Open(ctx, req, options)
	if session == nil {
		return nil, err
	}
	return session, nil
}

// Open starts to serve the locked providers. The session is nil when there are
// none. An error is a [*MismatchError], an [*UnsureError] or the context's.
// The context does not bound the session: a cancelled engine still needs its providers.
func (b *Broker) Open(ctx context.Context, req Request, options Options) (*Session, error) {
	return b.open(ctx, req, options, nil)
}

func (b *Broker) open(ctx context.Context, req Request, options Options, given *exactOrder) (*Session, error) {
	s := &Session{broker: b, req: req, options: options, given: given}
	err := s.open(ctx)
	if err == nil && len(s.providers) > 0 {
		return s, nil
	}
	s.release(false)
	s.awaitExits()
	return nil, whyNotServed(ctx, err)
}

// whyNotServed gives an error the type that [Broker.Open] promises.
func whyNotServed(ctx context.Context, err error) error {
	var mismatch *MismatchError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &mismatch):
		return mismatch
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return &UnsureError{Reason: err}
}

// locksToServe lists the locked providers that nothing else serves, or says why the broker cannot.
func locksToServe(req Request) (locks []config.Locked, err error) {
	if req.Project.LocksErr != nil {
		return nil, errors.New("the lock file cannot be read")
	}
	for _, address := range slices.Sorted(maps.Keys(req.Project.Locks)) {
		if !slices.Contains(req.Taken, address) {
			locks = append(locks, req.Project.Locks[address])
		}
	}
	if len(locks) == 0 {
		return nil, nil
	}
	return locks, checkEnvironment(req)
}

func (s *Session) open(ctx context.Context) error {
	locks, err := locksToServe(s.req)
	if err != nil || len(locks) == 0 {
		return err
	}
	cache, err := openCache(s.options)
	if err != nil {
		return err
	}
	s.cache = cache
	if err := s.openLog(); err != nil {
		return fmt.Errorf("the log of operations cannot be opened: %w", err)
	}

	// Providers start now, so that they are up by the time the engine is.
	group, groupCtx := errgroup.WithContext(ctx)
	for _, lock := range locks {
		p := &provider{session: s, address: lock.Address, valid: map[string]bool{}}
		s.providers = append(s.providers, p)
		group.Go(func() error {
			if err := p.prepare(groupCtx, lock); err != nil {
				return fmt.Errorf("%s: %w", lock.Address, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	used, err := s.usage(ctx, locks)
	if err != nil {
		return err
	}
	for _, p := range s.providers {
		p.served = used.typesOf(p.address, p.schema)
		p.main, p.identities = p.schema.cut(func(name string) bool { return p.served == nil || p.served[name] })
		if err := p.listen(); err != nil {
			return fmt.Errorf("no socket can be opened: %w", err)
		}
	}
	return nil
}

func (s *Session) usage(ctx context.Context, locks []config.Locked) (usage, error) {
	if s.given != nil {
		return s.given.Usage, nil
	}
	return findUsage(ctx, s.req, locks)
}

// checkEnvironment finds the settings under which the user expects the engine to start providers itself.
func checkEnvironment(req Request) error {
	switch logging := engine.ProviderLogVariable(req.Env); {
	case req.Wrapper != nil && req.Wrapper.Opaque != nil:
		return req.Wrapper.Opaque
	case logging != "":
		return fmt.Errorf("%s is set", logging)
	case req.Env.Get(engine.EnvReattach) != "":
		return fmt.Errorf("%s is set", engine.EnvReattach)
	case req.Project.CLIErr != nil:
		return errors.New("the CLI configuration cannot be read")
	case len(req.Project.CLI.DevOverrides) > 0:
		return errors.New("the CLI configuration has development overrides")
	}
	return nil
}
