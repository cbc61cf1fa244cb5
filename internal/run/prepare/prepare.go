// Package prepare takes a folder from nothing to ready for the engine: by its configuration, or by a
// saved plan. It finds the engine, reads the variables, has package backend find the state, and runs init if need be.
package prepare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/modules"
)

// Options is what a host says about its folder. Package command describes the fields.
type Options struct {
	project.Folder
	Cwd              string
	RequireWorkspace bool
	Vars             arguments.Vars
	IgnoreManifest   bool
	Engine           string
	Download         *engine.Download
	InitDefaults     InitDefaults
	Terminal         bool
	Registry         Registry
	// RunsDir is empty unless the host chose one.
	RunsDir string
	// The rest may be nil.
	Launch      launch.Hook
	Admit       func(context.Context, *modules.Tree) error
	EngineLog   io.Writer
	Progress    func(message string)
	AskVariable func(context.Context, *config.Variable) (string, error)
}

// InitDefaults is command.InitDefaults.
type InitDefaults struct {
	BackendConfig    arguments.BackendConfig
	Reconfigure      bool
	PluginDirs       []string
	ReadOnlyLockFile bool
}

// Journals returns where the folder's journals are. With create it makes that place.
func (o Options) Journals(create bool) (journal.Store, error) {
	if o.RunsDir != "" {
		return journal.Store{Dir: o.RunsDir}, nil
	}
	home, err := journal.FindHome(o.Dir, o.Env, create)
	return journal.Store{Dir: home.Runs(o.DataDir()), Earlier: filepath.Join(o.DataDir(), "tfrun", "runs")}, err
}

// Preparer prepares the folder of one run.
type Preparer struct {
	Options Options
	Steps   step.Runner
	Record  *report.Recorder
	// Publish tells how an init went.
	Publish func(context.Context, *step.Ended) error
	// Hosted lists the providers that the host serves.
	Hosted func(context.Context, step.Folder) ([]string, error)
	// Space names the host's space in a store, and Borrow gets the state from there. Without a store they are empty.
	Space  string
	Borrow func(step.Location) (step.Location, error)
	// Private is the run's own folder. AtEnd runs a function when the run has ended.
	Private string
	AtEnd   func(func())
}

// Prepared is a folder that is ready. With an error it holds what was found out before that.
type Prepared struct {
	step.Folder
	// Variables is nil if the root module does not parse.
	Variables *inputs.Variables
	// Space is the name of the space that has the state, if a store has it.
	Space string
	// defaults has the host's, and what the engine's wrapper adds.
	defaults InitDefaults
}

// ByConfig prepares by the folder's configuration. Its error has all the problems that it can see before it starts anything.
func (r Preparer) ByConfig(ctx context.Context, wants Wants) (Prepared, error) {
	p, problems, err := r.open(ctx, wants)
	if err != nil {
		return p, err
	}
	if p.Variables == nil && wants.Lenient {
		return p, r.Record.Check(p.Engine.CheckFlags(wants.Flags))
	}
	given, more := r.readBackendSettings(p, wants.Init)
	problems.Add(more...)
	// A remote service holds variables of its own.
	if wants.NeedsValues && p.Variables != nil && !engine.RunsRemotely(p.Project.DeclaredBackend()) {
		problems = r.requireVariables(ctx, p, p.Variables.Missing(), "has no default", problems)
	}
	if p.defaults.Reconfigure && changesBackend(p.Project, given, wants.Init.Backend) {
		wants.Init.Backend.Reconfigure = true
	}
	how := r.byConfig(given, wants)
	p.Backend, more = how.survey(p.Project, nil)
	if wants.NeedsValues && wants.Plan == nil && p.Variables != nil {
		problems.AddError(r.Options.checkManifest(p, wants.Init))
	}
	wants.noteRead(p)
	if problems.HasErrors() && p.Variables != nil {
		problems.Add(more...)
	}
	if problems.HasErrors() {
		return p, r.Record.Check(problems.Sorted())
	}
	p.VarFiles, err = r.Record.WritePrivate(p.Variables.Files, r.Private, "vars")
	if err != nil {
		return p, err
	}
	p.Folder, err = r.chooseForModules(ctx, p.Folder, wants)
	if err != nil {
		return p, err
	}
	r.Record.Report(problems.Sorted()...)
	p.Folder, err = r.initialiseWithState(ctx, p.Folder, how, !wants.Init.NoBackend)
	if err != nil {
		return p, err
	}
	if p.Stored {
		p.Space = r.Space
	}
	if wants.Plan != nil && wants.applies() {
		if err := checkSpace(wants.Plan, p.Space); err != nil {
			return p, err
		}
		if _, problems := backend.FromPlan(backend.AsRead(p.Project, inputs.BackendConfig{}, wants.Plan), ""); problems.HasErrors() {
			return p, problems.Err()
		}
	}
	p.Location = r.withStateFile(p.Location, wants.StatePath)
	if err := r.Options.CheckStateFiles(p.Backend.StatePath, wants.Init.State.OutPath, wants.Init.State.BackupPath); err != nil {
		return p, err
	}
	return p, r.checkWorkspace(ctx, step.State{Steps: r.Steps, Folder: p.Folder}, wants.ExpectsState)
}

