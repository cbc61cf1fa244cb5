package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// workspacePlaceholder, in the path of a variable file, stands for the name of each workspace.
const workspacePlaceholder = "{workspace}"

// chooseWorkspaces returns the workspaces to rehearse: the one that the user named, or else each that
// has a state, or else the selected one.
func chooseWorkspaces(ctx context.Context, j *job, host command.Host) (chosen []string, err error) {
	all, err := listWorkspaces(ctx, j, host)
	if err != nil {
		return nil, err
	}
	if j.followed.Workspace != j.setup.Host.Workspace {
		// Its manifest names the workspace, and the others may be other roots'.
		all = slices.DeleteFunc(all, func(name string) bool { return name != j.Workspace })
	} else if cmp.Or(j.setup.Host.Workspace, j.setup.env.Get(engine.EnvWorkspace)) != "" {
		others := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == j.Workspace || name == engine.DefaultWorkspace })
		if len(others) > 0 {
			j.Diagnostics.Warn("Workspaces not planned: "+strings.Join(others, ", "), "To take every workspace that has a state, run the upgrade without TF_WORKSPACE.")
		}
	} else if len(all) > 1 {
		chosen = slices.DeleteFunc(slices.Clone(all), func(name string) bool {
			host.Workspace = name
			_, hasState, err := j.readState(ctx, host)
			return err == nil && !hasState // The workspace's own job reports an error.
		})
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	// A plan would create the workspace.
	if !slices.Contains(all, j.Workspace) {
		return nil, skipError(fmt.Sprintf("it has no workspace %q", j.Workspace))
	}
	return []string{j.Workspace}, nil
}

// listWorkspaces lists the root's workspaces, and only the default where the backend has no others.
func listWorkspaces(ctx context.Context, j *job, host command.Host) ([]string, error) {
	u := j.setup
	names := []string{backend.DefaultWorkspace}
	if b := u.backendOf(host); b.Type == "local" {
		host.Workspace = "any"
		entries, _ := os.ReadDir(filepath.Dir(filepath.Dir(u.backendOf(host).StatePath)))
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		return names, nil
	}
	listed, err := command.Workspaces{Host: host, Vars: j.vars}.Run(ctx)
	if err != nil && diags.KindOf(err) != diags.KindInvalidArguments { // which a backend gives that has no others
		return nil, err
	}
	names = append(names, listed.Names...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

// hasVariableFile reports whether a root has the file, for any workspace.
func hasVariableFile(root, path string) bool {
	if !strings.Contains(path, workspacePlaceholder) {
		return files.Exists(files.Resolve(root, path))
	}
	literal := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(files.Resolve(root, path))
	found, _ := filepath.Glob(strings.ReplaceAll(filepath.Clean(literal), workspacePlaceholder, "*"))
	return len(found) > 0
}

// workspaceVars gives the variables of one of a root's workspaces. It refuses to plan a workspace without its
// file, or with another's: either would propose to change it to values that are not its own. The variables
// that it returns with an error are the usable ones.
func workspaceVars(given arguments.Vars, root, workspace string, others []string) (vars arguments.Vars, err error) {
	var problems diags.Diagnostics
	for _, v := range given {
		perWorkspace := strings.Contains(v.Path, workspacePlaceholder)
		v.Path = strings.ReplaceAll(v.Path, workspacePlaceholder, workspace)
		words := strings.FieldsFunc(filepath.Base(filepath.Dir(v.Path))+"/"+filepath.Base(v.Path), func(r rune) bool { return r == '/' || r == '.' })
		owner := slices.IndexFunc(others, func(name string) bool { return name != engine.DefaultWorkspace && slices.Contains(words, name) })
		switch {
		case perWorkspace && !files.Exists(files.Resolve(root, v.Path)):
			problems.Fail(&diags.InvalidArgumentsError{}, "The workspace has no "+v.Path, "Other workspaces have such a file. If this one needs no values, make an empty one.")
		case !perWorkspace && owner >= 0 && !slices.Contains(words, workspace):
			problems.Fail(&diags.InvalidArgumentsError{}, fmt.Sprintf("%s seems to be for the workspace %s", v.Path, others[owner]),
				"Write "+workspacePlaceholder+" in the path to give each workspace its own file, or set TF_WORKSPACE to take just one.")
		default:
			vars = append(vars, v)
		}
	}
	return vars, problems.Err()
}
