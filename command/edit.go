package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/run/edit"
)

// The commands in this file change a state without a plan. Each is journaled and
// outlives its host, as an apply does, and first copies the state to Result.StateBefore.

func (h Host) edit(ctx context.Context, kind engine.EditKind, args arguments.Edit, operands ...string) (*Result, error) {
	return public(run.EditState(ctx, h.resolve(), edit.Edit{Kind: kind, Operands: operands, Args: args}))
}

// StateMove gives a resource, an instance or a module another address in the state.
type StateMove struct {
	Host     Host
	From, To string
	Args     arguments.Edit
}

// Run moves.
func (c StateMove) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.StateMove, c.Args, c.From, c.To)
}

// StateRemove drops resources, instances or modules from the state, and leaves their objects in existence.
type StateRemove struct {
	Host      Host
	Addresses []string
	Args      arguments.Edit
}

// Run removes. Like the engine, it fails only if none of the addresses is in the state.
func (c StateRemove) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.StateRemove, c.Args, c.Addresses...)
}

// Import puts an existing object in the state, at an address that the configuration declares.
type Import struct {
	Host    Host
	Address string
	// ID is the provider's name for the object. It is on the engine's command line.
	ID   string
	Args arguments.Edit
}

// Run imports.
func (c Import) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.Import, c.Args, c.Address, c.ID)
}

// Taint marks an instance, so that the next plan replaces it.
type Taint struct {
	Host    Host
	Address string
	Args    arguments.Edit
}

// Run taints.
func (c Taint) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.Taint, c.Args, c.Address)
}

// Untaint takes away the mark of a [Taint], or of a create that failed.
type Untaint struct {
	Host    Host
	Address string
	Args    arguments.Edit
}

// Run untaints.
func (c Untaint) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.Untaint, c.Args, c.Address)
}

// StateReplaceProvider gives another provider the resources that the state has under one.
type StateReplaceProvider struct {
	Host Host
	// From and To are source addresses, such as "hashicorp/aws".
	From, To string
	Args     arguments.Edit
}

// Run replaces. If no resource has the provider, it succeeds with a warning, and Result.Changed is false.
func (c StateReplaceProvider) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.ReplaceProvider, c.Args, c.From, c.To)
}

// StatePush replaces the state with a given one. [PushState] is for the one that a run could not save.
type StatePush struct {
	Host Host
	// State is the content of a state file.
	State []byte
	// Force accepts a state of another lineage, or one older than the backend's.
	Force bool
	Args  arguments.Edit
}

// Run pushes.
func (c StatePush) Run(ctx context.Context) (*Result, error) {
	return public(run.EditState(ctx, c.Host.resolve(), edit.Edit{Kind: engine.StatePush, State: c.State, Force: c.Force, Args: c.Args}))
}

// ForceUnlock releases a lock whoever holds it, so be sure that its holder is gone.
// [Unlock] releases only a lock that is shown to be a killed run's.
type ForceUnlock struct {
	Host Host
	// ID is that of a *diags.StateLockedError.
	ID   string
	Args arguments.Edit
}

// Run releases the lock. It changes no state, and so copies none.
func (c ForceUnlock) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.ForceUnlock, c.Args, c.ID)
}
