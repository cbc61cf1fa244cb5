package moves

import (
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Format says how moves are to be carried out. The rehearsal does it the same way.
type Format string

const (
	// Blocks is the default. It gives moved blocks, and commands only for what those cannot express.
	Blocks Format = "blocks"
	// StateMv gives a `state mv` command for every move.
	StateMv Format = "state-mv"
)

// Args holds the options of [Find]. Paths are relative to the run's folder.
type Args struct {
	// PlanFile is a saved plan to start from. Later plans repeat its variables, workspace and engine.
	PlanFile string
	// Ignore names attributes that may differ within a pair, as `[TYPE:]PATH`: `tags`, `aws_instance:tags["Name"]` or
	// `aws_*:ingress[*].description`.
	Ignore []string
	// Pins are pairs that the user vouches for. One of two resources, or two modules, pairs their instances by key.
	Pins   []Move
	Format Format
	// Write puts the blocks in a new file of the folder: moved.tf, or moved_2.tf if that exists, and so on.
	Write bool
	// DetailedExitCode makes the result's exit code 2 when it is not verified.
	DetailedExitCode bool

	// Variant chooses among those of the folder's manifest.
	Variant string

	// The rest are as for a plan.
	Vars          arguments.Vars
	BackendConfig arguments.BackendConfig
	StatePath     string
	NoRefresh     bool
	Parallelism   int
	View          arguments.View
}

// ParseArgs parses and validates the arguments that follow "moves".
func ParseArgs(args []string) (Args, diags.Diagnostics) {
	var a Args
	operands, problems := arguments.Parse(a.Flags(), args)
	if len(operands) > 1 {
		problems.Fail(&diags.InvalidArgumentsError{}, "Too many arguments", "This command takes at most one saved plan besides its flags.")
	} else if len(operands) == 1 {
		a.PlanFile = operands[0]
	}
	return a, append(problems, a.Validate()...)
}

// Flags declares the command's flags.
func (a *Args) Flags() []arguments.Flag {
	return slices.Concat([]arguments.Flag{
		{Name: "write", Value: flagvalue.Bool(&a.Write), Help: "Put the moved blocks in a new file, moved.tf."},
		{Name: "format", Argument: "state-mv", Value: flagvalue.String((*string)(&a.Format)), Help: "Give shell commands in place of moved blocks."},
		{Name: "state", Argument: "PATH", Value: flagvalue.String(&a.StatePath), Help: "Read this local state file."},
	}, searchFlags(&a.Ignore, &a.Pins, &a.DetailedExitCode), planFlags(&a.BackendConfig, &a.NoRefresh, &a.Parallelism), a.Vars.Flags(), viewFlags(&a.View))
}

func searchFlags(ignore *[]string, pins *[]Move, detailedExitCode *bool) []arguments.Flag {
	pin := flagvalue.Value{Parse: func(text string) error {
		m, err := ParseMove(text)
		if err != nil {
			return fmt.Errorf("two addresses, as FROM=TO: %w", err)
		}
		*pins = append(*pins, m)
		return nil
	}}
	return []arguments.Flag{
		{Name: "ignore", Argument: "[TYPE:]PATH", Value: flagvalue.List(ignore), Help: "Let an attribute differ within a pair. May be repeated."},
		{Name: "pin", Argument: "FROM=TO", Value: pin, Help: "Pair two instances, resources or modules. May be repeated."},
		{Name: "detailed-exitcode", Value: flagvalue.Bool(detailedExitCode), Help: "Exit with 2 when something would still change."},
	}
}

func planFlags(backendConfig *arguments.BackendConfig, noRefresh *bool, parallelism *int) []arguments.Flag {
	return []arguments.Flag{
		{Name: "backend-config", Argument: "NAME=VALUE|PATH", Value: flagvalue.List((*[]string)(backendConfig)), Help: "Complete a partial backend block."},
		{Name: "refresh", Argument: "false", Value: flagvalue.Not(noRefresh), Help: "Plan without checking the real objects, which is faster."},
		{Name: "parallelism", Argument: "N", Value: flagvalue.Positive(parallelism), Help: "Refresh at most this many objects at once."},
	}
}

func viewFlags(view *arguments.View) []arguments.Flag {
	return slices.DeleteFunc(view.Flags(), func(f arguments.Flag) bool {
		return !slices.Contains([]string{"json", "json-into", "no-color", "input", "compact-warnings"}, f.Name)
	})
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (a Args) Validate() diags.Diagnostics {
	_, problems := a.rules()
	switch {
	case a.Format != "" && a.Format != Blocks && a.Format != StateMv:
		problems.Fail(&diags.InvalidArgumentsError{}, "Invalid value for -format", `The formats are "blocks" and "state-mv".`)
	case a.Write && a.Format == StateMv:
		problems.Fail(&diags.InvalidArgumentsError{}, "Conflicting flags", "-write is for moved blocks. Commands are printed for you to run.")
	}
	return append(problems, a.planArgs().Validate()...)
}

func (a Args) rules() (rules []ignoreRule, problems diags.Diagnostics) {
	for _, text := range a.Ignore {
		rule, err := parseIgnore(text)
		if err != nil {
			problems.Fail(&diags.InvalidArgumentsError{}, "Invalid value for -ignore", err.Error()+".")
		}
		rules = append(rules, rule)
	}
	return rules, problems
}

// planArgs takes no lock, which a killed engine would leave behind.
func (a Args) planArgs() arguments.Plan {
	return arguments.Plan{
		Vars:      a.Vars,
		Operation: arguments.Operation{NoRefresh: a.NoRefresh, Parallelism: a.Parallelism},
		State:     arguments.State{NoLock: true, Path: a.StatePath},
		Backend:   arguments.Backend{Config: a.BackendConfig},
	}
}
