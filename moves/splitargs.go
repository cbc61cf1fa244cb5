package moves

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// SplitArgs holds the options of [Split]. Paths are relative to the root that they are for.
type SplitArgs struct {
	// Destination is the folder of the root that takes the objects, relative to the source's.
	Destination string
	// Ignore and Pins are as in [Args]. A pin leads from an address of the source to one of the destination.
	Ignore []string
	Pins   []Move
	// Write puts the blocks in new files: removed.tf in the source, and imports.tf in the destination.
	Write bool
	// MoveState moves the objects between the states, in place of giving blocks. It needs both plans to be empty, and approval.
	MoveState   bool
	AutoApprove bool
	// DetailedExitCode makes the result's exit code 2 when it is not verified.
	DetailedExitCode bool

	// Variant chooses among those of the source's manifest. DestinationVariant is by default the same, if the destination has variants.
	Variant, DestinationVariant string
	// Vars and BackendConfig are the source's.
	Vars          arguments.Vars
	BackendConfig arguments.BackendConfig
	// DestinationWorkspace is by default chosen as the source's is: by the host, the environment or the folder.
	DestinationWorkspace     string
	DestinationVars          arguments.Vars
	DestinationBackendConfig arguments.BackendConfig

	NoRefresh   bool
	Parallelism int
	View        arguments.View
}

// ParseSplitArgs parses and validates the arguments that follow "split".
func ParseSplitArgs(args []string) (SplitArgs, diags.Diagnostics) {
	var a SplitArgs
	operands, problems := arguments.Parse(a.Flags(), args)
	if len(operands) > 1 {
		problems.Fail(&diags.InvalidArgumentsError{}, "Too many arguments", "This command takes one folder besides its flags.")
	}
	if len(operands) > 0 {
		a.Destination = operands[0]
	}
	return a, append(problems, a.Validate()...)
}

// Flags declares the command's flags.
func (a *SplitArgs) Flags() []arguments.Flag {
	destinationVars := a.DestinationVars.Flags()
	for i, f := range destinationVars {
		destinationVars[i].Name = "to-" + f.Name
		destinationVars[i].Help = "As -" + f.Name + ", for the destination."
	}
	return slices.Concat([]arguments.Flag{
		{Name: "write", Value: flagvalue.Bool(&a.Write), Help: "Put the blocks in new files: removed.tf here, and imports.tf in the destination."},
		{Name: "move-state", Value: flagvalue.Bool(&a.MoveState), Help: "Move the objects between the two states, after asking, in place of giving blocks."},
		{Name: "auto-approve", Value: flagvalue.Bool(&a.AutoApprove), Help: "With -move-state, do not ask."},
	}, searchFlags(&a.Ignore, &a.Pins, &a.DetailedExitCode), planFlags(&a.BackendConfig, &a.NoRefresh, &a.Parallelism), a.Vars.Flags(), []arguments.Flag{
		{Name: "to-variant", Argument: "NAME", Value: flagvalue.String(&a.DestinationVariant), Help: "Use this variant of the destination."},
		{Name: "to-workspace", Argument: "NAME", Value: flagvalue.String(&a.DestinationWorkspace), Help: "Use this workspace of the destination."},
		{Name: "to-backend-config", Argument: "NAME=VALUE|PATH", Value: flagvalue.List((*[]string)(&a.DestinationBackendConfig)), Help: "As -backend-config, for the destination."},
	}, destinationVars, viewFlags(&a.View))
}

// Validate reports every mistake that can be seen without the configurations or the engine.
func (a SplitArgs) Validate() diags.Diagnostics {
	problems := append(a.ofSource().Validate(), a.ofDestination().Validate()...)
	switch {
	case a.Destination == "":
		problems.Fail(&diags.InvalidArgumentsError{}, "No destination", "Name the folder of the root that takes the objects, as in: split ../network")
	case a.Write && a.MoveState:
		problems.Fail(&diags.InvalidArgumentsError{}, "Conflicting flags", "-write is for blocks, and -move-state needs none.")
	case a.AutoApprove && !a.MoveState:
		problems.Fail(&diags.InvalidArgumentsError{}, "Nothing is being moved", "-auto-approve goes with -move-state.")
	}
	return problems
}

func (a SplitArgs) ofSource() Args {
	return Args{Variant: a.Variant, Ignore: a.Ignore, Vars: a.Vars, BackendConfig: a.BackendConfig, NoRefresh: a.NoRefresh, Parallelism: a.Parallelism}
}

func (a SplitArgs) ofDestination() Args {
	return Args{Variant: a.DestinationVariant, Vars: a.DestinationVars, BackendConfig: a.DestinationBackendConfig, NoRefresh: a.NoRefresh, Parallelism: a.Parallelism}
}
