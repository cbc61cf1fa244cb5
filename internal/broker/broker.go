package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfrun-sdk/tfrun/internal/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/environ"
)

// Step is what the engine process will do.
type Step string

// The steps that the broker serves.
const (
	StepValidate Step = "validate"
	StepPlan     Step = "plan"
	StepShow     Step = "show"
	StepApply    Step = "apply"
	// StepState reads state or outputs. It gains only by not hashing the providers.
	StepState Step = "state"
)

func (s Step) callsProviders() bool { return s == StepValidate || s == StepPlan || s == StepApply }

// Request describes one engine process.
type Request struct {
	Step     Step
	OpenTofu bool
	// Dir and DataDir are absolute.
	Dir, DataDir string
	Env          environ.Env
	// PlanFile is the plan that the step writes or reads, if any.
	PlanFile string
	// StateFile is set when state is a local file. ReadState gets it otherwise.
	StateFile string
	ReadState func(context.Context) ([]byte, error)
	// Taken lists providers that something else serves.
	Taken []string
}

// Options are the limits that a session works under.
type Options struct {
	CacheDir      string
	MaxCacheBytes int64
	// MaxReady caps the providers that are kept started, and MaxIdle their wait.
	MaxReady int
	MaxIdle  time.Duration
}

// UnsureError says why a step must run without the broker.
type UnsureError struct{ Reason error }

func (e *UnsureError) Error() string { return e.Reason.Error() }

// Broker holds what sessions share in memory. The zero value is ready, and is safe for concurrent use.
type Broker struct{ pool pool }

// Close stops the providers that are kept ready. Later sessions keep none.
func (b *Broker) Close() { b.pool.close() }

// Open starts to serve the locked providers. The session is nil when there are
// none. An error is a [*MismatchError], an [*UnsureError] or the context's.
// The context does not bound the session: a cancelled engine still needs its providers.
func (b *Broker) Open(ctx context.Context, req Request, options Options) (*Session, error) {
	s := &Session{broker: b, req: req, options: options}
	err := s.open(ctx)
	if err == nil && len(s.providers) > 0 {
		return s, nil
	}
	s.release(false)
	var mismatch *MismatchError
	switch {
	case err == nil:
		return nil, nil
	case errors.As(err, &mismatch):
		return nil, mismatch
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, &UnsureError{err}
}

func (s *Session) open(ctx context.Context) error {
	byAddress, err := config.ReadLocks(s.req.Dir)
	if err != nil {
		return errors.New("the lock file cannot be read")
	}
	var locks []config.Locked
	for _, address := range slices.Sorted(maps.Keys(byAddress)) {
		if !slices.Contains(s.req.Taken, address) {
			locks = append(locks, byAddress[address])
		}
	}
	if len(locks) == 0 {
		return nil
	}
	if err := checkEnvironment(s.req); err != nil {
		return err
	}
	if s.options.CacheDir == "" {
		return errors.New("there is no cache folder; set TFRUN_CACHE_DIR")
	}
	if s.cache, err = openCache(s.options.CacheDir, s.options.MaxCacheBytes); err != nil {
		return fmt.Errorf("the cache cannot be used: %w", err)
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
	used, err := findUsage(ctx, s.req, locks)
	if err != nil {
		return err
	}
	for _, p := range s.providers {
		if !used.needsWhole(p.address, p.schema) {
			p.served = used.names
		}
		p.main, p.identities = p.schema.cut(func(name string) bool { return p.served == nil || p.served[name] })
		if err := p.listen(); err != nil {
			return fmt.Errorf("no socket can be opened: %w", err)
		}
	}
	return nil
}

// checkEnvironment finds the settings under which the user expects the engine to start providers itself.
func checkEnvironment(req Request) error {
	for _, entry := range canonical(req.Env) {
		name, value, _ := strings.Cut(entry, "=")
		logging := name == "TF_LOG" || strings.HasPrefix(name, "TF_LOG_PROVIDER") || strings.HasPrefix(name, "TF_LOG_SDK")
		if value != "" && (name == "TF_REATTACH_PROVIDERS" || logging && !strings.EqualFold(value, "off")) {
			return fmt.Errorf("%s is set", name)
		}
	}
	settings, err := cliconfig.Load(req.Env, req.OpenTofu)
	switch {
	case err != nil:
		return errors.New("the CLI configuration cannot be read")
	case len(settings.DevOverrides) > 0:
		return errors.New("the CLI configuration has development overrides")
	}
	return nil
}
