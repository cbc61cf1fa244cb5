package prepare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// checkManifest refuses a run that lacks what the folder's manifest gives its root. It would plan to undo what `tfrun all` has built.
func (o Options) checkManifest(p Prepared, options arguments.Init) error {
	if o.IgnoreManifest {
		return nil
	}
	lookup := manifest.Lookup{Bounds: o.Bounds}
	m, err := lookup.For(files.Physical(o.Dir), func(name string) bool { return p.Project.Root.Variables[name] != nil })
	lacking := fmt.Sprint("it cannot be read: ", err)
	for _, listing := range m.Listings([]string{p.Backend.Workspace}) {
		if err != nil {
			break
		}
		if lacking = o.lackOf(listing.Settings, p, options); lacking == "" {
			return nil
		}
	}
	return report.InvalidArguments("The run does not follow the folder's manifest",
		"A tfrun.json speaks of the folder, and %s. Run it with the host that all.Single gives, or set Host.IgnoreManifest.", lacking)
}

// lackOf names one of the settings that the run does not have, or gives "".
func (o Options) lackOf(settings manifest.Settings, p Prepared, options arguments.Init) string {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(settings.Vars)), slices.Collect(maps.Keys(settings.Secrets)), slices.Collect(maps.Keys(settings.Inputs))) {
		if !p.Variables.Given[name] {
			return fmt.Sprintf("the run has no value for its variable %q", name)
		}
	}
	for name, value := range settings.Env {
		if o.Env.Get(name) != value {
			return "the run does not have its value of " + name
		}
	}
	for _, path := range settings.VarFiles {
		isIt := func(v arguments.Var) bool {
			return v.Name == "" && files.Physical(files.Resolve(o.Dir, v.Path)) == files.Physical(files.Resolve(o.Dir, path))
		}
		if !slices.ContainsFunc(o.varsFor(nil, options.Vars), isIt) {
			return "the run is not given " + path
		}
	}
	switch {
	case settings.Workspace != "" && settings.Workspace != p.Backend.Workspace:
		return fmt.Sprintf("the run is not in its workspace %q", settings.Workspace)
	case len(settings.BackendConfig) > 0 && len(options.Backend.Config)+len(p.defaults.BackendConfig) == 0:
		return "the run is not given its backend_config"
	}
	return ""
}
