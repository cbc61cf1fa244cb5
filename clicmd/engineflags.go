package clicmd

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// markEngineFlags wraps in -engine-flag each flag that tfrun does not know and the
// engine's subcommand does. Any other stays, for the parser to report.
func markEngineFlags(ctx context.Context, inv *invocation, subcommand string, known []arguments.Flag, args []string) (marked []string) {
	find := sync.OnceValues(func() (command.Engine, error) { return command.Version{Host: inv.Host}.Run(ctx) })
	ask := func(name string) engine.FlagKind {
		found, err := find()
		if err != nil {
			return engine.UnknownFlag
		}
		return (&engine.Engine{Path: found.Path}).AskAboutFlag(ctx, place(inv), subcommand, name)
	}
	for len(args) > 0 && args[0] != "--" {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		i := slices.IndexFunc(known, func(f arguments.Flag) bool { return f.Name == name })
		kind := engine.UnknownFlag
		switch {
		case name == "" || args[0][0] != '-':
		case i < 0:
			kind = ask(name)
		case flagvalue.TakesText(known[i].Value):
			kind = engine.ValueFlag
		}
		words := args[:1]
		if kind == engine.ValueFlag && !hasValue && len(args) > 1 {
			words = args[:2]
		}
		args = args[len(words):]
		if i < 0 && kind != engine.UnknownFlag {
			words = []string{"-engine-flag=" + strings.Join(words, "=")}
		}
		marked = append(marked, words...)
	}
	return append(marked, args...)
}

// place is where the command line itself starts the engine.
func place(inv *invocation) engine.Call {
	dir, _ := filepath.Abs(inv.Host.Dir) // without a working directory, the engine does not start
	return engine.Call{Dir: dir, Cwd: inv.Host.Cwd, Env: inv.env()}
}
