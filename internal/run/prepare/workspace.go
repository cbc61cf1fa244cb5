package prepare

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// ErrNoSuchWorkspace is command.ErrNoSuchWorkspace.
var ErrNoSuchWorkspace = errors.New("no such workspace")

// checkWorkspace tells of a workspace that does not exist, which the engine would
// silently create. That is an error if the host requires it, and a warning if the
// command expects to find a state.
func (r Preparer) checkWorkspace(ctx context.Context, state step.State, expectsState bool) error {
	name := state.Folder.Backend.Workspace
	if name == engine.DefaultWorkspace || state.Folder.Standalone != nil || !expectsState && !r.Options.RequireWorkspace {
		return nil
	}
	exists, err := workspaceExists(ctx, state)
	switch {
	case exists:
	case err != nil && r.Options.RequireWorkspace:
		return err
	case r.Options.RequireWorkspace:
		return diags.Failure(errors.Join(ErrNoSuchWorkspace, &diags.InvalidArgumentsError{}), "No such workspace",
			fmt.Sprintf("Workspace %q does not exist, and this run may not create it. Check its spelling.", name))
	case err == nil:
		r.Record.Warn("The workspace is new", fmt.Sprintf("Workspace %q did not exist, so its state is empty. Check its spelling.", name))
	}
	return nil
}

func workspaceExists(ctx context.Context, state step.State) (bool, error) {
	b := state.Folder.Backend
	if b.StatePath != "" {
		return files.Exists(filepath.Dir(b.StatePath)), nil
	}
	names, err := state.Workspaces(ctx)
	return slices.Contains(names, b.Workspace), err
}
