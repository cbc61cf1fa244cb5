package backend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
)

// FromPlan takes the backend, the workspace and the provider versions from the
// saved plan at path, so that it applies in a fresh checkout. It refuses what is
// no plan, a plan for a workspace other than one that was chosen, and a plan made
// with other provider versions than the folder's lock file has. For a plan whose
// header only the engine can read, it is [FromConfig].
//
// The Backend is never nil.
func FromPlan(f Folder, path string) (*Backend, diags.Diagnostics) {
	_, plan, problems := inputs.ReadPlan(f.Dir, path)
	if problems.HasErrors() {
		return &Backend{}, problems
	}
	if !plan.Readable {
		return FromConfig(f, arguments.Backend{})
	}
	var settings map[string]any
	if text, err := plan.BackendConfig(); err == nil {
		_ = json.Unmarshal(text, &settings) // anything else leaves the defaults
	}
	b, problems := newBackend(f, plan.BackendType, plan.Workspace, settings)

	if chosen := f.chosenWorkspace(); chosen != "" && chosen != plan.Workspace {
		problems.Fail(&diags.WrongWorkspaceError{Plan: plan.Workspace, Selected: chosen}, "The plan is for another workspace",
			fmt.Sprintf("The plan was made in workspace %q, and this run is in %q. Set TF_WORKSPACE=%[1]s to apply it there, or plan again here.", plan.Workspace, chosen))
	}
	planned, _ := config.ParseLocks(plan.LockFile)
	present, _ := config.ReadLocks(f.Dir)
	tree, _ := config.LoadTree(f.Dir, f.DataDir(), f.OpenTofu)
	needed := tree.Providers(f.OpenTofu)
	for _, address := range slices.Sorted(maps.Keys(present)) {
		_, inUse := needed[address]
		if lock, ok := planned[address]; (ok || inUse) && lock.Version != present[address].Version {
			problems.Fail(&diags.StalePlanError{}, "The plan was made with other providers",
				fmt.Sprintf("The folder's lock file has %s %s, and the plan was made with %s. Plan again, or remove %s to use the plan's.",
					address, present[address].Version, cmp.Or(lock.Version, "none"), config.LockFileName))
		}
	}
	b.InitReasons = missingDependencies(f, tree, slices.Sorted(maps.Keys(planned)), planned)
	return b, problems
}
