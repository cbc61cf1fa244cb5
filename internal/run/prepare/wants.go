package prepare

import (
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Wants is what a command asks of its folder.
type Wants struct {
	Flags []arguments.Flag
	// Init holds the variables, and the options for an init should one be needed.
	Init arguments.Init
	// AlwaysInit runs init even if the folder looks ready.
	AlwaysInit bool
	// NeedsValues says that every required variable must have a value.
	NeedsValues bool
	// ReadsVariables is what makes an engine read the variable files in this command.
	ReadsVariables engine.Feature
	// Lenient leaves a configuration that does not parse for the engine to report.
	Lenient bool
	// WithTests also installs the modules that test files call.
	WithTests bool
	// StateOnly installs modules and providers only if the engine asks for them.
	StateOnly bool
	// StatePath is -state.
	StatePath string
	// ExpectsState says that the command is of no use in a workspace that does not exist.
	ExpectsState bool
	// Plan is the saved plan that the command takes, if any. PlanPath names it if it is to be applied.
	PlanPath string
	Plan     *planfile.File
	// OnRead, if set, is called when the folder has been read: before the run's first event, and before any init.
	OnRead func(Wants, Prepared)
}

// ToChange is what a plan or an apply wants.
func ToChange(flags []arguments.Flag, vars arguments.Vars, state arguments.State, backend arguments.Backend) Wants {
	return Wants{Flags: flags, Init: arguments.Init{Backend: backend, Vars: vars, State: state}, NeedsValues: true, StatePath: state.Path}
}

// ForSubcommand is what the engine's command line wants.
func ForSubcommand(folder project.Folder, args []string, vars arguments.Vars, backend arguments.Backend) Wants {
	needs := engine.NeedsOf(args)
	return Wants{
		Init:      arguments.Init{Vars: vars, Backend: backend, NoBackend: needs == engine.NeedsInstalls, TestDirectory: engine.TestDirectoryOf(args)},
		WithTests: needs == engine.NeedsInstalls,
		// The engine works on no state until the providers in the lock file are installed.
		StateOnly:      needs == engine.NeedsBackend && !files.Exists(folder.LockFilePath()),
		ReadsVariables: engine.VariablesOf(args),
	}
}

// source starts to read the folder.
func (w Wants) source(folder project.Folder) project.Source {
	if w.WithTests {
		return project.Open(folder).WithTests(w.Init.TestDirectory)
	}
	return project.Open(folder)
}

// applies reports whether a saved plan is to be applied, and not only looked at.
func (w Wants) applies() bool { return w.PlanPath != "" }

func (w Wants) noteRead(p Prepared) {
	if w.OnRead != nil {
		w.OnRead(w, p)
	}
}
