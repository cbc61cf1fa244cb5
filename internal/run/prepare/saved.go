package prepare

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// ByPlan prepares by the saved plan that wants has.
func (r Preparer) ByPlan(ctx context.Context, wants Wants) (Prepared, error) {
	plan := wants.Plan
	if !plan.Readable {
		// Its variables may be needed to decrypt it, and only the engine can judge them.
		wants.NeedsValues = false
		return r.ByConfig(ctx, wants)
	}
	p, problems, err := r.open(ctx, wants)
	if err != nil {
		return p, err
	}
	wants.noteRead(p)
	planned, err := plan.BackendConfig()
	if err != nil {
		return p, err
	}
	r.Record.Secrets.Add(engine.Credentials(planned)...)
	var given inputs.BackendConfig
	if wants.applies() {
		var more diags.Diagnostics
		given, more = r.readBackendSettings(p, wants.Init)
		problems = r.requireEphemeral(ctx, p, plan, append(problems, more...))
	}
	survey := surveyByPlan(r.Options.automaticLocks(), given, plan, wants.applies())
	_, more := survey(p.Project, nil)
	if err := r.Record.Check(append(problems, more...).Sorted()); err != nil {
		return p, err
	}
	p.VarFiles, err = r.Record.WritePrivate(p.Variables.Files, r.Private, "vars")
	if err != nil {
		return p, err
	}
	p.PlannedFiles, err = r.Record.WritePrivate(p.Variables.Planned(plan.Variables(), plan.Note.Secrets), r.Private, "planned-vars")
	if err != nil {
		return p, err
	}
	if before := p.Project; wants.applies() {
		locks, _ := config.ParseLocks(plan.LockFile)
		r.Options.noteAutomaticLocks(before.Locks, locks)
	} else {
		r.AtEnd(func() { restoreLockFile(before, plan) })
	}
	if err := useLockFile(p.Project, plan); err != nil {
		return p, err
	}
	install := func(ctx context.Context, f step.Folder) error { return r.installFor(ctx, f, plan) }
	p.Folder, err = r.initialiseWithState(ctx, p.Folder, initialiser{survey: survey, install: install, ofPlan: true}, wants.applies())
	if p.Stored {
		p.Space = r.Space
	}
	if err == nil && wants.applies() {
		err = checkSpace(plan, p.Space)
	}
	if err != nil {
		return p, err
	}
	p.Standalone = jsontree.Marshal(p.Backend.Settings)
	if p.Backend.Type == engine.LocalBackend {
		p.Location = p.InFile(p.Project.Dir, p.Backend.StatePath)
	}
	p.Location = r.withStateFile(p.Location, wants.StatePath)
	return p, r.Options.CheckStateFiles(p.Backend.StatePath, wants.Init.State.OutPath, wants.Init.State.BackupPath)
}

// surveyByPlan takes the backend from a readable plan. One that is only looked at may be another state's.
func surveyByPlan(automatic map[string]string, given inputs.BackendConfig, plan *planfile.File, toApply bool) survey {
	return func(snapshot *project.Snapshot, unmanaged []string) (backend.Backend, diags.Diagnostics) {
		folder := backend.AsRead(snapshot.WithoutLocks(automatic), given, plan)
		folder.Unmanaged = unmanaged
		b, problems := backend.FromPlan(folder, "")
		return *b, slices.DeleteFunc(problems, func(d diags.Diagnostic) bool {
			kind := diags.KindOf(d.Cause)
			return !toApply && (kind == diags.KindWrongWorkspace || kind == diags.KindBackendChanged)
		})
	}
}

// installFor installs a plan's modules and providers, and leaves the backend alone.
func (r Preparer) installFor(ctx context.Context, f step.Folder, plan *planfile.File) error {
	// Init drops from the lock file the providers that only the state still uses, as
	// when a plan destroys the last of their resources. Those are installed apart.
	outcome, initErr := r.runInit(ctx, f, arguments.Init{NoBackend: true})
	if initErr == nil {
		initErr = r.Publish(ctx, outcome)
	}
	if err := cmp.Or(initErr, useLockFile(f.Project.Current(), plan)); err != nil {
		return err
	}
	return installMissing(ctx, f, plan)
}

// installMissing installs those of a plan's providers that the folder lacks, whatever its own lock file says.
func installMissing(ctx context.Context, f step.Folder, plan *planfile.File) error {
	dataDir := f.Project.DataDir()
	missing, _ := config.ParseLocks(plan.LockFile)
	maps.DeleteFunc(missing, func(_ string, lock config.Locked) bool { return files.Exists(lock.InstallDir(dataDir)) })
	if len(missing) == 0 {
		return nil
	}

	dir, err := os.MkdirTemp(f.Private, "install-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var pluginDirs []string
	for _, pluginDir := range f.Backend.PluginDirs {
		pluginDirs = append(pluginDirs, files.Resolve(f.Project.Dir, pluginDir))
	}
	scratch := f.Scratch(dir)
	if err := scratch.InstallProviders(ctx, slices.Sorted(maps.Keys(missing)), plan.LockFile, pluginDirs); err != nil {
		return err
	}
	for _, lock := range missing {
		if err := takeFromScratch(scratch, lock.InstallDir(scratch.DataDir()), f.Project.Bounds, lock.InstallDir(dataDir)); err != nil {
			return err
		}
	}
	return nil
}
