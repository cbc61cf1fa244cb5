package command

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/plugincache"
)

// setup is what a command asks of a folder that it prepares from configuration.
type setup struct {
	flags []arguments.Flag
	vars  arguments.Vars
	// init holds the options for an init, should one be needed.
	init arguments.Init
	// always runs init even if the folder looks ready.
	always bool
	// complete says that every required variable needs a value.
	complete bool
	// lenient leaves a configuration that does not parse for the engine to report.
	lenient bool
	// stateOnly says that a plain local state can be read with nothing installed.
	stateOnly bool
	// statePath is -state.
	statePath string
}

// prepare takes a folder from nothing to ready, by its configuration. It reports
// all the problems that it can see before it starts anything.
func (r *run) prepare(ctx context.Context, s setup) bool {
	problems, ok := r.open(ctx, s.flags, s.vars, nil)
	if !ok {
		return false
	}
	if s.lenient && r.vars == nil {
		return r.report(r.Engine.CheckFlags(s.flags)...)
	}
	r.backendConfig, _ = inputs.ReadBackendConfig(r.folder.Dir, s.init.Backend.Config) // FromConfig reports its problems
	inputs.AddCredentials(&r.secrets, r.backendConfig.Settings())
	inputs.AddCredentials(&r.secrets, r.root.BackendSettings())

	if remote := r.root.Backend != nil && (&backend.Backend{Type: r.root.Backend.Type}).Remote(); s.complete && r.vars != nil && !remote {
		r.requireVariables(ctx, r.vars.Missing(), &problems, "has no default")
	}
	find := func() (*backend.Backend, diags.Diagnostics) { return backend.FromConfig(r.folder, s.init.Backend) }
	if s.init.NoBackend {
		find = r.withoutBackend
	}
	if s.stateOnly && r.root.Backend == nil && !r.root.Encrypted {
		find = r.withoutInit
	}
	if problems.HasErrors() {
		if r.vars != nil {
			_, more := find()
			problems.Add(more...)
		}
		return r.report(problems.Sorted()...)
	}
	r.report(problems...)
	if !r.writeVariables() || !r.ready(ctx, find, s.always, func(ctx context.Context) bool { return r.runInit(ctx, s.init) }) {
		return false
	}
	r.useStateFile(s.statePath)
	return true
}

// withoutBackend is FromConfig for a command that does not touch the state.
func (r *run) withoutBackend() (*backend.Backend, diags.Diagnostics) {
	b, _ := backend.FromConfig(r.folder, arguments.Backend{})
	b.InitReasons = slices.DeleteFunc(b.InitReasons, func(reason string) bool { return !strings.HasSuffix(reason, "is not installed") })
	return b, nil
}

// withoutInit is FromConfig for a command that only reads a local state.
func (r *run) withoutInit() (*backend.Backend, diags.Diagnostics) {
	b, problems := backend.FromConfig(r.folder, arguments.Backend{})
	b.InitReasons = nil
	return b, problems
}

// useStateFile points the run at the file of -state.
func (r *run) useStateFile(path string) {
	switch {
	case path == "":
	case r.Backend.Type != "local":
		r.warn("The state flags do nothing here", fmt.Sprintf("-state, -state-out and -backup are for the local backend, and this is %q.", r.Backend.Type))
	default:
		r.Backend.StatePath = config.Resolve(r.folder.Dir, path)
		r.Standalone = jsontree.Marshal(map[string]string{"path": r.Backend.StatePath})
	}
}

// ready finds the backend and runs init if the folder needs it. Runs that share
// a folder take turns at this, so the first does the work for all.
func (r *run) ready(ctx context.Context, find func() (*backend.Backend, diags.Diagnostics), always bool, initialise func(context.Context) bool) bool {
	settings, _ := cliconfig.Load(r.env, r.folder.OpenTofu) // the engine reports its own configuration's faults
	if !r.findUnmanaged(ctx, settings) {
		return false
	}
	cache := plugincache.New(r.folder.Dir, settings.PluginCacheDir)
	r.cleanups = append(r.cleanups, cache.Release)
	guarded := func(ctx context.Context) bool {
		_, err := os.Stat(filepath.Join(r.folder.Dir, config.LockFileName))
		shared, lockErr := cache.Install(ctx, err == nil)
		if !r.check(lockErr) {
			return false
		}
		defer cache.Installed()
		if !shared {
			defer func(env environ.Env) { r.env = env }(r.env)
			own := filepath.Join(r.folder.DataDir(), "tfrun", "plugin-cache")
			r.env = r.env.With("TF_PLUGIN_CACHE_DIR", own)
			if !r.check(os.MkdirAll(own, 0o700)) {
				return false
			}
		}
		return initialise(ctx)
	}
	ok := r.holdingFolder(ctx, always, func(locked bool) (done, again bool) {
		b, problems := find()
		needed := always || len(b.InitReasons) > 0
		if needed && !locked && !problems.HasErrors() {
			return false, true
		}
		if r.Backend = *b; !r.report(problems...) {
			return false, false
		}
		if !needed {
			r.reinit = func(ctx context.Context) bool {
				return r.holdingFolder(ctx, true, func(bool) (bool, bool) { return guarded(ctx), false }) && r.check(cache.Use(ctx))
			}
			return true, false
		}
		if !always {
			r.log("Initialising, because %s.", b.InitReasons[0])
		}
		if !guarded(ctx) {
			return false, false
		}
		// Init has recorded the backend's settings, which say where a local state is.
		b, _ = find()
		r.Backend = *b
		return true, false
	})
	r.addRecordedCredentials()
	return ok && r.check(cache.Use(ctx))
}

// holdingFolder calls work under the folder's lock. A folder that has no data
// directory is not given one just to be looked at, unless work asks for the lock.
func (r *run) holdingFolder(ctx context.Context, mustLock bool, work func(locked bool) (done, again bool)) bool {
	dir := filepath.Join(r.folder.DataDir(), "tfrun")
	if _, err := os.Stat(dir); err != nil && !mustLock {
		if done, again := work(false); !again {
			return done
		}
	}
	lock := flock.New(filepath.Join(dir, "init.lock"))
	defer lock.Close()
	if !r.check(os.MkdirAll(dir, 0o700)) {
		return false
	}
	if _, err := lock.TryLockContext(ctx, pollInterval/10); !r.check(err) {
		return false
	}
	done, _ := work(true)
	return done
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
	if options.PluginDirs == nil {
		options.PluginDirs = r.Backend.PluginDirs
	}
	args := r.withVariables("init", append([]string{"-input=false"}, engine.Args(options.Flags(), "init")...)...)
	files, ok := r.writePrivate(r.backendConfig.Files, "backend")
	for _, path := range files {
		// The engine takes a path with "=" in it for a setting, and the folder's may have one.
		if relative, err := filepath.Rel(r.folder.Dir, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
		args = append(args, "-backend-config="+path)
	}
	if !ok {
		return false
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

// engineEnv pins the workspace, so that runs in several workspaces can share a
// folder. A remote service may map names itself, so it gets one only on request.
func (r *run) engineEnv() environ.Env {
	if r.Backend.Workspace == "" || r.Backend.Remote() && r.host.Workspace == "" {
		return r.env
	}
	return r.env.With("TF_WORKSPACE", r.Backend.Workspace)
}
