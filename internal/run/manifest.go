package run

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// varsFor puts the host's variables before a command's own. The plan is nil unless the command takes a saved one.
func (h Host) varsFor(plan *planfile.File, own arguments.Vars) arguments.Vars {
	isInPlan := func(v arguments.Var) bool {
		return plan != nil && !plan.Encrypted && !slices.Contains(plan.Ephemeral, v.Name) && (v.Name != "" || plan.Ephemeral == nil)
	}
	return append(slices.DeleteFunc(slices.Clone(h.Vars), isInPlan), own...)
}

// checkManifest refuses a run that lacks what the folder's manifest gives its root. It would plan to undo what `tfrun all` has built.
func checkManifest(host Host, p prepared, options arguments.Init) error {
	if host.IgnoreManifest {
		return nil
	}
	m, err := manifest.Read(manifest.Find(host.Dir))
	lacking := fmt.Sprint("it cannot be read: ", err)
	for _, settings := range m.Listings() {
		if err != nil {
			break
		}
		if lacking = lackOf(settings, host, p, options); lacking == "" {
			return nil
		}
	}
	return report.InvalidArguments("The run does not follow the folder's manifest",
		"The folder has a tfrun.json, and %s. Run it with the host that all.Single gives, or set Host.IgnoreManifest.", lacking)
}

// lackOf names one of the settings that the run does not have, or gives "".
func lackOf(settings manifest.Settings, host Host, p prepared, options arguments.Init) string {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(settings.Vars)), slices.Collect(maps.Keys(settings.Secrets)), slices.Collect(maps.Keys(settings.Inputs))) {
		if !p.variables.Given[name] {
			return fmt.Sprintf("the run has no value for its variable %q", name)
		}
	}
	for _, path := range settings.VarFiles {
		isIt := func(v arguments.Var) bool {
			return v.Name == "" && files.Physical(files.Resolve(host.Dir, v.Path)) == files.Physical(files.Resolve(host.Dir, path))
		}
		if !slices.ContainsFunc(host.varsFor(nil, options.Vars), isIt) {
			return "the run is not given " + path
		}
	}
	switch {
	case settings.Workspace != "" && settings.Workspace != p.Backend.Workspace:
		return fmt.Sprintf("the run is not in its workspace %q", settings.Workspace)
	case len(settings.BackendConfig) > 0 && len(options.Backend.Config)+len(host.InitDefaults.BackendConfig) == 0:
		return "the run is not given its backend_config"
	}
	return ""
}
