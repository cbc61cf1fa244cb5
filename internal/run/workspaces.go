package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// ListWorkspaces returns the backend's workspaces, and the one that the host's runs use. It creates none.
func ListWorkspaces(ctx context.Context, host Host, vars arguments.Vars, backend arguments.Backend) (names []string, current string, err error) {
	wants := setupFor(host, []string{"workspace", "list"}, vars, backend)
	_, err = inspect(ctx, withoutWorkspace(host), "workspace list", wants.init.Validate(), func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, wants)
		if err != nil {
			return err
		}
		current = cmp.Or(host.Workspace, host.Env.Get(engine.EnvWorkspace), p.Backend.Workspace)
		d := s.drive(p)
		leaveWorkspace(d)
		out, err := d.call(ctx, p.ListWorkspaces())
		names = out.Workspaces()
		return err
	})
	return names, current, err
}

// withoutWorkspace is the host for a command that is not about the workspace that it chose.
func withoutWorkspace(host Host) Host {
	host.Workspace = ""
	host.RequireWorkspace = false
	host.Env = host.Env.Without(func(name string) bool { return name == engine.EnvWorkspace })
	return host
}

// leaveWorkspace has the driver work from the default workspace. From inside
// another the engine may create it, and refuses to delete it. A remote service
// has no default one, so there the folder's selection serves.
func leaveWorkspace(d *driver) {
	d.env = withoutWorkspace(d.host).Env
	d.Backend.Workspace = engine.DefaultWorkspace
	if d.Backend.Remote() {
		d.Backend.Workspace = ""
	}
}

// keepSelection gives the driver a data directory of its own, with links to what
// is in the folder's. The engine selects a workspace that it creates, which would
// lead every other run in the folder there.
func keepSelection(d *driver) error {
	own := filepath.Join(d.private, "data")
	if err := os.Mkdir(own, 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(d.host.DataDir()) // a folder that needs no init has none
	for _, entry := range entries {
		if entry.Name() == "environment" {
			continue
		}
		if err := os.Symlink(filepath.Join(d.host.DataDir(), entry.Name()), filepath.Join(own, entry.Name())); err != nil {
			return err
		}
	}
	d.env = d.env.With(engine.EnvDataDir, own)
	d.Backend.Workspace = "" // under TF_WORKSPACE the engine creates no other
	return nil
}
