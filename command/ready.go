package command

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"maps"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/plugincache"
)

// ready finds the backend and runs init if the folder needs it. Runs that share
// a folder take turns at this, so the first does the work for all.
func (r *run) ready(ctx context.Context, find func() (*backend.Backend, diags.Diagnostics), always bool, initialise func(context.Context) bool) bool {
	settings, _ := cliconfig.Load(r.env, r.folder.OpenTofu) // the engine reports its own configuration's faults
	if !r.findUnmanaged(ctx, settings) {
		return false
	}
	cache := plugincache.New(r.folder.Dir, settings.PluginCacheDir)
	r.cleanups = append(r.cleanups, cache.Release)

	// A folder that has never been initialised, and need not be, is left without a data directory.
	var b *backend.Backend
	var problems diags.Diagnostics
	if _, err := os.Stat(r.folder.DataDir()); err != nil && !always {
		b, problems = find()
	}
	if b == nil || len(b.InitReasons) > 0 {
		unlock, err := r.lockFolder(ctx)
		if !r.check(err) {
			return false
		}
		defer unlock()
		b, problems = find()
	}
	if r.Backend = *b; !r.report(problems...) {
		return false
	}
	r.addRecordedCredentials()

	if !always && len(b.InitReasons) == 0 {
		r.reinit = func(ctx context.Context) bool {
			unlock, err := r.lockFolder(ctx)
			defer unlock()
			return r.check(err) && r.install(ctx, cache, initialise)
		}
		return r.check(cache.Use(ctx))
	}
	if !always {
		r.log("Initialising, because %s.", b.InitReasons[0])
	}
	if !r.install(ctx, cache, initialise) {
		return false
	}
	// Init has recorded the backend's settings, which say where a local state is.
	b, _ = find()
	r.Backend = *b
	return true
}

// lockFolder waits for the folder's turn. One that cannot be written needs none.
func (r *run) lockFolder(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(filepath.Join(r.folder.DataDir(), "tfrun", "init.lock"))
	if os.MkdirAll(filepath.Dir(lock.Path()), 0o700) == nil {
		_, err = lock.TryLockContext(ctx, pollInterval/10)
	}
	return func() { lock.Close() }, err
}

// install runs init in its turn at the plugin cache, and then keeps the cache as it is.
func (r *run) install(ctx context.Context, cache *plugincache.Cache, initialise func(context.Context) bool) bool {
	_, err := os.Stat(filepath.Join(r.folder.Dir, config.LockFileName))
	shared, err := cache.Install(ctx, err == nil)
	if !shared && err == nil {
		defer func(env environ.Env) { r.env = env }(r.env)
		own := filepath.Join(r.folder.DataDir(), "tfrun", "plugin-cache")
		r.env, err = r.env.With("TF_PLUGIN_CACHE_DIR", own), os.MkdirAll(own, 0o700)
	}
	ok := r.check(err) && initialise(ctx)
	cache.Release()
	return ok && r.check(cache.Use(ctx))
}

// findUnmanaged notes the providers that need no installing.
func (r *run) findUnmanaged(ctx context.Context, settings cliconfig.Config) bool {
	served, err := r.serve(ctx, "init", "")
	if !r.check(err) {
		return false
	}
	served.close(ctx, ProviderOutcome{Succeeded: true})
	for _, source := range slices.Concat(served.addresses, slices.Collect(maps.Keys(settings.DevOverrides))) {
		r.folder.Unmanaged = append(r.folder.Unmanaged, config.ProviderAddress(source, r.folder.OpenTofu))
	}
	return true
}

func (r *run) addRecordedCredentials() {
	var record struct {
		Backend struct{ Config json.RawMessage }
	}
	if text, err := os.ReadFile(r.backendRecord()); err == nil && json.Unmarshal(text, &record) == nil {
		inputs.AddCredentials(&r.secrets, record.Backend.Config)
	}
}

// backendRecord is the file in which init keeps the backend's settings, credentials included.
func (r *run) backendRecord() string { return filepath.Join(r.folder.DataDir(), "terraform.tfstate") }

// runInit starts the engine's init.
func (r *run) runInit(ctx context.Context, options arguments.Init) bool {
	for _, dirs := range [][]string{r.host.InitDefaults.PluginDirs, r.Backend.PluginDirs} {
		if options.PluginDirs == nil {
			options.PluginDirs = dirs
		}
	}
	if r.host.InitDefaults.ReadOnlyLockFile && !r.savedLocks {
		options.LockFile = "readonly"
	}
	args := r.withVariables("init", append([]string{"-input=false"}, engine.Args(options.Flags(), "init")...)...)
	for _, path := range options.Backend.Config {
		// The engine takes a path with "=" in it for a setting, and the folder's may have one.
		if relative, err := filepath.Rel(r.folder.Dir, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
		args = append(args, "-backend-config="+path)
	}
	out := r.step(ctx, "init", args)
	if engine.LacksWorkspace(out.problems) && !r.Backend.Remote() {
		// The backend creates the workspace when the plan first asks for its state.
		workspace := r.Backend.Workspace
		r.Backend.Workspace = backend.DefaultWorkspace
		out = r.step(ctx, "init", args)
		r.Backend.Workspace = workspace
	}
	_ = os.Chmod(r.backendRecord(), 0o600) // there is none without a backend block
	r.addRecordedCredentials()
	return r.publish(ctx, out)
}
