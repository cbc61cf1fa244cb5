package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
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
	// withTests also installs the modules that test files call.
	withTests bool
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
	given, more := readBackendSettings(s, p.project, wants.init)
	problems.Add(more...)
	// A remote service holds variables of its own.
	if wants.needsValues && p.variables != nil && !engine.RunsRemotely(p.project.DeclaredBackend()) {
		problems = requireVariables(ctx, s, p, p.variables.Missing(), "has no default", problems)
	}
	wants.init.Backend.Reconfigure = wants.init.Backend.Reconfigure || reconfiguresByDefault(s.host, p.project, given, wants)
	how := initialiser{survey: surveyByConfig(given, wants), always: wants.alwaysInit}
	p.Backend, more = how.survey(p.project, nil)
	if wants.needsValues && wants.plan == nil && p.variables != nil {
		problems.AddError(checkManifest(s.host, p, wants.init))
	}
	noteRequest(s, wants, p)
	if problems.HasErrors() && p.variables != nil {
		problems.Add(more...)
	}
	if problems.HasErrors() {
		return p, s.record.Check(problems.Sorted())
	}
	p.VarFiles, err = s.writePrivate(p.variables.Files, "vars")
	if err != nil {
		return p, err
	}
	p, err = chooseForModules(ctx, s, p, wants)
	if err != nil {
		return p, err
	}
	s.record.Report(problems.Sorted()...)

	how.install = func(ctx context.Context, d *driver) error { return installByConfig(ctx, d, given, wants) }
	p, err = initialise(ctx, s, p, how)
	if err != nil {
		return p, err
	}
	if wants.plan != nil && wants.needsState() {
		if _, problems := backend.FromPlan(backend.AsRead(p.project, inputs.BackendConfig{}, wants.plan), ""); problems.HasErrors() {
			return p, problems.Err()
		}
	}
	p.stateLocation = withStateFile(s, p.stateLocation, wants.statePath)
	return p, checkWorkspace(ctx, s.drive(p), wants.expectsState)
}

// source starts to read the host's folder.
func (w setup) source(host Host) project.Source {
	if w.withTests {
		return project.Open(host.Folder).WithTests(w.init.TestDirectory)
	}
	return project.Open(host.Folder)
}

// needsState reports whether a saved plan is to be applied, and not only looked at.
func (w setup) needsState() bool { return w.planPath != "" }

// reconfiguresByDefault reports whether the host's defaults allow the change of backend that the settings call for.
func reconfiguresByDefault(host Host, snapshot *project.Snapshot, given inputs.BackendConfig, wants setup) bool {
	if options := wants.init.Backend; !host.InitDefaults.Reconfigure || options.MigrateState || options.ForceCopy {
		return false
	}
	_, problems := backend.FromConfig(backend.AsRead(snapshot, given, nil), arguments.Backend{})
	return diags.CausesOf(problems.Err()).BackendChanged != nil
}

func surveyByConfig(given inputs.BackendConfig, wants setup) survey {
	return func(snapshot *project.Snapshot, unmanaged []string) (backend.Backend, diags.Diagnostics) {
		folder := backend.AsRead(snapshot, given, nil)
		folder.Unmanaged = unmanaged
		b, problems := backend.FromConfig(folder, wants.init.Backend)
		dependencies := snapshot.MissingDependencies(nil, unmanaged)
		b.InitReasons = slices.DeleteFunc(b.InitReasons, func(reason string) bool {
			if slices.Contains(dependencies, reason) {
				return wants.stateOnly
			}
			return wants.init.NoBackend
		})
		if wants.init.NoBackend {
			problems = nil
		}
		return *b, problems
	}
}

// installByConfig runs init. If the engine refuses the backend only because its credentials have changed, init takes the new ones.
func installByConfig(ctx context.Context, d *driver, given inputs.BackendConfig, wants setup) (err error) {
	options := wants.init
	if d.host.InitDefaults.ReadOnlyLockFile {
		options.LockFile = engine.ReadOnlyLockFile
	}
	options.Backend.Config, err = d.writePrivate(given.Files, "backend")
	if err != nil {
		return err
	}
	if given.Cleared {
		options.Backend.Config = []string{""}
	}
	outcome, err := runInit(ctx, d, options)
	if err == nil && d.Backend.Renewed && !wants.alwaysInit && engine.RefusesBackend(outcome.Problems) {
		d.record.Log("The backend's settings have changed, and lead to the same state.")
		options.Backend.Reconfigure = true
		options.Backend.Config, err = d.writePrivate(slices.Concat(inputs.BackendFiles(d.Backend.Settings.Beyond(d.project.Root.BackendSettings())), given.Files), "backend")
		if err == nil {
			outcome, err = runInit(ctx, d, options)
		}
	}
	if err != nil {
		return err
	}
	return publish(ctx, d, outcome)
}

// open finds the engine, and reads the folder and the variables. It returns the
// problems that it finds in them, so that the caller can add its own. The plan is
// nil unless the run is to use a saved one.
func open(ctx context.Context, s *session, wants setup, plan *planfile.File) (p prepared, problems diags.Diagnostics, err error) {
	source := wants.source(s.host)
	p.Engine, err = findEngine(ctx, s, source, plan)
	if err != nil {
		return p, nil, err
	}
	s.record.Secrets.Add(engine.SecretsInEnv(p.Engine.Wrapper.Apply(s.host.Env))...)
	if len(p.Engine.Wrapper.Settings()) > 0 {
		s.host = adoptWrapper(s.host, p.Engine.Wrapper)
		source = source.In(s.host.Folder)
	}
	if err := relayEngineLog(s); err != nil {
		return p, nil, err
	}
	p.project = source.Snapshot(p.Engine.IsOpenTofu())
	s.record.Secrets.Add(p.project.SourceCredentials()...)
	problems = p.Engine.CheckFlags(wants.flags)
	problems.AddHCL(p.project.TooLarge) // the engine's init would never end
	if p.project.RootMistakes.HasErrors() {
		// Which variables are declared, or sensitive, cannot be known.
		return p, append(problems, p.project.Root.Quote(p.project.RootMistakes)...), nil
	}
	variables, more := inputs.ReadVariables(p.project.Root, s.host.Env, s.host.varsFor(cmp.Or(plan, wants.plan), wants.init.Vars), s.record.Secrets)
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
	defaults := s.host.InitDefaults.BackendConfig
	if options.NoBackend {
		defaults = nil
	}
	settings, problems := snapshot.ReadBackendConfig(defaults, options.Backend.Config)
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
