package arguments

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// EngineFlags are flags that tfrun does not know, such as those of a newer
// engine, each written as -NAME or -NAME=VALUE. They reach the engine as they
// are, on its command line, so they are no place for a secret. An apply gives one
// to its plan too, unless only the engine's apply has it.
type EngineFlags []string

// Flags declares -engine-flag.
func (e *EngineFlags) Flags() []Flag {
	return []Flag{{Name: "engine-flag", Argument: "-NAME[=VALUE]", Value: flagvalue.List((*[]string)(e)), Help: "Give the engine a flag that tfrun does not know. Repeatable."}}
}

// validate refuses a flag among own, which tfrun must see to keep its promises.
func (e EngineFlags) validate(own []Flag) (problems diags.Diagnostics) {
	for _, text := range e {
		name, _, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
		switch {
		case name == "" || text[0] != '-':
			problems.Add(invalid("Invalid value for -engine-flag", "Write -engine-flag=-NAME or -engine-flag=-NAME=VALUE."))
		case slices.ContainsFunc(own, func(f Flag) bool { return f.Name == name }):
			problems.Add(invalid("Invalid value for -engine-flag", "tfrun knows -%s. Give it as a flag of its own.", name))
		}
	}
	return problems
}
