package run

import (
	"cmp"
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/edit"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// EditState copies the state into the run's journal, and then has the engine change it.
func EditState(ctx context.Context, host Host, change edit.Edit) (*report.Result, error) {
	if change.Kind == engine.WorkspaceNew {
		host = withoutWorkspace(host)
	}
	if change.Kind == engine.WorkspaceDelete {
		host.Workspace = change.Operands[0]
		host.RequireWorkspace = true
	}
	wants := change.Wants(host.Folder)
	return journaled(ctx, host, string(change.Kind), change.Args.RunID, wants, change.Validate(), func(ctx context.Context, s *session) (report.Conclusion, error) {
		// A push or an unlock may be the very repair of an unsaved state.
		repairs := change.Kind == engine.StatePush || change.Kind == engine.ForceUnlock
		prepared, err := s.prepareInTurn(ctx, wants, !repairs && change.Kind != engine.WorkspaceNew)
		switch {
		case err != nil:
			return report.Conclusion{}, err
		case prepared.Stored && change.Kind == engine.WorkspaceNew:
			return s.newStoredWorkspace(change.Operands[0])
		}
		end, err := s.editor().Run(ctx, prepared.Folder, change)
		if err == nil && prepared.Stored && change.Kind == engine.WorkspaceDelete {
			err = s.host.stored.Forget(s.steps.Journal, change.Operands[0])
		}
		return end, err
	})
}

// ListWorkspaces returns the backend's workspaces, and the one that the host's runs use. It creates none.
func ListWorkspaces(ctx context.Context, host Host, vars arguments.Vars, backend arguments.Backend) (names []string, current string, err error) {
	wants := prepare.ForSubcommand(host.Folder, []string{"workspace", "list"}, vars, backend)
	_, err = inspect(ctx, withoutWorkspace(host), "workspace list", wants.Init.Validate(), func(s *session) error {
		p, err := s.prepare(ctx, wants)
		if err != nil {
			return err
		}
		current = cmp.Or(host.Workspace, host.Env.Get(engine.EnvWorkspace), p.Backend.Workspace)
		if p.Stored {
			names, err = s.storedWorkspaces()
			return err
		}
		out, err := step.Succeed(ctx, s.steps, edit.LeaveWorkspace(p.Folder), p.ListWorkspaces())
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
