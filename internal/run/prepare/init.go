package prepare

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/provider/plugincache"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// initialiser is how a folder is made ready: from its configuration, or from a saved plan.
type initialiser struct {
	survey survey
	// install runs init.
	install func(context.Context, step.Folder) error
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
func (r Preparer) initialise(ctx context.Context, f step.Folder, how initialiser) (step.Folder, error) {
	unmanaged, err := r.unmanagedProviders(ctx, f)
	if err != nil {
		return f, err
	}
	cache := plugincache.New(f.Project.Dir, f.Project.CLI.PluginCacheDir)
	r.AtEnd(cache.Release)

	// A folder that has never been initialised, and need not be, is left without a data directory.
	first, _ := how.survey(f.Project, unmanaged)
	if how.always || len(first.InitReasons) > 0 || files.Exists(f.Project.DataDir()) {
		unlock, err := lockFolder(ctx, f.Project.Folder)
		defer unlock()
		if err != nil {
			return f, err
		}
	}
	if now := f.Project.Current(); now != f.Project { // another run's init has changed it
		f.Project = now
		if err := r.admit(ctx, now); err != nil {
			return f, err
		}
	}
	var problems diags.Diagnostics
	f.Backend, problems = how.survey(f.Project, unmanaged)
	if err := r.Record.Check(problems); err != nil {
		return f, err
	}
	r.Record.Secrets.Add(engine.Credentials(f.Project.BackendRecord().Config)...)

	if !how.always && len(f.Backend.InitReasons) == 0 {
		ready := f
		ready.LateInit = &step.LateInit{Run: func(ctx context.Context) (*project.Snapshot, error) {
			unlock, err := lockFolder(ctx, f.Project.Folder)
			defer unlock()
			if err != nil {
				return nil, err
			}
			return r.installInTurn(ctx, f, cache, how)
		}}
		return ready, cache.Use(ctx)
	}
	if !how.always {
		r.Record.Log("Initialising, because %s.", f.Backend.InitReasons[0])
	}
	after, err := r.installInTurn(ctx, f, cache, how)
	if err != nil {
		return f, err
	}
	f.Project = after
	f.Backend = how.initialised(after, f.Backend)
	r.Record.SetOrdinary(after.ClearText) // with the modules that init has fetched
	return f, nil
}

// lockFolder waits for the folder's turn. One that cannot be written needs none.
// The lock is on the data directory itself, so that no file of tfrun's is left there.
func lockFolder(ctx context.Context, folder project.Folder) (unlock func(), err error) {
	lock := flock.New(folder.DataDir(), flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" { // which cannot lock a folder
		lock = flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("tfrun-%x.lock", sha256.Sum256([]byte(folder.DataDir())))))
	}
	if os.MkdirAll(folder.DataDir(), 0o755) == nil {
		_, _ = lock.TryLockContext(ctx, journal.PollInterval/10) // not every file system has locks
	}
	return func() { lock.Close() }, ctx.Err()
}

// installInTurn runs init in its turn at the plugin cache, and then keeps the
// cache as it is. It returns the folder as init has left it.
func (r Preparer) installInTurn(ctx context.Context, f step.Folder, cache *plugincache.Cache, how initialiser) (*project.Snapshot, error) {
	shared, err := cache.Install(ctx, f.Project.HasLockFile())
	if err == nil && !shared {
		own := filepath.Join(f.Project.DataDir(), "tfrun", "plugin-cache")
		f.Env = f.Env.With(engine.EnvPluginCache, own)
		err = os.MkdirAll(own, 0o755) // the folder's providers are links into it
	}
	if err == nil {
		err = how.install(ctx, f)
	}
	cache.Release()
	after := f.Project.AfterInit()
	if !how.always {
		r.Options.noteAutomaticLocks(f.Project.Locks, after.Locks)
	}
	if credentials := engine.Credentials(after.BackendRecord().Config); len(credentials) > 0 {
		r.Record.Secrets.Add(credentials...)
		_ = after.Bounds.Chmod(after.BackendRecordPath(), 0o600) // another user's file stays theirs
	}
	if err == nil {
		err = r.admitInstalled(ctx, after)
	}
	if err != nil {
		return nil, err
	}
	return after, cache.Use(ctx)
}

// unmanagedProviders lists the providers that the host or a development override supplies.
func (r Preparer) unmanagedProviders(ctx context.Context, f step.Folder) ([]string, error) {
	addresses, err := r.Hosted(ctx, f)
	addresses = slices.AppendSeq(addresses, maps.Keys(f.Project.CLI.DevOverrides))
	for i, source := range addresses {
		addresses[i] = config.ProviderAddress(source, f.Project.OpenTofu)
	}
	return addresses, err
}

// runInit starts the engine's init. The options' backend settings are private files.
func (r Preparer) runInit(ctx context.Context, f step.Folder, options arguments.Init) (*step.Ended, error) {
	for _, dirs := range [][]string{r.Options.InitDefaults.PluginDirs, f.Backend.PluginDirs} {
		if options.PluginDirs == nil {
			options.PluginDirs = dirs
		}
	}
	request := step.Request{Command: f.Init(f.Project.Dir, options), Init: &options}
	ended, err := r.Steps.Step(ctx, f, request)
	if err == nil && engine.LacksWorkspace(ended.Problems) && !f.Backend.Remote() {
		// The backend creates the workspace when the plan first asks for its state.
		f.Backend.Workspace = engine.DefaultWorkspace
		return r.Steps.Step(ctx, f, request)
	}
	return ended, err
}
