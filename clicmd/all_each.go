package clicmd

import (
	"context"
	"slices"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
)

// eachCommand is one that runs in every root by itself. bind is given the host and the selection, and
// returns the command's own flags and the function that runs it once those are parsed.
func eachCommand(name, synopsis string, bind func(command.Host, *all.EachArgs) ([]arguments.Flag, func(context.Context) (*all.Result, error))) subcommand {
	flagsOf := func(args *all.EachArgs, own []arguments.Flag) []arguments.Flag {
		return slices.Concat(args.Flags(), own, viewFlags())
	}
	own, _ := bind(command.Host{}, nil)
	return subcommand{
		name:     "all " + name,
		operands: "[DIR...]",
		synopsis: synopsis,
		flags:    flagsOf(new(all.EachArgs), own),
		run: func(ctx context.Context, inv *invocation, words []string) int {
			var args all.EachArgs
			host := inv.Host
			host.AskVariable = nil // several roots would ask at once
			own, run := bind(host, &args)
			dirs, problems := arguments.Parse(flagsOf(&args, own), words)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			args.Dirs = dirs
			result, _ := run(ctx) // the view has shown the error
			return result.ExitCode
		},
	}
}

type eachRun = func(context.Context) (*all.Result, error)

func only(flags []arguments.Flag, names ...string) []arguments.Flag {
	return slices.DeleteFunc(flags, func(f arguments.Flag) bool { return !slices.Contains(names, f.Name) })
}

func allInitCommand() subcommand {
	return eachCommand("init", "Initialise every root", func(host command.Host, args *all.EachArgs) ([]arguments.Flag, eachRun) {
		var own arguments.Init
		return only(own.Flags(), "upgrade", "backend", "reconfigure", "lockfile"), func(ctx context.Context) (*all.Result, error) {
			return all.Init{Host: host, Args: *args, Init: own}.Run(ctx)
		}
	})
}

func allValidateCommand() subcommand {
	return eachCommand("validate", "Check the configuration of every root", func(host command.Host, args *all.EachArgs) ([]arguments.Flag, eachRun) {
		return nil, func(ctx context.Context) (*all.Result, error) { return all.Validate{Host: host, Args: *args}.Run(ctx) }
	})
}

func allOutputCommand() subcommand {
	return eachCommand("output", "Print the outputs of every root, but for the sensitive ones", func(host command.Host, args *all.EachArgs) ([]arguments.Flag, eachRun) {
		return nil, func(ctx context.Context) (*all.Result, error) { return all.Output{Host: host, Args: *args}.Run(ctx) }
	})
}

func allTestCommand() subcommand {
	return eachCommand("test", "Run the tests of every root", func(host command.Host, args *all.EachArgs) ([]arguments.Flag, eachRun) {
		var own arguments.Test
		return only(own.Flags(), "test-directory"), func(ctx context.Context) (*all.Result, error) {
			return all.Test{Host: host, Args: *args, Directory: own.Directory}.Run(ctx)
		}
	})
}

func allExecCommand() subcommand {
	forEngine := func(words []string) subcommand {
		return eachCommand("exec", "Run one of the engine's commands in every root", func(host command.Host, args *all.EachArgs) ([]arguments.Flag, eachRun) {
			return nil, func(ctx context.Context) (*all.Result, error) {
				return all.Exec{Host: host, Args: *args, Command: words}.Run(ctx)
			}
		})
	}
	exec := forEngine(nil)
	exec.operands = "[DIR...] -- ARGS..."
	exec.about = "For example: all exec -- state list. It does not apply, destroy or test."
	exec.run = func(ctx context.Context, inv *invocation, words []string) int {
		end := slices.Index(words, "--")
		if end < 0 {
			return forEngine(nil).run(ctx, inv, nil) // which says what is missing
		}
		return forEngine(words[end+1:]).run(ctx, inv, words[:end])
	}
	return exec
}
