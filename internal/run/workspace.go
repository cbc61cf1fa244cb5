package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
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

var managedResource = regexp.MustCompile(`"mode":\s*"managed"`)

// guardDefaultWorkspace refuses a plan that would build in the default workspace what belongs in another.
func guardDefaultWorkspace(ctx context.Context, d *driver, plan *planfile.Lazy) error {
	isNamed := cmp.Or(d.host.Workspace, d.host.Env.Get(engine.EnvWorkspace)) != ""
	if !d.host.GuardDefaultWorkspace || isNamed || d.Backend.Workspace != engine.DefaultWorkspace || !engine.HasWorkspaces(d.Backend.Type) {
		return nil
	}
	if file, err := plan.Read(); err == nil {
		if prior, _ := file.PriorState(); managedResource.Match(prior) {
			return nil
		}
	}
	others, err := otherWorkspaces(ctx, d)
	if len(others) == 0 || hasState(ctx, d) {
		return err
	}
	for _, name := range others {
		other := *d
		other.Backend.Workspace = name
		if other.Backend.StatePath != "" {
			other.Backend.StatePath = localStateOf(d, name)
		}
		if hasState(ctx, &other) {
			return report.InvalidArguments("The default workspace is empty, and another is not",
				"The backend has a state in the workspace %q, and none in the default one, where this plan would build everything anew. "+
					`Name the root's workspace under "workspace" in its tfrun.json, or in TF_WORKSPACE. That may be "default".`, name)
		}
	}
	return nil
}

// hasState reports whether the workspace holds anything, or cannot be shown not to.
func hasState(ctx context.Context, d *driver) bool {
	current, err := readState(ctx, d)
	return err != nil && d.Backend.Workspace != engine.DefaultWorkspace || len(current.Instances())+len(current.Outputs) > 0
}

func otherWorkspaces(ctx context.Context, d *driver) (names []string, err error) {
	if d.Backend.StatePath == "" {
		out, err := d.withoutInit().call(ctx, d.ListWorkspaces())
		return slices.DeleteFunc(out.Workspaces(), func(name string) bool { return name == engine.DefaultWorkspace }), err
	}
	entries, _ := os.ReadDir(filepath.Dir(filepath.Dir(localStateOf(d, "any")))) // most roots have no such folder
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, nil
}

func localStateOf(d *driver, workspace string) string {
	return backend.Identify(engine.LocalBackend, d.Backend.Settings, backend.Folder{Dir: d.host.Dir, Env: d.env, Workspace: workspace}).Place
}
