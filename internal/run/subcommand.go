package run

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// Subcommand is a short call of the engine, with any command line.
type Subcommand struct {
	Args    []string
	Stdin   []byte
	Vars    arguments.Vars
	Backend arguments.Backend
	// Unmasked leaves the secrets in stdout.
	Unmasked bool
}

// Prepare runs init if the engine's command line needs it. With handOver it also returns the variables
// that lead an engine which replaces this process to the broker's providers.
func Prepare(ctx context.Context, host Host, c Subcommand, handOver bool) (env []string, result *report.Result, err error) {
	wants := prepare.ForSubcommand(host.Folder, c.Args, c.Vars, c.Backend)
	result, err = inspect(ctx, host, "prepare", wants.Init.Validate(), func(s *session) error {
		if err := host.notWithStore("what another program does in the folder", "Use Init."); err != nil {
			return err
		}
		p, err := s.prepare(ctx, wants)
		if err == nil && handOver {
			env = s.steps.HandOver(ctx, p.Folder, c.Args)
		}
		return err
	})
	return env, result, err
}

// Call makes the call in the prepared folder. The output is what the engine printed, even with an error.
func Call(ctx context.Context, host Host, c Subcommand) (out engine.Output, result *report.Result, err error) {
	out.Code = -1
	result, err = withSubcommand(ctx, host, c, func(s *session, folder step.Folder) error {
		command := folder.Any(c.Args...)
		command.Stdin = c.Stdin
		printed, err := s.steps.Call(ctx, folder, command)
		if err != nil {
			return err
		}
		out = printed
		out.Stderr = []byte(s.record.Secrets.Text(string(printed.Stderr)))
		if !c.Unmasked {
			out.Stdout = []byte(s.record.Secrets.Text(string(printed.Stdout)))
		}
		return printed.Err(folder.Place())
	})
	return out, result, err
}

// Query returns the JSON of each object that the folder's query files find.
func Query(ctx context.Context, host Host, c Subcommand) (found []json.RawMessage, result *report.Result, err error) {
	result, err = withSubcommand(ctx, host, c, func(s *session, folder step.Folder) error {
		if err := requireSubcommand(folder.Engine, engine.QueryCommand, "query"); err != nil {
			return err
		}
		out, err := s.steps.Call(ctx, folder, folder.Any(c.Args...))
		if err != nil {
			return err
		}
		for _, object := range out.Found() {
			found = append(found, s.record.Secrets.Message(object))
		}
		if err := s.record.Check(out.Streamed(folder.Place())); err != nil {
			return err
		}
		return out.Err(folder.Place())
	})
	return found, result, err
}

func withSubcommand(ctx context.Context, host Host, c Subcommand, work func(*session, step.Folder) error) (*report.Result, error) {
	if len(c.Args) == 0 {
		c.Args = []string{""}
	}
	name := c.Args[0]
	wants := prepare.ForSubcommand(host.Folder, c.Args, c.Vars, c.Backend)
	return inspect(ctx, host, name, wants.Init.Validate(), func(s *session) error {
		if name == "" || name[0] == '-' {
			return report.InvalidArguments("No subcommand", "The first argument must name one. The folder is Host.Dir.")
		}
		if slices.Contains([]string{journal.Apply, journal.Destroy, string(engine.Test)}, name) {
			return report.InvalidArguments("This subcommand has a command of its own",
				"In a general call the engine dies with its host, and %s would then lose what it has created.", name)
		}
		if host.Store != nil && engine.WritesState(c.Args) {
			return host.notWithStore("what this subcommand does", "Use the command that package command has for it.")
		}
		ready := s.prepare
		if engine.NeedsOf(c.Args) == engine.NeedsNothing {
			ready = s.preparer().WithoutInit
		}
		p, err := ready(ctx, wants)
		if err != nil {
			return err
		}
		return work(s, p.Folder)
	})
}
