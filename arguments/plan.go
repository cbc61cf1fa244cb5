package arguments

import (
	"regexp"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Plan holds the options of a plan.
type Plan struct {
	Operation Operation
	Vars      Vars
	State     State
	Backend   Backend
	Noise     Noise
	View      View

	// Out is where to save the plan, relative to the run's folder.
	Out string
	// Bundle is where to save the plan with all that its apply needs. If Out is the
	// same path, that gets a plain plan where no bundle can be made.
	Bundle string
	// GenerateConfigOut is a new file for the configuration of imported resources.
	GenerateConfigOut string
	// DetailedExitCode makes the result's exit code 2 when there are changes.
	DetailedExitCode bool
	// RunID names the run; see [Apply.RunID].
	RunID string
	// EngineFlags reach the engine unchanged.
	EngineFlags EngineFlags
}

// ParsePlan parses and validates the arguments that follow "plan".
func ParsePlan(args []string) (Plan, diags.Diagnostics) {
	var p Plan
	problems := parse(p.Flags(), args, nil)
	return p, append(problems, p.Validate()...)
}

// Flags declares the command's flags.
func (p *Plan) Flags() []Flag {
	return slices.Concat([]Flag{
		{Name: "out", Argument: "PATH", Value: flagvalue.String(&p.Out), Help: "Save the plan, for apply to take."},
		{Name: "bundle", Argument: "PATH", Value: flagvalue.String(&p.Bundle), Help: "Save the plan with its modules and files, for apply to take on any machine."},
		{Name: "detailed-exitcode", Value: flagvalue.Bool(&p.DetailedExitCode), Help: "Exit with 2 when there are changes."},
		{Name: "generate-config-out", Argument: "PATH", Terraform: "1.5", OpenTofu: "1.6", Steps: toPlan, Value: flagvalue.String(&p.GenerateConfigOut), Help: "Write configuration for imported resources to a new file."},
		runIDFlag(&p.RunID),
	}, p.Operation.Flags(), p.Vars.Flags(), p.State.Flags(), p.Backend.Flags(), p.Noise.Flags(), p.View.Flags(), p.EngineFlags.Flags())
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (p Plan) Validate() diags.Diagnostics {
	problems := slices.Concat(p.Operation.validate(), p.Vars.validate(), p.State.validate(), p.Backend.validate(), p.Noise.Validate(), validateRunID(p.RunID))
	problems.Add(p.EngineFlags.validate(p.Flags())...)
	if p.GenerateConfigOut != "" && (p.Operation.Destroy || p.Operation.RefreshOnly) {
		problems.Add(invalid("Conflicting flags", "-generate-config-out serves imports, which -destroy and -refresh-only do not plan."))
	}
	return problems
}

func runIDFlag(id *string) Flag {
	return Flag{Name: "run-id", Argument: "ID", Value: flagvalue.String(id), Help: "Name the run. If the folder has a run of that name, attach to it instead."}
}

var runID = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._-]{0,127})?$`)

func validateRunID(id string) (problems diags.Diagnostics) {
	if !runID.MatchString(id) {
		problems.Add(invalid("Invalid run id", `An id has at most 128 letters, digits, ".", "_" and "-", and starts with a letter or a digit.`))
	}
	return problems
}
