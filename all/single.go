package all

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/roots"
)

// Single gives a command on one root the settings that the root's manifest has for it, so that it does what [Apply] would.
type Single struct {
	// Host's Dir is the root.
	Host command.Host
	// Variant chooses among the folder's variants. If it is empty, the host's workspace or its TF_DATA_DIR must tell.
	Variant string
	// Vars are the command's own. The inputs and secrets that they set are not looked up.
	Vars arguments.Vars
	// NoValues is for a command that makes no plan. It reads no other root's outputs, and needs no secret to be there.
	NoValues bool
	Secret   SecretSource
}

// ErrWhichVariant is the cause when a folder has variants, and nothing tells which is meant.
var ErrWhichVariant = errors.New("no variant is chosen")

// Resolve returns the host to run with. For a folder that no manifest speaks of, and with an error, that is the Host as it is.
func (c Single) Resolve(ctx context.Context) (command.Host, error) {
	if m, _ := manifest.Of(c.Host.Dir, nil); c.Variant == "" && m.Paths == nil { // the query reports mistakes
		return c.Host, nil
	}
	if err := workflow.CheckHost(c.Host.Launch, c.Host.Store); err != nil {
		return c.Host, err
	}
	given := c.Host
	given.View = nil
	s := newSession(ctx, "plan", given, Options{}, c.Secret)
	defer s.events.Close()
	query := roots.Query{Dir: s.host.Dir, Filter: roots.Filter{Dirs: []string{"."}}, Exact: true, Env: s.host.Env, Workspaces: WorkspacesOf(given)}
	selection, err := query.Select(ctx)
	if err != nil {
		return c.Host, err
	}
	root, err := c.choose(s.host, selection.Roots)
	if err != nil {
		return c.Host, err
	}
	// The other roots have their own workspaces and data directories.
	if root.Variant != "" && filepath.IsLocal(engine.DataDir(s.host.Env)) {
		s.host.Env = environ.Env(s.host.Env).Without(func(name string) bool { return name == engine.EnvDataDir })
	}
	for _, each := range selection.Roots {
		s.add(ctx, each)
	}
	u := newSetup(ctx, root, s.host, c.Vars, s.secret)
	l := &loan{vars: u.vars, host: u.host}
	if !c.NoValues {
		u.RemoteStates = nil // the engine reads those
		if l, err = borrow(ctx, s.lenders(), u, false); cmp.Or(u.varsErr, err) != nil {
			return c.Host, cmp.Or(u.varsErr, err)
		}
	}
	host := c.Host
	host.Env = u.host.Env
	if own := environ.Or(c.Host.Env).Get(engine.EnvDataDir); own != "" {
		host.Env = environ.Env(host.Env).With(engine.EnvDataDir, own)
	}
	host.Workspace = u.host.Workspace
	host.Engine = cmp.Or(c.Host.Engine, root.Engine)
	host.Secrets = l.host.Secrets
	host.Vars = slices.Concat(c.Host.Vars, l.vars)
	host.InitDefaults.BackendConfig = slices.Concat(c.Host.InitDefaults.BackendConfig, root.BackendConfig)
	host.IgnoreManifest = true
	return host, nil
}

func (c Single) choose(host command.Host, found []roots.Root) (roots.Root, error) {
	found = slices.DeleteFunc(slices.Clone(found), func(root roots.Root) bool { return root.ReadOnly })
	var names []string
	for _, root := range found {
		names = append(names, root.Variant)
	}
	folder := project.Folder{Dir: host.Dir, Env: host.Env}
	asked := cmp.Or(host.Workspace, environ.Env(host.Env).Get(engine.EnvWorkspace))
	isMeant := func(root roots.Root) bool {
		isItsDataDir := strings.HasSuffix(folder.DataDir(), filepath.Join("variants", root.Variant))
		return root.Variant == c.Variant || c.Variant == "" && (isItsDataDir || root.Workspace == cmp.Or(asked, folder.WorkspaceNow()))
	}
	meant := slices.DeleteFunc(found, func(root roots.Root) bool { return !isMeant(root) })
	switch {
	case len(meant) == 1 && asked != "" && meant[0].Workspace != "" && meant[0].Workspace != asked:
		return roots.Root{}, report.InvalidArguments("The manifest names another workspace", "The folder's tfrun.json has %q, and this run asks for %q.", meant[0].Workspace, asked)
	case len(meant) == 1:
		return meant[0], nil
	case names[0] == "":
		return roots.Root{}, report.InvalidArguments("No such variant", "The folder has no variants, so it has no %q.", c.Variant)
	case c.Variant != "":
		return roots.Root{}, report.InvalidArguments("No such variant", "The folder has no variant %q. It has: %s.", c.Variant, strings.Join(names, ", "))
	}
	return roots.Root{}, diags.Failure(errors.Join(ErrWhichVariant, &diags.InvalidArgumentsError{}), "Choose a variant",
		fmt.Sprintf("The folder has the variants %s. Put -variant=NAME before the command.", strings.Join(names, ", ")))
}
