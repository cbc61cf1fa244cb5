package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// prepared is a folder that is ready for the engine.
type prepared struct {
	// Commands has the engine and the private variable files.
	engine.Commands
	stateLocation
	project *project.Snapshot
	// variables is nil if the root module does not parse.
	variables *inputs.Variables
	// initAgain runs the init that was passed over. It is nil if init has run.
	initAgain func(context.Context) (*project.Snapshot, error)
}

// setup is what a command asks of its folder.
type setup struct {
	flags []arguments.Flag
	// init holds the variables, and the options for an init should one be needed.
	init arguments.Init
	// alwaysInit runs init even if the folder looks ready.
	alwaysInit bool
	// needsValues says that every required variable must have a value.
	needsValues bool
	// readsVariables is what makes an engine read the variable files in this command.
	readsVariables engine.Feature
	// lenient leaves a configuration that does not parse for the engine to report.
	lenient bool
	// stateOnly installs modules and providers only if the engine asks for them.
	stateOnly bool
	// statePath is -state.
	statePath string
	// expectsState says that the command is of no use in a workspace that does not exist.
	expectsState bool
	// runID is the host's choice, if it made one. planPath names a saved plan to apply, and plan is that once read.
	runID, planPath string
	plan            *planfile.File
}

// setupToChange is the setup of a plan or an apply.
func setupToChange(flags []arguments.Flag, vars arguments.Vars, state arguments.State, backend arguments.Backend) setup {
	return setup{flags: flags, init: arguments.Init{Backend: backend, Vars: vars, State: state}, needsValues: true, statePath: state.Path}
}

// prepare takes a folder from nothing to ready, by its configuration. Its error
// has all the problems that it can see before it starts anything.
func prepare(ctx context.Context, s *session, wants setup) (prepared, error) {
	p, problems, err := open(ctx, s, wants, nil)
	if err != nil {
		return p, err
	}
	if p.variables == nil && wants.lenient {
		return p, s.record.Check(p.Engine.CheckFlags(wants.flags))
	}
	settings, more := readBackendSettings(s, p.project, wants.init)
	problems.Add(more...)
	noteRequest(s, wants, p, settings)
	// A remote service holds variables of its own.
	if wants.needsValues && p.variables != nil && !engine.RunsRemotely(p.project.DeclaredBackend()) {
		problems = requireVariables(ctx, s, p, p.variables.Missing(), "has no default", problems)
	}
	survey := func(snapshot *project.Snapshot, unmanaged []string) (project.Backend, diags.Diagnostics) {
		b, problems := snapshot.BackendFromConfig(wants.init.Backend, settings)
		if wants.init.NoBackend {
			b.InitReasons, problems = nil, nil
		}
		if !wants.stateOnly {
			b.InitReasons = append(b.InitReasons, snapshot.MissingDependencies(nil, unmanaged)...)
		}
		return b, problems
	}
	if problems.HasErrors() && p.variables != nil {
		_, more := survey(p.project, nil)
		problems.Add(more...)
	}
	if err := s.record.Check(problems.Sorted()); err != nil {
		return p, err
	}

	p.VarFiles, err = s.writePrivate(p.variables.Files, "vars")
	if err != nil {
		return p, err
	}
	options := wants.init
	options.Backend.Config, err = s.writePrivate(settings.Files, "backend")
	if err != nil {
		return p, err
	}
	if settings.Cleared {
		options.Backend.Config = []string{""}
	}
	if s.host.InitDefaults.ReadOnlyLockFile {
		options.LockFile = engine.ReadOnlyLockFile
	}
	p, err = initialiseByConfig(ctx, s, p, wants, options, survey)
	if err != nil {
		return p, err
	}
	p.stateLocation = withStateFile(s, p.stateLocation, wants.statePath)
	return p, checkWorkspace(ctx, s.drive(p), wants.expectsState)
}

