package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// ProvidersLock writes the providers' checksums into the dependency lock file.
type ProvidersLock struct {
	Host Host
	// Platforms are such as "linux_amd64". Nil means this machine's.
	Platforms []string
	// Providers are source addresses. Nil means all that the configuration needs.
	Providers []string
	// FolderMirror or NetworkMirror replaces the providers' own registries. The
	// engine's CLI configuration does not.
	FolderMirror, NetworkMirror string
	// Vars matter to an engine that evaluates variables in module sources.
	Vars arguments.Vars
}

// Run locks, after fetching the modules. It installs no provider.
func (c ProvidersLock) Run(ctx context.Context) (*Result, error) {
	host := c.Host.resolve()
	quiet := host
	quiet.View = nil
	// If this fails, so does the locking, which says which module is missing.
	_, _, _ = run.Call(ctx, quiet, run.Subcommand{Args: engine.GetArgs(), Vars: c.Vars})
	args := engine.LockProvidersArgs(c.Platforms, c.FolderMirror, c.NetworkMirror, c.Providers)
	_, result, err := run.Call(ctx, host, run.Subcommand{Args: args, Vars: c.Vars})
	return public(result, err)
}
