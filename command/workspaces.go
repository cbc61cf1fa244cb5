package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/run/edit"
)

// Workspaces lists the backend's workspaces.
type Workspaces struct {
	Host Host
	// Backend and Vars are as in [State].
	Backend arguments.Backend
	Vars    arguments.Vars
}

// WorkspaceList is the result of [Workspaces].
type WorkspaceList struct {
	Names []string
	// Current is the one that the host's runs use. It need not exist yet.
	Current string
}

// Run lists.
func (c Workspaces) Run(ctx context.Context) (WorkspaceList, error) {
	names, current, err := run.ListWorkspaces(ctx, c.Host.resolve(), c.Vars, c.Backend)
	return WorkspaceList{Names: names, Current: current}, err
}

// WorkspaceNew creates an empty workspace, and does not select it: set Host.Workspace to use it.
type WorkspaceNew struct {
	Host Host
	Name string
	Args arguments.Edit
}

// Run creates the workspace, and fails if it exists.
func (c WorkspaceNew) Run(ctx context.Context) (*Result, error) {
	return c.Host.edit(ctx, engine.WorkspaceNew, c.Args, c.Name)
}

// WorkspaceDelete deletes a workspace, after copying its state to Result.StateBefore.
type WorkspaceDelete struct {
	Host Host
	Name string
	// Force deletes one that still has resources. Their objects go on existing.
	Force bool
	Args  arguments.Edit
}

// Run deletes the workspace. If there is none of that name, the error is [ErrNoSuchWorkspace].
func (c WorkspaceDelete) Run(ctx context.Context) (*Result, error) {
	return public(run.EditState(ctx, c.Host.resolve(), edit.Edit{Kind: engine.WorkspaceDelete, Operands: []string{c.Name}, Force: c.Force, Args: c.Args}))
}
