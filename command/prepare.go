package command

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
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
	if !r.copyBackendConfig(&s.init, &problems) {
		return false
	}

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

// copyBackendConfig replaces the options' backend settings with private files. A
// user's file is read only here, since it may be a pipe.
func (r *run) copyBackendConfig(options *arguments.Init, problems *diags.Diagnostics) (ok bool) {
	entries := options.Backend.Config
	if _, err := os.Stat(r.backendRecord()); err != nil && r.root.Backend != nil && !options.NoBackend {
		entries = slices.Concat(r.host.InitDefaults.BackendConfig, entries)
	}
	settings, more := inputs.ReadBackendConfig(r.folder.Dir, entries)
	inputs.AddCredentials(&r.secrets, settings.Settings())
	inputs.AddCredentials(&r.secrets, r.root.BackendSettings())
	if problems.Add(more...); more.HasErrors() {
		settings.Files = nil
	}
	options.Backend.Config, ok = r.writePrivate(settings.Files, "backend")
	return ok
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
