package stage

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// checkPlannedState refuses a plan that the engine has made for another state than the one that was prepared.
func checkPlannedState(ended *step.Ended) error {
	f := ended.Folder
	file, err := ended.Plan.Read()
	if err != nil || !file.Readable || f.Backend.Remote() {
		return nil
	}
	var settings map[string]any
	text, _ := file.BackendConfig()
	_ = jsontree.Decode(text, &settings) // without them the state is not known
	planned := backend.Identify(file.BackendType, settings, backend.Folder{Dir: f.Project.Dir, Env: f.Project.Env, Workspace: file.Workspace})
	if !planned.Differs(f.Backend.State) {
		return nil
	}
	return diags.Failure(&diags.BackendChangedError{}, "The plan is for another state", fmt.Sprintf(
		"This run is for %s, and the engine has planned for %s. Another run has initialised the folder meanwhile, or a wrapper of the engine chose otherwise. "+
			"Nothing was changed. Give runs that overlap a TF_DATA_DIR each.", f.Backend.State, planned))
}

var managedResource = regexp.MustCompile(`"mode":\s*"managed"`)

// guardDefaultWorkspace refuses a plan that would build in the default workspace what belongs in another.
func guardDefaultWorkspace(ctx context.Context, steps step.Runner, ended *step.Ended) error {
	f := ended.Folder
	isNamed := cmp.Or(f.Project.Workspace, f.Project.Env.Get(engine.EnvWorkspace)) != ""
	if isNamed || f.Backend.Workspace != engine.DefaultWorkspace || !engine.HasWorkspaces(f.Backend.Type) {
		return nil
	}
	if file, err := ended.Plan.Read(); err == nil {
		if prior, _ := file.ThinPriorState(); managedResource.Match(prior) {
			return nil
		}
	}
	own := step.State{Steps: steps, Folder: f}
	others, err := otherWorkspaces(ctx, own)
	if len(others) == 0 || hasState(ctx, own) {
		return err
	}
	for _, name := range others {
		other := own
		other.Folder.Backend.Workspace = name
		if f.Backend.StatePath != "" {
			other.Folder.Backend.StatePath = localStateOf(own, name)
		}

		if hasState(ctx, other) {
			return report.InvalidArguments("The default workspace is empty, and another is not",
				"The backend has a state in the workspace %q, and none in the default one, where this plan would build everything anew. "+
					`Name the root's workspace under "workspace" in its tfrun.json, or in TF_WORKSPACE. That may be "default".`, name)
		}
	}
	return nil
}

// hasState reports whether the workspace holds anything, or cannot be shown not to.
func hasState(ctx context.Context, s step.State) bool {
	current, err := s.Read(ctx)
	return err != nil && s.Folder.Backend.Workspace != engine.DefaultWorkspace || len(current.Instances())+len(current.Outputs) > 0
}

func otherWorkspaces(ctx context.Context, s step.State) (names []string, err error) {
	if s.Folder.Backend.StatePath == "" {
		names, err = s.Workspaces(ctx)
		return slices.DeleteFunc(names, func(name string) bool { return name == engine.DefaultWorkspace }), err
	}
	entries, _ := os.ReadDir(filepath.Dir(filepath.Dir(localStateOf(s, "any")))) // most roots have no such folder
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, nil
}

func localStateOf(s step.State, workspace string) string {
	f := s.Folder
	return backend.Identify(engine.LocalBackend, f.Backend.Settings, backend.Folder{Dir: f.Project.Dir, Env: f.Env, Workspace: workspace}).Place
}
