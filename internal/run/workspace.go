package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// ErrNoSuchWorkspace is command.ErrNoSuchWorkspace.
var ErrNoSuchWorkspace = errors.New("no such workspace")

// checkWorkspace tells of a workspace that does not exist, which the engine would
// silently create. That is an error if the host requires it, and a warning if the
// command expects to find a state.
func checkWorkspace(ctx context.Context, d *driver, expectsState bool) error {
	name := d.Backend.Workspace
	if name == engine.DefaultWorkspace || d.Standalone != nil || !expectsState && !d.host.RequireWorkspace {
		return nil
	}
	exists, err := workspaceExists(ctx, d)
	switch {
	case exists:
	case err != nil && d.host.RequireWorkspace:
		return err
	case d.host.RequireWorkspace:
		return diags.Failure(errors.Join(ErrNoSuchWorkspace, &diags.InvalidArgumentsError{}), "No such workspace",
			fmt.Sprintf("Workspace %q does not exist, and this run may not create it. Check its spelling.", name))
	case err == nil:
		d.record.Warn("The workspace is new", fmt.Sprintf("Workspace %q did not exist, so its state is empty. Check its spelling.", name))
	}
	return nil
}

func workspaceExists(ctx context.Context, d *driver) (bool, error) {
	if d.Backend.StatePath != "" {
		return files.Exists(filepath.Dir(d.Backend.StatePath)), nil
	}
	lister := *d
	if !d.Backend.Remote() {
		lister.Backend.Workspace = engine.DefaultWorkspace // asking from inside a workspace may create it
	}
	out, err := lister.withoutInit().call(ctx, d.ListWorkspaces())
	return slices.Contains(out.Workspaces(), d.Backend.Workspace), err
}
