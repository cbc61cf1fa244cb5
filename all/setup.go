package all

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/roots"
)

// setup is what one root is run with, besides other roots' outputs.
type setup struct {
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
}

// newSetup takes the command's host and variables.
func newSetup(ctx context.Context, found roots.Root, host command.Host, given arguments.Vars, lookUp SecretSource) *setup {
	root := &setup{Root: found, host: hostFor(found, host), readings: readRootModule(found.Dir)}
	root.readVariables(ctx, given, lookUp)
	return root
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
	host.Env = root.Environ(env)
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

func (root *setup) backend() arguments.Backend { return arguments.Backend{Config: root.BackendConfig} }

func (root *setup) state() command.State {
	return command.State{Host: root.host, Backend: root.backend(), Vars: root.vars}
}
