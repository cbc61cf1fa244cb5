package all

import (
	"context"
	"slices"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/roots"
)

// WorkspacesOf returns the Workspaces of a [roots.Query], which asks the host's engine. The default workspace
// always exists, so it counts only if it has a state. A root that has no other has no variants.
func WorkspacesOf(host command.Host) func(context.Context, roots.Root) ([]string, error) {
	host.Env = environ.Or(host.Env)
	return func(ctx context.Context, found roots.Root) ([]string, error) {
		found.Workspace = backend.DefaultWorkspace
		root := newSetup(ctx, found, host, nil, secretsIn(host.Env))
		listed, err := command.Workspaces{Host: root.host, Backend: root.backend(), Vars: root.vars}.Run(ctx)
		others := slices.DeleteFunc(listed.Names, func(name string) bool { return name == backend.DefaultWorkspace })
		if err != nil || len(others) == 0 {
			return nil, err
		}
		inDefault, err := root.state().Run(ctx)
		if err == nil && len(inDefault.Instances())+len(inDefault.Outputs) > 0 {
			others = append(others, backend.DefaultWorkspace)
		}
		return others, err
	}
}
