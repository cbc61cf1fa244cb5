package run

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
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

// setupFor is what the engine's command line asks of its folder.
func setupFor(host Host, args []string, vars arguments.Vars, backend arguments.Backend) setup {
	needs := engine.NeedsOf(args)
	return setup{
		init:      arguments.Init{Vars: vars, Backend: backend, NoBackend: needs == engine.NeedsInstalls, TestDirectory: engine.TestDirectoryOf(args)},
		withTests: needs == engine.NeedsInstalls,
		// The engine works on no state until the providers in the lock file are installed.
		stateOnly:      needs == engine.NeedsBackend && !files.Exists(host.LockFilePath()),
		readsVariables: engine.VariablesOf(args),
	}
}

// Prepare runs init if the engine's command line needs it.
func Prepare(ctx context.Context, host Host, args []string, vars arguments.Vars, backend arguments.Backend) (*report.Result, error) {
	wants := setupFor(host, args, vars, backend)
	return inspect(ctx, host, "prepare", wants.init.Validate(), func(ctx context.Context, s *session) error {
		_, err := prepare(ctx, s, wants)
		return err
	})
}

// Call makes the call in the prepared folder. The output is what the engine printed, even with an error.
func Call(ctx context.Context, host Host, c Subcommand) (out engine.Output, result *report.Result, err error) {
	out.Code = -1
	result, err = withSubcommand(ctx, host, c, func(ctx context.Context, d *driver) error {
		command := d.Any(c.Args...)
		command.Stdin = c.Stdin
		printed, err := d.tryCall(ctx, command)
		if err != nil {
			return err
		}
		out = printed
		out.Stderr = []byte(d.record.Secrets.Text(string(printed.Stderr)))
		if !c.Unmasked {
			out.Stdout = []byte(d.record.Secrets.Text(string(printed.Stdout)))
		}
		return printed.Err(d.place())
	})
	return out, result, err
}

// Query returns the JSON of each object that the folder's query files find.
func Query(ctx context.Context, host Host, c Subcommand) (found []json.RawMessage, result *report.Result, err error) {
	result, err = withSubcommand(ctx, host, c, func(ctx context.Context, d *driver) error {
		if err := requireSubcommand(d.Engine, engine.QueryCommand, "query"); err != nil {
			return err
		}
		out, err := d.tryCall(ctx, d.Any(c.Args...))
		if err != nil {
			return err
		}
		objects, problems := out.Query(d.place())
		for _, object := range objects {
			found = append(found, d.record.Secrets.Message(object))
		}
		if err := d.record.Check(problems); err != nil {
			return err
		}
		return out.Err(d.place())
	})
	return found, result, err
}

func withSubcommand(ctx context.Context, host Host, c Subcommand, work func(context.Context, *driver) error) (*report.Result, error) {
	if len(c.Args) == 0 {
		c.Args = []string{""}
	}
	host.Broker = nil // it serves only the types that a plan uses
	name := c.Args[0]
	wants := setupFor(host, c.Args, c.Vars, c.Backend)
	return inspect(ctx, host, name, wants.init.Validate(), func(ctx context.Context, s *session) error {
		if name == "" || name[0] == '-' {
			return report.InvalidArguments("No subcommand", "The first argument must name one. The folder is Host.Dir.")
		}
		if slices.Contains([]string{applyOperation, destroyOperation, string(engine.Test)}, name) {
			return report.InvalidArguments("This subcommand has a command of its own",
				"In a general call the engine dies with its host, and %s would then lose what it has created.", name)
		}
		ready := prepare
		if engine.NeedsOf(c.Args) == engine.NeedsNothing {
			ready = openWithoutInit
		}
		p, err := ready(ctx, s, wants)
		if err != nil {
			return err
		}
		return work(ctx, s.drive(p))
	})
}

// openWithoutInit is prepare for a subcommand that needs no init, and that judges the configuration by itself.
func openWithoutInit(ctx context.Context, s *session, wants setup) (prepared, error) {
	p, problems, err := open(ctx, s, wants, nil)
	if err != nil {
		return p, err
	}
	p.Backend = backend.Backend{Workspace: s.host.Workspace}
	s.record.Secrets.Add(engine.Credentials(p.project.BackendRecord().Config)...)
	if p.variables == nil || len(wants.init.Vars) == 0 {
		return p, nil
	}
	if err := s.record.Check(problems); err != nil {
		return p, err
	}
	p.VarFiles, err = s.writePrivate(p.variables.Files, "vars")
	return p, err
}
