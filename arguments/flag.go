package arguments

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/internal/sys/suggest"
)

// Flag declares one flag, bound to a field of the struct whose Flags method
// returned it.
type Flag struct {
	// Name has no leading dash.
	Name string
	// Argument is the value as help shows it, such as "PATH" or "false".
	Argument string
	Help     string
	Value    flag.Value
	// Terraform and OpenTofu give the first version of each engine that has the
	// flag. When both are empty the flag works with every engine.
	Terraform, OpenTofu string
	// Steps names the engine's subcommands that receive the flag as it is. tfrun
	// itself acts on the other flags.
	Steps []string
}

var (
	toInit  = []string{"init"}
	toPlan  = []string{"plan"}
	toApply = []string{"apply"}
)

// Given returns the flag as it would be written to set its field to the present
// value, and nothing when that is the default. Values that may be secret, those
// of -var and -backend-config, are never returned.
func (f Flag) Given() []string {
	v, ok := f.Value.(flagvalue.Value)
	if !ok || v.Texts == nil {
		return nil
	}
	var given []string
	for _, text := range v.Texts() {
		if v.IsBool && text == "true" {
			given = append(given, "-"+f.Name)
		} else {
			given = append(given, "-"+f.Name+"="+text)
		}
	}
	return given
}

// Parse sets the flags from args, and returns the arguments that are not flags.
// A host's own command can join its flags to those of the groups. The syntax is
// the engine's: one dash or two, and the value after "=" or a space. Unlike the
// flag package it reports every mistake, and never quotes a value.
func Parse(flags []Flag, args []string) (operands []string, problems diags.Diagnostics) {
	return parseReporting(flags, args, func(string) bool { return true })
}

// parseReporting is Parse that reports only the mistakes in flags whose names are wanted.
func parseReporting(flags []Flag, args []string, wanted func(name string) bool) (operands []string, problems diags.Diagnostics) {
	report := func(name string, mistake diags.Diagnostic) {
		if wanted(name) {
			problems.Add(mistake)
		}
	}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			return append(operands, args...), problems
		}
		if len(arg) < 2 || arg[0] != '-' {
			operands = append(operands, arg)
			continue
		}
		name, text, hasText := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
		i := slices.IndexFunc(flags, func(f Flag) bool { return f.Name == name })
		switch {
		case i < 0:
			report(name, unknownFlag(name, flags))
			// What follows may be its value, which must not be taken for a plan file and quoted.
			if !hasText && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
				args = args[1:]
			}
			continue
		case hasText:
		case !flagvalue.TakesText(flags[i].Value):
			text = "true"
		case len(args) == 0:
			report(name, invalid("Missing value for -"+name, "Write -%s=%s.", name, flags[i].Argument))
			continue
		default:
			text = args[0]
			args = args[1:]
		}
		if err := flags[i].Value.Set(text); err != nil {
			report(name, invalid("Invalid value for -"+name, "The -%s flag needs %s.", name, err))
		}
	}
	return operands, problems
}

func unknownFlag(name string, flags []Flag) diags.Diagnostic {
	name, _, _ = strings.Cut(name, " ")
	if name == "chdir" || name == "engine" {
		return invalid("Misplaced flag -"+name, "Put -%s=... before the subcommand.", name)
	}
	var names []string
	for _, f := range flags {
		names = append(names, f.Name)
	}
	if meant := suggest.Nearest(name, names); meant != "" {
		return invalid("Unknown flag -"+name, "Did you mean -%s?", meant)
	}
	return invalid("Unknown flag -"+name, "This command has no such flag.")
}

func invalid(summary, detail string, args ...any) diags.Diagnostic {
	return diags.Diagnostic{
		Severity: diags.SeverityError,
		Summary:  summary,
		Detail:   fmt.Sprintf(detail, args...),
		Cause:    &diags.InvalidArgumentsError{},
	}
}

// parse is Parse for a command that takes at most one operand, or none when
// operand is nil.
func parse(flags []Flag, args []string, operand *string) diags.Diagnostics {
	operands, problems := Parse(flags, args)
	switch {
	case operand == nil && len(operands) > 0:
		problems.Add(invalid("Too many arguments", "This command takes only flags. To work in another folder, put -chdir=DIR before the subcommand."))
	case len(operands) > 1:
		problems.Add(invalid("Too many arguments", "This command takes at most one argument besides its flags."))
	case len(operands) == 1:
		*operand = operands[0]
	}
	return problems
}

// only picks flags by name.
func only(flags []Flag, names ...string) []Flag {
	return slices.DeleteFunc(flags, func(f Flag) bool { return !slices.Contains(names, f.Name) })
}
