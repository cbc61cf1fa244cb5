package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
)

// FlagKind is what an engine makes of a flag.
type FlagKind int

// The kinds.
const (
	UnknownFlag FlagKind = iota
	// SwitchFlag stands alone, and ValueFlag takes the next argument unless it has "=".
	SwitchFlag
	ValueFlag
)

// AskAboutFlag learns from the engine whether a subcommand has a flag. Two flags
// follow it that the engine must refuse, so nothing runs, and its complaint tells
// how far it read. The init of some older engines does not say, which counts as no.
func (e *Engine) AskAboutFlag(ctx context.Context, place Call, subcommand, name string) FlagKind {
	place.Args = []string{subcommand, "-no-color", "-" + name, "-tfrun-first", "-tfrun-second"}
	out, _ := e.Run(ctx, place) // an engine that does not start is reported by the run
	complaint := strings.Join(strings.Fields(string(out.Stderr)), " ")
	switch {
	case strings.Contains(complaint, "not defined: -tfrun-first"):
		return SwitchFlag
	case strings.Contains(complaint, "not defined: -tfrun-second"), strings.Contains(complaint, `invalid value "-tfrun-first"`):
		return ValueFlag
	}
	return UnknownFlag
}

// FlagsForPlan returns an apply's flags less those that only the engine's apply has.
func (e *Engine) FlagsForPlan(ctx context.Context, place Call, flags arguments.EngineFlags) arguments.EngineFlags {
	return slices.DeleteFunc(slices.Clone(flags), func(text string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
		return e.AskAboutFlag(ctx, place, "plan", name) == UnknownFlag && e.AskAboutFlag(ctx, place, "apply", name) != UnknownFlag
	})
}
