package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// prepareSaved takes a folder from nothing to ready, by a saved plan.
func prepareSaved(ctx context.Context, s *session, wants setup, plan *planfile.File) (prepared, error) {
	if !plan.Readable {
		// Its variables may be needed to decrypt it, and only the engine can judge them.
		wants.needsValues = false
		wants.plan = plan
		return prepare(ctx, s, wants)
	}
	p, problems, err := open(ctx, s, wants, plan)
	if err != nil {
		return p, err
	}
	noteRequest(s, wants, p)
	planned, err := plan.BackendConfig()
	if err != nil {
		return p, err
	}
	s.record.Secrets.Add(engine.Credentials(planned)...)
	var given inputs.BackendConfig
	if wants.needsState() {
		var more diags.Diagnostics
		given, more = readBackendSettings(s, p.project, wants.init)
		problems = requireEphemeral(ctx, s, p, plan, append(problems, more...))
	}
	survey := surveyByPlan(s.host, given, plan, wants.needsState())
	_, more := survey(p.project, nil)
	if err := s.record.Check(append(problems, more...).Sorted()); err != nil {
		return p, err
	}
	p.VarFiles, err = s.writePrivate(p.variables.Files, "vars")
	if err != nil {
		return p, err
	}
	p.PlannedFiles, err = s.writePrivate(p.variables.Planned(plan.Variables(), plan.Note.Secrets), "planned-vars")
	if err != nil {
		return p, err
	}
	if before := p.project; wants.needsState() {
		locks, _ := config.ParseLocks(plan.LockFile)
		noteAutomaticLocks(s.host, before.Locks, locks)
	} else {
		s.atEnd(func() { restoreLockFile(before, plan) })
	}
	if err := useLockFile(p.project, plan); err != nil {
		return p, err
	}
	install := func(ctx context.Context, d *driver) error { return installFor(ctx, d, plan) }
	p, err = initialise(ctx, s, p, initialiser{survey: survey, install: install, ofPlan: true})
	if err != nil {
		return p, err
	}
	p.Standalone = jsontree.Marshal(p.Backend.Settings)
	if p.Backend.Type == engine.LocalBackend {
		p.Standalone = jsontree.Marshal(map[string]string{"path": p.Backend.StatePath})
	}
	p.stateLocation = withStateFile(s, p.stateLocation, wants.statePath)
	return p, nil
}

// surveyByPlan takes the backend from a readable plan. One that is only looked at may be another state's.
func surveyByPlan(host Host, given inputs.BackendConfig, plan *planfile.File, toApply bool) survey {
	automatic := automaticLocks(host)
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

// requireEphemeral requires the variables that the plan does not hold. It adds to the problems.
func requireEphemeral(ctx context.Context, s *session, p prepared, plan *planfile.File, problems diags.Diagnostics) diags.Diagnostics {
	if p.variables == nil {
		return problems
	}
	var missing []*config.Variable
	for _, name := range plan.Ephemeral {
		if declared := p.variables.Ephemeral(name); !p.variables.Has(name) {
			missing = append(missing, declared)
		}
	}
	return requireVariables(ctx, s, p, missing, "is ephemeral, so the plan does not hold its value", problems)
}

// installFor installs a plan's modules and providers, and leaves the backend alone.
func installFor(ctx context.Context, d *driver, plan *planfile.File) error {
	// Init drops from the lock file the providers that only the state still uses, as
	// when a plan destroys the last of their resources. Those are installed apart.
	outcome, initErr := runInit(ctx, d, arguments.Init{NoBackend: true})
	if initErr == nil {
		initErr = publish(ctx, d, outcome)
	}
	if err := cmp.Or(initErr, useLockFile(d.project.Current(), plan)); err != nil {
		return err
	}
	dataDir := d.project.DataDir()
	missing, _ := config.ParseLocks(plan.LockFile)
	maps.DeleteFunc(missing, func(_ string, lock config.Locked) bool { return files.Exists(lock.InstallDir(dataDir)) })
	if len(missing) == 0 {
		return nil
	}

	dir, err := os.MkdirTemp(dataDir, "tfrun-install-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var pluginDirs []string
	for _, pluginDir := range d.Backend.PluginDirs {
		pluginDirs = append(pluginDirs, files.Resolve(d.host.Dir, pluginDir))
	}
	scratch := d.scratch(dir)
	if err := scratch.InstallProviders(ctx, slices.Sorted(maps.Keys(missing)), plan.LockFile, pluginDirs); err != nil {
		return err
	}
	for _, lock := range missing {
		target := lock.InstallDir(dataDir)
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.Rename(lock.InstallDir(scratch.DataDir()), target)); err != nil {
			return err
		}
	}
	return nil
}

// copyPlan puts a saved plan in the private folder, so that what is approved is what is applied.
func copyPlan(s *session, file *planfile.File) (*planfile.Lazy, error) {
	plan := &planfile.Lazy{Path: filepath.Join(s.private, "saved.tfplan"), Read: func() (*planfile.File, error) { return file, nil }}
	return plan, os.WriteFile(plan.Path, file.Content, 0o600)
}

// withCredentials returns the plan with the credentials that the run has for its backend.
func withCredentials(file *planfile.File, b backend.Backend) (*planfile.File, error) {
	if !b.Renewed || !file.Readable {
		return file, nil
	}
	content, err := file.WithBackendSettings(b.Settings.Access(b.Type))
	if err != nil {
		return nil, err
	}
	return planfile.Parse(content)
}

// readSavedPlan has the engine read a saved plan, gives the driver its secrets and its
// values, and announces it. For an apply it refuses a value other than the plan's,
// which some engines would pass over.
func readSavedPlan(ctx context.Context, d *driver, plan *planfile.Lazy, toApply bool) error {
	file, err := plan.Read()
	if err != nil {
		return err
	}
	document, err := planDocument(ctx, d, plan)
	if err != nil {
		return err
	}
	planned, err := planjson.Variables(document)
	if err != nil {
		return err
	}
	repeated := map[string]json.RawMessage{}
	var problems diags.Diagnostics
	for _, name := range slices.Sorted(maps.Keys(planned)) {
		value := planned[name].Value
		if planned[name].Sensitive || slices.Contains(file.Note.Secrets, name) {
			d.record.Secrets.AddJSON(value)
		} else {
			d.record.AddOrdinary(value)
		}
		switch declared := d.project.Root.Variables[name]; {
		case slices.Contains(file.Ephemeral, name) || declared != nil && declared.Ephemeral:
		case toApply && d.variables.Contradicts(name, value):
			problems.Fail(&diags.InvalidArgumentsError{}, "Cannot set variables with a saved plan",
				fmt.Sprintf("A saved plan holds the values that it was made with, and has another for %q, which is not ephemeral. Leave it out, or plan again with the new value.", name))
		case declared != nil && d.variables.Ambient[name] && !d.variables.Given[name] && d.Engine.Has(engine.ComparesAmbientVariables):
			// The folder would now set it by itself, and the engine would refuse the plan over a difference.
			repeated[name] = value
		}
	}
	if err := problems.Err(); err != nil {
		return err
	}
	d.VarFiles, err = d.writePrivate(d.variables.Files.WithValues(repeated), "vars")
	if err != nil {
		return err
	}
	return announcePlan(ctx, d, plan, document, newDiff(d, plan), true)
}
