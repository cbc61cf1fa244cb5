package command

import (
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
	"github.com/tfrun-sdk/tfrun/internal/atomicfile"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/planfile"
	"github.com/tfrun-sdk/tfrun/plans"
)

// prepareSaved takes a folder from nothing to ready, by a saved plan. It works on
// a private copy, so what is approved is what is applied.
func (r *run) prepareSaved(ctx context.Context, path string, s setup) bool {
	data, plan, problems := inputs.ReadPlan(r.folder.Dir, path)
	r.PlanFile = filepath.Join(r.private, "saved.tfplan")
	if !r.report(problems...) || !r.check(os.WriteFile(r.PlanFile, data, 0o600)) {
		return false
	}
	if !plan.Readable {
		// Its variables may be needed to decrypt it, and only the engine can judge them.
		s.complete = false
		return r.prepare(ctx, s)
	}
	problems, ok := r.open(ctx, s.flags, s.vars, plan)
	if !ok {
		return false
	}
	if r.Note = plan.Note; r.vars != nil && s.complete {
		r.checkSavedVariables(ctx, &problems)
	}
	find := func() (*backend.Backend, diags.Diagnostics) {
		folder := r.folder
		if !s.complete {
			folder.Workspace = plan.Workspace // a plan can be looked at from any workspace
		}
		return backend.FromPlan(folder, r.PlanFile)
	}
	_, more := find()
	if problems.Add(more...); !r.report(problems.Sorted()...) {
		return false
	}
	settings, err := plan.BackendConfig()
	inputs.AddCredentials(&r.secrets, settings)
	if r.Standalone = settings; !r.check(err) || !r.writeVariables() || !r.check(r.useLockFile(plan)) {
		return false
	}
	if !r.ready(ctx, find, false, func(ctx context.Context) bool { return r.installFor(ctx, plan) }) {
		return false
	}
	if r.Backend.Type == "local" {
		r.Standalone = jsontree.Marshal(map[string]string{"path": r.Backend.StatePath})
	}
	r.useStateFile(s.statePath)
	return true
}

// checkSavedVariables refuses the variables that the plan has already, and
// requires the ephemeral ones, which it lacks.
func (r *run) checkSavedVariables(ctx context.Context, problems *diags.Diagnostics) {
	header, _ := plans.ReadHeader(r.PlanFile)
	for _, name := range slices.Sorted(maps.Keys(r.vars.Given)) {
		declared := r.root.Variables[name]
		if !slices.Contains(header.EphemeralVariables, name) && (declared == nil || !declared.Ephemeral) && !r.root.Encrypted {
			problems.Fail(&diags.InvalidArgumentsError{}, "Cannot set variables with a saved plan",
				fmt.Sprintf("A saved plan holds the values that it was made with, and %q is not ephemeral. Leave it out, or plan again with the new value.", name))
		}
	}
	var missing []*config.Variable
	for _, name := range header.EphemeralVariables {
		if r.root.Variables[name] == nil {
			r.root.Variables[name] = &config.Variable{Name: name, Ephemeral: true, Literal: true}
		}
		if !r.vars.Has(name) {
			missing = append(missing, r.root.Variables[name])
		}
	}
	r.requireVariables(ctx, missing, problems, "is ephemeral, so the plan does not hold its value")
}

// useLockFile gives the folder the plan's lock file, which the engine insists on.
// FromPlan has refused a folder whose own selects other versions.
func (r *run) useLockFile(plan *planfile.File) error {
	r.savedLocks = true
	planned, _ := config.ParseLocks(plan.LockFile)
	present, _ := config.ReadLocks(r.folder.Dir)
	if maps.EqualFunc(planned, present, func(a, b config.Locked) bool {
		return a.Version == b.Version && slices.Equal(slices.Sorted(slices.Values(a.Hashes)), slices.Sorted(slices.Values(b.Hashes)))
	}) {
		return nil
	}
	return atomicfile.Write(filepath.Join(r.folder.Dir, config.LockFileName), plan.LockFile, 0o644)
}

// installFor installs a plan's modules and providers, and leaves the backend alone.
func (r *run) installFor(ctx context.Context, plan *planfile.File) bool {
	ok := r.runInit(ctx, arguments.Init{NoBackend: true})
	// Init drops the providers that only the state still uses, as when a plan
	// destroys the last of their resources. Those are installed apart.
	if !r.check(r.useLockFile(plan)) || !ok {
		return false
	}
	locks, _ := config.ParseLocks(plan.LockFile)
	maps.DeleteFunc(locks, func(_ string, lock config.Locked) bool {
		_, err := os.Stat(lock.InstallDir(r.folder.DataDir()))
		return err == nil
	})
	return len(locks) == 0 || r.check(r.installApart(ctx, locks, plan.LockFile))
}

func (r *run) installApart(ctx context.Context, locks map[string]config.Locked, lockFile []byte) error {
	dir, err := os.MkdirTemp(r.folder.DataDir(), "tfrun-install-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	required := map[string]map[string]string{}
	for address := range locks {
		required[fmt.Sprint("p", len(required))] = map[string]string{"source": address}
	}
	module := jsontree.Marshal(map[string]any{"terraform": map[string]any{"required_providers": required}})
	err = errors.Join(os.WriteFile(filepath.Join(dir, "main.tf.json"), module, 0o600), os.WriteFile(filepath.Join(dir, config.LockFileName), lockFile, 0o600))
	if err != nil {
		return err
	}
	call := engine.Call{Dir: dir, Env: r.env.With("TF_DATA_DIR", ".terraform"), Args: []string{"init", "-input=false", "-backend=false"}}
	for _, pluginDir := range r.Backend.PluginDirs {
		call.Args = append(call.Args, "-plugin-dir="+config.Resolve(r.folder.Dir, pluginDir))
	}
	if _, err := r.succeed(r.Engine.Run(ctx, call)); err != nil {
		return err
	}
	for _, lock := range locks {
		target := lock.InstallDir(r.folder.DataDir())
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.Rename(lock.InstallDir(filepath.Join(dir, ".terraform")), target)); err != nil {
			return err
		}
	}
	return nil
}

// plannedVariables is the part of a plan's JSON that tells of its variables.
type plannedVariables struct {
	Variables     map[string]struct{ Value json.RawMessage }
	Configuration struct {
		RootModule struct {
			Variables map[string]struct{ Sensitive bool }
		} `json:"root_module"`
	}
}

// learnVariables takes the secrets out of a saved plan's JSON. It also repeats
// the planned value of each variable that the folder would now set by itself,
// where the engine would otherwise refuse the plan over the difference.
func (r *run) learnVariables(document []byte) bool {
	var planned plannedVariables
	if !r.check(json.Unmarshal(document, &planned)) {
		return false
	}
	repeated := map[string]json.RawMessage{}
	for name, v := range planned.Variables {
		if planned.Configuration.RootModule.Variables[name].Sensitive || slices.Contains(r.Note.Secrets, name) {
			r.secrets.AddJSON(v.Value)
		}
		if declared := r.root.Variables[name]; r.vars.Ambient[name] && !r.vars.Given[name] && declared != nil && !declared.Ephemeral {
			repeated[name] = v.Value
		}
	}
	if r.Engine.ComparesAmbientVariables() {
		r.vars.AddJSON(repeated)
	}
	return r.writeVariables()
}
