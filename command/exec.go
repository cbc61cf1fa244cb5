package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Exec runs any subcommand of the engine, in the host's folder, workspace and
// environment, after init if that subcommand needs it. It keeps no journal, and
// its engine does not outlive the host, so it refuses apply, destroy and test.
type Exec struct {
	Host Host
	// Args is the engine's command line, such as {"state", "list"}. No shell reads it.
	Args []string
	// Stdin is the engine's whole input.
	Stdin []byte
	// Backend completes a partial backend block.
	Backend arguments.Backend
	// Vars are passed on, in private files, if the subcommand takes variables.
	Vars arguments.Vars
	// Unmasked leaves the run's secrets in Stdout, for output that is data.
	Unmasked bool
}

// ExecResult is what the engine printed, with the run's secrets masked.
type ExecResult struct {
	Stdout, Stderr string
	// ExitCode is -1 if the subcommand did not run to its end.
	ExitCode int
}

// Run returns a typed error for any exit status but zero, and the output all the same.
func (c Exec) Run(ctx context.Context) (ExecResult, error) {
	out, _, err := run.Call(ctx, c.Host.resolve(), run.Subcommand{Args: c.Args, Stdin: c.Stdin, Vars: c.Vars, Backend: c.Backend, Unmasked: c.Unmasked})
	return ExecResult{Stdout: string(out.Stdout), Stderr: string(out.Stderr), ExitCode: out.Code}, err
}

// Prepare runs init only if the folder needs it, for another program that is to work there.
type Prepare struct {
	Host Host
	// For is the engine's command line that is to follow, which may need only a part
	// of init. Nil means a plan, which needs all of it.
	For []string
	// Backend and Vars are as in [State].
	Backend arguments.Backend
	Vars    arguments.Vars
}

// Run prepares.
func (c Prepare) Run(ctx context.Context) (*Result, error) {
	_, result, err := run.Prepare(ctx, c.Host.resolve(), c.subcommand(), false)
	return public(result, err)
}

// HandOver is Run for a host that next replaces its own process with the engine, as syscall.Exec does. It returns
// variables to add to the engine's environment, by which the broker's helper serves it until this process ends.
func (c Prepare) HandOver(ctx context.Context) (env []string, err error) {
	env, _, err = run.Prepare(ctx, c.Host.resolve(), c.subcommand(), true)
	return env, err
}

func (c Prepare) subcommand() run.Subcommand {
	if c.For == nil {
		c.For = []string{"plan"}
	}
	return run.Subcommand{Args: c.For, Vars: c.Vars, Backend: c.Backend}
}
