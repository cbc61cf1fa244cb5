package engine

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Step is the kind of work that one start of the engine does. Journals store its text.
type Step string

// The steps.
const (
	Init     Step = "init"
	Validate Step = "validate"
	Plan     Step = "plan"
	Show     Step = "show"
	Apply    Step = "apply"
	// State reads or edits the state, and calls no provider.
	State Step = "state"
)

// Command is one command line for the engine.
type Command struct {
	Step Step
	Args []string
	// Stdin is the whole input of a short call.
	Stdin []byte
	// Packed keeps a short call's output, which may be large and secret, compressed in memory.
	Packed bool
	// Env is added to the run's environment.
	Env environ.Env
	// Plan is the plan file that the command writes or reads, or nil.
	Plan *planfile.Lazy
}

// TakesLock reports whether the command may take the state's lock.
func (c Command) TakesLock() bool { return !slices.Contains(c.Args, "-lock=false") }

// WaitsForLock reports whether the command goes on trying while another holds the lock.
func (c Command) WaitsForLock() bool {
	return slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "-lock-timeout=") && arg != "-lock-timeout=0s" })
}

// ShowsSmallPlan reports whether the command only prints a plan, and needs little memory for that.
func (c Command) ShowsSmallPlan() bool {
	const small = 1 << 20
	if c.Step != Show || c.Plan == nil {
		return false
	}
	file, err := c.Plan.Read()
	return err == nil && file.Readable && file.ChangesSize+file.StateSize < small
}

// WithPlan gives the command line of an apply with another plan file.
func (c Command) WithPlan(plan *planfile.Lazy) Command {
	c.Args = append(slices.Clone(c.Args[:len(c.Args)-1]), plan.Path)
	c.Plan = plan
	return c
}

// RefreshingMinimally gives a plan's command line for an engine that has [MinimalRefresh].
func (c Command) RefreshingMinimally() Command {
	c.Args = append(slices.Clip(c.Args), "-minimal-refresh")
	return c
}

// Commands writes the command lines of one run.
type Commands struct {
	Engine *Engine
	// VarFiles hold the run's variables. They go to each command that takes them.
	VarFiles []string
	// PlannedFiles hold a saved plan's own values, for the commands that load its
	// configuration without taking them from the plan.
	PlannedFiles []string
}

// variables gives the -var-file flags, if the engine takes them in that place.
func (c Commands) variables(place Feature) []string {
	if !c.Engine.Has(place) {
		return nil
	}
	if place == EarlyVariables {
		return each("-var-file=", slices.Concat(c.VarFiles, c.PlannedFiles))
	}
	return each("-var-file=", c.VarFiles)
}

func each(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag+value)
	}
	return args
}

// given returns the user's flags that any of the subcommands receives, each once.
func given(flags []arguments.Flag, subcommands ...string) (args []string) {
	for _, f := range flags {
		if slices.ContainsFunc(subcommands, func(s string) bool { return slices.Contains(f.Steps, s) }) {
			args = append(args, f.Given()...)
		}
		for _, text := range f.Given() {
			if unknown, ok := strings.CutPrefix(text, "-engine-flag="); ok {
				args = append(args, unknown)
			}
		}
	}
	return args
}

// words joins the parts of a command line. Each is a string or a []string.
func words(parts ...any) (args []string) {
	for _, part := range parts {
		if list, ok := part.([]string); ok {
			args = append(args, list...)
		} else {
			args = append(args, part.(string))
		}
	}
	return args
}

// Init initialises the folder dir. The options' backend settings must all be paths of files, or empty.
func (c Commands) Init(dir string, options arguments.Init) Command {
	var settings []string
	for _, path := range options.Backend.Config {
		// The engine takes a path with "=" in it for a setting, and a folder above both may have one.
		if relative, err := filepath.Rel(files.Physical(dir), files.Physical(path)); err == nil && strings.Contains(path, "=") {
			path = relative
		}
		settings = append(settings, "-backend-config="+path)
	}
	return Command{Step: Init, Args: words("init", c.variables(EarlyVariables), "-input=false", given(options.Flags(), "init"), settings)}
}

// Plan plans, and saves the plan at out unless that is empty. It exits with 2 if there are changes.
func (c Commands) Plan(flags []arguments.Flag, out string) Command {
	args := c.line("plan", "-json", "-input=false", "-detailed-exitcode", given(flags, "plan"))
	if out == "" {
		return Command{Step: Plan, Args: args}
	}
	return Command{Step: Plan, Args: append(args, "-out="+out), Plan: planfile.Open(out)}
}

