package prepare

import (
	"context"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

func (r Preparer) byConfig(given inputs.BackendConfig, wants Wants) initialiser {
	install := func(ctx context.Context, f step.Folder) error { return r.installByConfig(ctx, f, given, wants) }
	return initialiser{survey: surveyByConfig(given, wants), install: install, always: wants.AlwaysInit}
}

// changesBackend reports whether the settings call for a change of backend, of which the options say nothing.
func changesBackend(snapshot *project.Snapshot, given inputs.BackendConfig, options arguments.Backend) bool {
	_, problems := backend.FromConfig(backend.AsRead(snapshot, given, nil), options)
	return diags.CausesOf(problems.Err()).BackendChanged != nil
}

func surveyByConfig(given inputs.BackendConfig, wants Wants) survey {
	return func(snapshot *project.Snapshot, unmanaged []string) (backend.Backend, diags.Diagnostics) {
		folder := backend.AsRead(snapshot, given, nil)
		folder.Unmanaged = unmanaged
		b, problems := backend.FromConfig(folder, wants.Init.Backend)
		dependencies := snapshot.MissingDependencies(nil, unmanaged)
		b.InitReasons = slices.DeleteFunc(b.InitReasons, func(reason string) bool {
			if slices.Contains(dependencies, reason) {
				return wants.StateOnly
			}
			return wants.Init.NoBackend
		})
		if wants.Init.NoBackend {
			problems = nil
		}
		return *b, problems
	}
}

// installByConfig runs init. If the engine refuses the backend only because its credentials have changed, init takes the new ones.
func (r Preparer) installByConfig(ctx context.Context, f step.Folder, given inputs.BackendConfig, wants Wants) (err error) {
	options := wants.Init
	if r.Options.InitDefaults.ReadOnlyLockFile {
		options.LockFile = engine.ReadOnlyLockFile
	}
	options.Backend.Config, err = r.Record.WritePrivate(given.Files, r.Private, "backend")
	if err != nil {
		return err
	}
	if given.Cleared {
		options.Backend.Config = []string{""}
	}
	outcome, err := r.runInit(ctx, f, options)
	if err == nil && f.Backend.Renewed && !wants.AlwaysInit && engine.RefusesBackend(outcome.Problems) {
		r.Record.Log("The backend's settings have changed, and lead to the same state.")
		options.Backend.Reconfigure = true
		options.Backend.Config, err = r.Record.WritePrivate(slices.Concat(inputs.BackendFiles(f.Backend.Settings.Beyond(f.Project.Root.BackendSettings())), given.Files), r.Private, "backend")
		if err == nil {
			outcome, err = r.runInit(ctx, f, options)
		}
	}
	if err != nil {
		return err
	}
	return r.Publish(ctx, outcome)
}