// WithoutInit prepares for a subcommand that needs no init, and that judges the configuration by itself.
func (r Preparer) WithoutInit(ctx context.Context, wants Wants) (Prepared, error) {
	p, problems, err := r.open(ctx, wants)
	if err != nil {
		return p, err
	}
	p.Backend = backend.Backend{Workspace: r.Options.Workspace}
	r.Record.Secrets.Add(engine.Credentials(p.Project.BackendRecord().Config)...)
	if p.Variables == nil || len(wants.Init.Vars) == 0 {
		return p, nil
	}
	if err := r.Record.Check(problems); err != nil {
		return p, err
	}
	p.VarFiles, err = r.Record.WritePrivate(p.Variables.Files, r.Private, "vars")
	return p, err
}

// ForValues reads the variables, and prepares nothing else. If some have no value, it returns that error with the others ready.
func (r Preparer) ForValues(ctx context.Context, wants Wants) (Prepared, error) {
	r.Options.Admit = nil // nothing of the configuration is run
	p, problems, err := r.open(ctx, wants)
	if err != nil {
		return p, err
	}
	if err := r.Record.Check(problems); err != nil {
		return p, err
	}
	p.Backend = backend.Backend{Workspace: r.Options.Workspace}
	p.VarFiles, err = r.Record.WritePrivate(p.Variables.Files, r.Private, "vars")
	if err != nil {
		return p, err
	}
	return p, r.requireVariables(ctx, p, p.Variables.Missing(), "has no default", nil).Err()
}

// ForRepair prepares for work on the state that an earlier run used, with the host's present credentials.
// A configuration that has since been broken does not stand in the way.
func (r Preparer) ForRepair(ctx context.Context, kept step.Checkpoint, options arguments.Init) (Prepared, error) {
	if r.Options.Engine == "" && files.Exists(kept.Engine.Path) {
		r.Options.Engine = kept.Engine.Path
	}
	wants := Wants{Init: options, StateOnly: true}
	p, _, err := r.open(ctx, wants)
	if err != nil {
		return p, err
	}
	given, problems := r.readBackendSettings(p, options)
	if err := r.Record.Check(problems); err != nil {
		return p, err
	}
	r.Record.Secrets.Add(engine.Credentials(p.Project.BackendRecord().Config)...)
	if p.Variables != nil {
		p.VarFiles, err = r.Record.WritePrivate(p.Variables.Files, r.Private, "vars")
	}
	if err == nil && kept.Standalone == nil && p.Variables != nil {
		p.Folder, err = r.initialise(ctx, p.Folder, r.byConfig(given, wants))
	}
	p.Location = kept.Renewed(p.Project, given, kept.Step.Started)
	r.Record.Secrets.Add(engine.Credentials(p.Standalone)...)
	return p, err
}

// withProviders returns a folder of [Preparer.ForRepair] with the plan's providers installed. Its backend stays as it is.
func (r Preparer) withProviders(ctx context.Context, p Prepared, plan *planfile.File) (step.Folder, error) {
	if p.Variables == nil {
		return p.Folder, errors.New("the folder's configuration does not parse")
	}
	ready, err := r.initialise(ctx, p.Folder, r.byConfig(inputs.BackendConfig{}, Wants{Init: arguments.Init{NoBackend: true}}))
	if err == nil {
		err = installMissing(ctx, ready, plan) // on another machine, init may have chosen other versions
	}
	ready.Location = p.Location
	return ready.WithoutInit(), err
}

// withStateFile returns the location of the state in the file of -state, if one was given.
func (r Preparer) withStateFile(location step.Location, path string) step.Location {
	if kind := location.Backend.Type; path != "" && kind != engine.LocalBackend {
		r.Record.Warn("The state flags do nothing here", fmt.Sprintf("-state, -state-out and -backup are for the local backend, and this is %q.", kind))
		return location
	}
	return location.InFile(r.Options.Dir, path)
}