// initialiseByConfig is [initialise] for a folder whose modules may yet call for another engine.
func initialiseByConfig(ctx context.Context, s *session, p prepared, wants setup, options arguments.Init, survey survey) (prepared, error) {
	how := initialiser{survey: survey, always: wants.alwaysInit}
	how.install = func(ctx context.Context, d *driver) error {
		outcome, err := runInit(ctx, d, options)
		// Once the run has gone on to other steps, it keeps its engine.
		if err == nil && !d.lateInit {
			err = chooseAgain(ctx, d, outcome)
		}
		if err != nil {
			return err
		}
		return publish(ctx, d, outcome)
	}
	for {
		ready, err := initialise(ctx, s, p, how)
		change, changed := errors.AsType[*engineChange](err)
		if !changed {
			return ready, err
		}
		s.record.Log("Changing to %s, which the modules need.", change.to)
		if err := s.record.Check(change.to.CheckFlags(wants.flags)); err != nil {
			return p, err
		}
		p.Engine = change.to
		p.project = change.project
		how.always = true
	}
}

// open finds the engine, and reads the folder and the variables. It returns the
// problems that it finds in them, so that the caller can add its own. The plan is
// nil unless the run is to use a saved one.
func open(ctx context.Context, s *session, wants setup, plan *planfile.File) (p prepared, problems diags.Diagnostics, err error) {
	source := project.Open(s.host.Folder)
	p.Engine, err = findEngine(ctx, s, source, plan)
	if err != nil {
		return p, nil, err
	}
	if err := relayEngineLog(s); err != nil {
		return p, nil, err
	}
	p.project = source.Snapshot(p.Engine.IsOpenTofu())
	problems = p.Engine.CheckFlags(wants.flags)
	problems.AddHCL(p.project.TooLarge) // the engine's init would never end
	if p.project.RootMistakes.HasErrors() {
		// Which variables are declared, or sensitive, cannot be known.
		return p, append(problems, p.project.Root.Quote(p.project.RootMistakes)...), nil
	}
	variables, more := inputs.ReadVariables(p.project.Root, s.host.Env, wants.init.Vars, s.record.Secrets)
	p.variables = variables
	s.record.SetOrdinary(p.project.ClearText)
	if wants.planPath == "" && plan == nil { // a saved plan knows better which of its values are ordinary
		s.record.AddOrdinary(variables.Ordinary()...)
	}
	if len(wants.init.Vars) == 0 && !p.Engine.Has(wants.readsVariables) {
		return p, problems, nil
	}
	return p, append(problems, more...), nil
}

// readBackendSettings reads -backend-config, and learns the backend's credentials.
func readBackendSettings(s *session, snapshot *project.Snapshot, options arguments.Init) (inputs.BackendConfig, diags.Diagnostics) {
	entries := options.Backend.Config
	if snapshot.Root.Backend != nil && !options.NoBackend && !files.Exists(snapshot.BackendRecordPath()) {
		entries = slices.Concat(s.host.InitDefaults.BackendConfig, entries)
	}
	settings, problems := inputs.ReadBackendConfig(snapshot.Dir, entries)
	s.record.Secrets.Add(engine.Credentials(settings.Settings())...)
	s.record.Secrets.Add(engine.Credentials(snapshot.Root.BackendSettings())...)
	s.record.Secrets.Add(engine.CredentialsInEnv(snapshot.DeclaredBackend(), snapshot.Env)...)
	if problems.HasErrors() {
		return inputs.BackendConfig{}, problems
	}
	return settings, problems
}

// withStateFile returns the location of the state in the file of -state or -state-out, if one was given.
func withStateFile(s *session, location stateLocation, path string) stateLocation {
	switch kind := location.Backend.Type; {
	case path == "":
	case kind != engine.LocalBackend:
		s.record.Warn("The state flags do nothing here", fmt.Sprintf("-state, -state-out and -backup are for the local backend, and this is %q.", kind))
	default:
		location.Backend.StatePath = files.Resolve(s.host.Dir, path)
		location.Standalone = jsontree.Marshal(map[string]string{"path": location.Backend.StatePath})
	}
	return location
}

// place is where the engine's errors arise.
func (p prepared) place() engine.Place {
	return engine.Place{Dir: p.project.Dir, Backend: p.Backend.Type}
}

// environment makes the engine use the run's workspace, so that runs in several
// workspaces can share a folder. The variable is set only where the engine would
// choose another, since provisioners and the backends of terraform_remote_state
// read it too. A remote service may map names itself, so it gets one only on request.
func (p prepared) environment(env environ.Env) environ.Env {
	wanted := p.Backend.Workspace
	if wanted == "" || p.Backend.Remote() && p.project.Workspace == "" || wanted == p.project.WorkspaceNow() {
		return env
	}
	return env.With(engine.EnvWorkspace, wanted)
}
