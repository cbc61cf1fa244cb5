package all

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// unit is one root within a command. Only its own step writes to it, and
// other steps read it only when the graph has put them after that one.
type unit struct {
	roots.Root
	// host has no view.
	host command.Host
	// readings is what [readRootModule] gives.
	readings []*config.Module
	// vars holds the values of the manifest and of the command, but for the inputs.
	// varsErr says that a secret is missing from them.
	vars    arguments.Vars
	varsErr error
	// overridden names the variables that the command sets, by a value or a file. Those win over the manifest's.
	overridden map[string]bool
	// secrets holds those that the root is given.
	secrets redact.Set

	// plannedWith is what the root's saved plan was made with, if the command was given one.
	plannedWith journal.Request

	// outcome is that of the latest run.
	outcome Root
	// plan is the latest one that succeeded, until it is applied.
	plan *rootPlan
	// lends holds the outputs of that plan or of the apply. If it is nil, later roots read this root's outputs from its state.
	lends *outputs
	// stored and unplanned are for any goroutine: see [storedOutputs] and [isNullByDesign].
	stored, unplanned cached[*outputs]

	// watched says that the root's plan may show it to read states that the selection did not see.
	// missed holds those, until the walk has put the root after their roots.
	watched bool
	missed  atomic.Pointer[[]roots.RemoteState]
	// learned holds the ones that have been added to RemoteStates.
	learned []roots.RemoteState

	// applied says that the root is done, and changed that its apply had changes.
	applied, changed bool
	// final says that its apply failed, and is not tried again.
	final bool
	// followsChange says that a root before it, at any distance, has been changed.
	followsChange bool
	// passedOver says why the latest walk did not run it.
	passedOver string
	// applies counts the run ids that it has used.
	applies int
}

func newUnit(root roots.Root, host command.Host) *unit {
	u := &unit{Root: root, host: hostFor(root, host), readings: readRootModule(root.Dir)}
	u.outcome.RootResult = skipped(root)
	return u
}

func skipped(root roots.Root) views.RootResult {
	return views.RootResult{Name: root.Name, Dir: root.Folder(), Status: views.Skipped}
}

func hostFor(root roots.Root, host command.Host) command.Host {
	env := environ.Env(host.Env).Without(func(name string) bool { return strings.HasPrefix(name, secretPrefix) })
	dataDir := engine.DataDir(env)
	switch {
	case !filepath.IsLocal(dataDir): // the roots would share it
		env = env.With(engine.EnvDataDir, filepath.Join(dataDir, keyOf(root)))
	case root.Variant != "" && (len(root.BackendConfig) > 0 || root.Workspace == ""): // init records one backend there
		env = env.With(engine.EnvDataDir, filepath.Join(dataDir, "variants", root.Variant))
	}
	host.Env = env
	host.Dir = root.Dir
	host.Cwd = ""
	host.Workspace = cmp.Or(root.Workspace, host.Workspace)
	host.Engine = cmp.Or(root.Engine, host.Engine)
	host.View = nil
	host.IgnoreManifest = true // since it is followed here
	if host.RunsDir != "" {
		host.RunsDir = filepath.Join(host.RunsDir, keyOf(root))
	}
	return host
}

// keyOf stands for a root's name in file names and run ids.
func keyOf(root roots.Root) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(root.Name))) }

func (u *unit) backend() arguments.Backend { return arguments.Backend{Config: u.BackendConfig} }

func (u *unit) state() command.State {
	return command.State{Host: u.host, Backend: u.backend(), Vars: u.vars}
}

func (u *unit) passesChangeOn() bool { return u.changed || u.followsChange }

// cached holds the result of work that is done once.
type cached[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (c *cached[T]) get(work func() (T, error)) (T, error) {
	c.once.Do(func() { c.value, c.err = work() })
	return c.value, c.err
}
