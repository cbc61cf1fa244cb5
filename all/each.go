package all

import (
	"context"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// EachArgs are the arguments of the commands that run in each root by itself. They are as in [Options].
// Those commands keep no order, and one root's failure does not stop the others.
type EachArgs struct {
	roots.Filter
	Jobs int
	Vars arguments.Vars
}

// Flags declares the flags. The operands are Dirs.
func (a *EachArgs) Flags() []arguments.Flag {
	return slices.Concat(a.Filter.Flags(), []arguments.Flag{jobsFlag(&a.Jobs)}, a.Vars.Flags())
}

// Init runs [command.Init] in each selected root.
type Init struct {
	Host command.Host
	Args EachArgs
	// Init is for every root. Each adds its own variables and backend settings.
	Init   arguments.Init
	Secret SecretSource
}

// Run initialises.
func (c Init) Run(ctx context.Context) (*Result, error) {
	return c.Args.run(ctx, "init", c.Host, c.Secret, func(_ *session, u *unit, host command.Host) *command.Result {
		args := c.Init
		args.Vars = u.vars
		if !args.NoBackend {
			args.Backend.Config = slices.Concat(u.BackendConfig, args.Backend.Config)
		}
		host.InitDefaults = c.Host.InitDefaults
		result, _ := command.Init{Host: host, Args: args}.Run(ctx) // the result has the error
		return result
	})
}

// Validate runs [command.Validate] in each selected root.
type Validate struct {
	Host   command.Host
	Args   EachArgs
	Secret SecretSource
}

// Run validates.
func (c Validate) Run(ctx context.Context) (*Result, error) {
	return c.Args.run(ctx, "validate", c.Host, c.Secret, func(_ *session, u *unit, host command.Host) *command.Result {
		host.Vars = slices.Concat(host.Vars, u.vars)
		result, _ := command.Validate{Host: host}.Run(ctx)
		return result
	})
}

// Output runs [command.Output] in each selected root.
type Output struct {
	Host   command.Host
	Args   EachArgs
	Secret SecretSource
}

// Run fills the Outputs of each root's result.
func (c Output) Run(ctx context.Context) (*Result, error) {
	return c.Args.run(ctx, "output", c.Host, c.Secret, func(_ *session, u *unit, host command.Host) *command.Result {
		host.Vars = slices.Concat(host.Vars, u.vars)
		result, _ := command.Output{Host: host}.Run(ctx)
		for _, name := range u.SecretOutputs {
			if output, found := result.Outputs[name]; found {
				output.Value = output.Value.Conceal(func(string) bool { return true })
				result.Outputs[name] = output
			}
		}
		u.events.Send(views.Outputs{Meta: u.meta(), Values: result.Outputs})
		return result
	})
}

// Test runs [command.Test] in each selected root, with the inputs that other roots' states have for it.
type Test struct {
	Host command.Host
	Args EachArgs
	// Directory is as in [arguments.Test].
	Directory string
	Secret    SecretSource
}

// Run tests.
func (c Test) Run(ctx context.Context) (*Result, error) {
	return c.Args.run(ctx, "test", c.Host, c.Secret, func(s *session, u *unit, host command.Host) *command.Result {
		vars := u.vars
		if l, err := borrow(ctx, s.lenders(), u.setup, false); err == nil { // or else the test files must set them
			vars = l.vars
			host.Secrets = l.host.Secrets
		}
		result, _ := command.Test{Host: host, Args: arguments.Test{Vars: vars, Directory: c.Directory}}.Run(ctx)
		return result
	})
}

// Exec runs [command.Exec] in each selected root.
type Exec struct {
	Host command.Host
	Args EachArgs
	// Command is the engine's command line, such as {"state", "list"}.
	Command []string
	Secret  SecretSource
}

// Run fills the Stdout and Stderr of each root.
func (c Exec) Run(ctx context.Context) (*Result, error) {
	if len(c.Command) == 0 {
		return newSession(ctx, "exec", c.Host, Options{}, c.Secret).finish(ctx, report.InvalidArguments("No command to run", "Give the engine's command after --, as in `all exec -- state list`."))
	}
	return c.Args.run(ctx, "exec", c.Host, c.Secret, func(s *session, u *unit, host command.Host) *command.Result {
		l, err := &loan{vars: u.vars, host: host}, error(nil)
		if engine.VariablesOf(c.Command) == engine.Supported {
			l, err = borrow(ctx, s.lenders(), u.setup, false)
		}
		var out command.ExecResult
		if err == nil {
			host.Secrets = l.host.Secrets
			host.View = nil
			out, err = command.Exec{Host: host, Args: c.Command, Vars: l.vars}.Run(ctx)
		}
		u.outcome.Stdout = out.Stdout
		u.outcome.Stderr = out.Stderr
		if text := strings.TrimRight(out.Stdout, "\n"); text != "" {
			meta := u.meta()
			meta.Message = text
			u.events.Send(views.Log{Meta: meta})
		}
		result := resultOf("exec", err, nil)
		u.tell(result.Diagnostics)
		return &command.Result{Result: result}
	})
}

// run gives the work a host that has the root's backend settings, and a view.
func (a EachArgs) run(ctx context.Context, operation string, host command.Host, secret SecretSource, work func(*session, *unit, command.Host) *command.Result) (*Result, error) {
	options := Options{Jobs: a.Jobs, Vars: a.Vars}
	s := newSession(ctx, operation, host, options, secret)
	err := options.Validate().Err()
	if err == nil {
		err = s.choose(ctx, a.Filter)
	}
	if err == nil {
		err = checkVariables(s.options.Vars, s.units, s.selection.Others)
	}
	if err != nil {
		return s.finish(ctx, err)
	}
	s.walkOnce(ctx, roots.Unordered, func(u *unit) bool {
		host := u.begin(s, u.host, operation, false)
		host.InitDefaults.BackendConfig = slices.Concat(host.InitDefaults.BackendConfig, u.BackendConfig)
		result := work(s, u, host)
		u.applied = true
		u.end(result, false, "")
		return true
	})
	return s.finish(ctx, nil)
}