// ApplyPlan applies a saved plan.
func (c Commands) ApplyPlan(flags []arguments.Flag, plan *planfile.Lazy) Command {
	args := words("apply", c.variables(VariablesBesidePlan), "-json", "-input=false", given(flags, "apply"), plan.Path)
	return Command{Step: Apply, Args: args, Plan: plan}
}

// ApplyInTurn applies a saved plan one operation at a time, so that each call to a provider is for the address that was printed last.
func (c Commands) ApplyInTurn(plan *planfile.Lazy) Command {
	return Command{Step: Apply, Args: words("apply", c.variables(VariablesBesidePlan), "-json", "-input=false", "-parallelism=1", plan.Path), Plan: plan}
}

// PlanAndApply plans and applies in one step, with no approval.
func (c Commands) PlanAndApply(flags []arguments.Flag) Command {
	return Command{Step: Apply, Args: words("apply", c.variables(Supported), "-json", "-input=false", "-auto-approve", given(flags, "plan", "apply"))}
}

// PlanAndAsk plans on a service, and puts each [Question] on stdin. The engine has no prompt under -json.
func (c Commands) PlanAndAsk(flags []arguments.Flag) Command {
	return Command{Step: Apply, Args: words("apply", c.variables(Supported), given(flags, "plan", "apply")), Env: environ.Env{EnvInput + "=true"}}
}

// ProbeService starts a plan that must be refused before anything runs: by a
// service for its parallelism, and otherwise for its variable. [ProbeFoundService] reads its error.
func (c Commands) ProbeService() Command {
	return Command{Step: State, Args: c.line("plan", "-input=false", "-lock=false", "-parallelism=1", "-var=tfrun_service_probe=")}
}

// Interactive gives the arguments for "init", "apply" or "destroy" on the user's
// terminal, where the engine asks its own questions.
func (c Commands) Interactive(dir, subcommand string, flags []arguments.Flag, backendFiles []string, noColor bool) []string {
	passed := given(flags, "plan", "apply")
	if Step(subcommand) == Init {
		passed = given(flags, "init")
	}
	if noColor {
		passed = append(passed, "-no-color")
	}
	return words(InFolder(dir), subcommand, passed, c.variables(Supported), each("-backend-config=", backendFiles))
}

// InFolder gives the arguments that come before a subcommand to make it work in dir.
func InFolder(dir string) []string {
	if dir == "" {
		return nil
	}
	return []string{"-chdir=" + dir}
}

// Show prints a saved plan, or else the state file at options.Path, or else the backend's state.
func (c Commands) Show(options arguments.Show, plan *planfile.Lazy) Command {
	args := c.line("show", given(options.Flags(), "show"), "-no-color")
	if options.View.JSON {
		args = append(args, "-json")
	}
	if plan != nil {
		args = append(args, plan.Path)
	} else if options.Path != "" {
		args = append(args, options.Path)
	}
	return Command{Step: Show, Args: args, Plan: plan}
}

// Version prints the engine's version, and those of the providers in the lock file.
func Version(asJSON bool) []string {
	if asJSON {
		return []string{"version", "-json"}
	}
	return []string{"version"}
}

// Validate checks the configuration, and prints a JSON document.
func (c Commands) Validate(options arguments.Validate) Command {
	return Command{Step: Validate, Args: c.line("validate", "-json", given(options.Flags(), "validate"))}
}

// Output prints the outputs in the state.
func (c Commands) Output(options arguments.Output) Command {
	args := c.line("output", given(options.Flags(), "output"), "-no-color")
	if options.View.JSON {
		args = append(args, "-json")
	} else if options.Raw {
		args = append(args, "-raw")
	}
	if options.Name != "" {
		args = append(args, "--", options.Name)
	}
	return Command{Step: State, Args: args}
}

// PullState prints the state.
func (c Commands) PullState() Command {
	return Command{Step: State, Args: c.line("state", "pull")}
}

// ListWorkspaces prints the names that [Output.Workspaces] reads.
func (c Commands) ListWorkspaces() Command {
	return Command{Step: State, Args: c.line("workspace", "list")}
}

// ProbeLock takes the state's lock and lets go of it, or says who has it.
// [ProbeFoundNoLock] reads its error.
func (c Commands) ProbeLock() Command {
	return Command{Step: Edit, Args: c.line("state", "rm", "-dry-run", "tfrun_lock_probe.absent")}
}

// ForceUnlock releases the lock with the id.
func (c Commands) ForceUnlock(id string) Command {
	return Command{Step: State, Args: c.line("force-unlock", "-force", id)}
}
