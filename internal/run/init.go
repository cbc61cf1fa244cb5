package run

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/plugincache"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Init initialises a folder whether or not it looks ready.
func Init(ctx context.Context, host Host, args arguments.Init) (*report.Result, error) {
	wants := setup{flags: args.Flags(), init: args, alwaysInit: true, withTests: true, readsVariables: engine.EarlyVariables}
	return journaled(ctx, host, initOperation, wants, args.Validate(), func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, wants)
		if err != nil {
			return err
		}
		return checkEarlierRuns(ctx, s, p.Backend.Workspace, false)
	})
}

// initialiser is how a folder is made ready: from its configuration, or from a saved plan.
type initialiser struct {
	survey survey
	// install runs init.
	install func(context.Context, *driver) error
	// always installs even with no reason to.
	always bool
	// ofPlan says that the backend is a saved plan's, whatever init records.
	ofPlan bool
}

// initialised returns the backend once init has recorded its settings, some of which only the engine can work out.
func (how initialiser) initialised(snapshot *project.Snapshot, before backend.Backend) backend.Backend {
	if how.ofPlan {
		return before
	}
	after, _ := backend.FromConfig(backend.AsRead(snapshot, inputs.BackendConfig{}, nil), arguments.Backend{})
	return *after
}

// survey finds the backend, and the reasons to run init. Unmanaged lists the
// providers that need no installing.
type survey func(snapshot *project.Snapshot, unmanaged []string) (backend.Backend, diags.Diagnostics)

// initialise finds the backend, and runs init if the folder needs it. Runs that
// share a folder take turns at this, so the first does the work for all.
func initialise(ctx context.Context, s *session, p prepared, how initialiser) (prepared, error) {
	unmanaged, err := unmanagedProviders(ctx, s, p)
	if err != nil {
		return p, err
	}
	cache := plugincache.New(s.host.Dir, p.project.CLI.PluginCacheDir)
	s.atEnd(cache.Release)

	// A folder that has never been initialised, and need not be, is left without a data directory.
	first, _ := how.survey(p.project, unmanaged)
	if how.always || len(first.InitReasons) > 0 || files.Exists(s.host.DataDir()) {
		unlock, err := lockFolder(ctx, s.host.Folder)
		if err != nil {
			return p, err
		}
		defer unlock()
	}
	p.project = p.project.Current()
	var problems diags.Diagnostics
	p.Backend, problems = how.survey(p.project, unmanaged)
	s.record.Result.Workspace = p.Backend.Workspace
	if err := s.record.Check(problems); err != nil {
		return p, err
	}
	s.record.Secrets.Add(engine.Credentials(p.project.BackendRecord().Config)...)

	if !how.always && len(p.Backend.InitReasons) == 0 {
		ready := p
		ready.initAgain = func(ctx context.Context) (*project.Snapshot, error) {
			unlock, err := lockFolder(ctx, s.host.Folder)
			defer unlock()
			if err != nil {
				return nil, err
			}
			return installInTurn(ctx, s.drive(p), cache, how)
		}
		return ready, cache.Use(ctx)
	}
	if !how.always {
		s.record.Log("Initialising, because %s.", p.Backend.InitReasons[0])
	}
	p.project, err = installInTurn(ctx, s.drive(p), cache, how)
	if err != nil {
		return p, err
	}
	p.Backend = how.initialised(p.project, p.Backend)
	s.record.SetOrdinary(p.project.ClearText) // with the modules that init has fetched
	return p, nil
}

// lockFolder waits for the folder's turn. One that cannot be written needs none.
// The lock is on the data directory itself, so that no file of tfrun's is left there.
func lockFolder(ctx context.Context, folder project.Folder) (unlock func(), err error) {
	lock := flock.New(folder.DataDir(), flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" { // which cannot lock a folder
		lock = flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("tfrun-%x.lock", sha256.Sum256([]byte(folder.DataDir())))))
	}
	if os.MkdirAll(folder.DataDir(), 0o755) == nil {
		_, _ = lock.TryLockContext(ctx, pollInterval/10) // not every file system has locks
	}
	return func() { lock.Close() }, ctx.Err()
}

// installInTurn runs init in its turn at the plugin cache, and then keeps the
// cache as it is. It returns the folder as init has left it.
func installInTurn(ctx context.Context, d *driver, cache *plugincache.Cache, how initialiser) (*project.Snapshot, error) {
	shared, err := cache.Install(ctx, d.project.HasLockFile())
	if err == nil && !shared {
		own := filepath.Join(d.project.DataDir(), "tfrun", "plugin-cache")
		d.env = d.env.With(engine.EnvPluginCache, own)
		err = os.MkdirAll(own, 0o755) // the folder's providers are links into it
	}
	if err == nil {
		err = how.install(ctx, d)
	}
	cache.Release()
	after := d.project.AfterInit()
	if !how.always {
		noteAutomaticLocks(d.host, d.project.Locks, after.Locks)
	}
	if credentials := engine.Credentials(after.BackendRecord().Config); len(credentials) > 0 {
		d.record.Secrets.Add(credentials...)
		_ = os.Chmod(after.BackendRecordPath(), 0o600) // another user's file stays theirs
	}
	if err != nil {
		return nil, err
	}
	return after, cache.Use(ctx)
}

// unmanagedProviders lists the providers that the host or a development override supplies.
func unmanagedProviders(ctx context.Context, s *session, p prepared) ([]string, error) {
	served, err := s.drive(p).serve(ctx, engine.Command{Step: engine.Init})
	if err != nil {
		return nil, err
	}
	served.close(ctx, true, nil)
	addresses := engine.Reattached(served.env)
	for source := range p.project.CLI.DevOverrides {
		addresses = append(addresses, source)
	}
	for i, source := range addresses {
		addresses[i] = config.ProviderAddress(source, p.project.OpenTofu)
	}
	return addresses, nil
}

// runInit starts the engine's init. The options' backend settings are private files.
func runInit(ctx context.Context, d *driver, options arguments.Init) (*engine.Outcome, error) {
	for _, dirs := range [][]string{d.host.InitDefaults.PluginDirs, d.Backend.PluginDirs} {
		if options.PluginDirs == nil {
			options.PluginDirs = dirs
		}
	}
	command := d.Init(d.host.Dir, options)
	d.init = &provider.Init{Options: options}
	outcome, err := d.step(ctx, command, goal{})
	if err == nil && engine.LacksWorkspace(outcome.Problems) && !d.Backend.Remote() {
		// The backend creates the workspace when the plan first asks for its state.
		inDefault := *d
		inDefault.Backend.Workspace = engine.DefaultWorkspace
		outcome, err = inDefault.step(ctx, command, goal{})
	}
	return outcome, err
}
