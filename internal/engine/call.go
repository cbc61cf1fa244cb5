package engine

import (
	"bytes"
	"context"
	"os/exec"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/environ"
)

// forceWait is how long the engine gets to end by itself after a last interrupt.
const forceWait = 5 * time.Second

// Call is one start of the engine.
type Call struct {
	// Dir is the root module.
	Dir string
	// Cwd is where the engine starts, and so what path.cwd is. Empty means Dir.
	Cwd  string
	Env  environ.Env
	Args []string
}

// IsCLIArgs reports whether an environment variable would add to the engine's
// command line behind tfrun's back.
func IsCLIArgs(name string) bool { return strings.HasPrefix(strings.ToUpper(name), "TF_CLI_ARGS") }

// command prepares a process in a session of its own, so that no signal from a
// terminal reaches it but through tfrun.
func (e *Engine) command(ctx context.Context, c Call) *exec.Cmd {
	cwd, args := c.Dir, c.Args
	if c.Cwd != "" && c.Cwd != c.Dir {
		cwd, args = c.Cwd, append([]string{"-chdir=" + c.Dir}, args...)
	}
	cmd := exec.CommandContext(ctx, e.Path, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = cwd, c.Env.Without(IsCLIArgs).With("PWD", cwd), ownSession()
	return cmd
}

// Output is what a short call printed.
type Output struct {
	Stdout, Stderr []byte
	Code           int
}

// Run makes a short call that changes no infrastructure, and so need not outlive
// the host. A status other than zero is not an error.
func (e *Engine) Run(ctx context.Context, c Call) (Output, error) {
	var stdout, stderr bytes.Buffer
	cmd := e.command(ctx, c)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, forceWait
	cmd.Cancel = func() error { return interrupt(cmd.Process.Pid) }
	err := cmd.Run()
	if cmd.ProcessState == nil {
		return Output{}, err
	}
	if !cmd.ProcessState.Exited() {
		killGroup(cmd.Process.Pid)
	}
	if !cmd.ProcessState.Success() && ctx.Err() != nil {
		return Output{}, ctx.Err()
	}
	return Output{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), Code: cmd.ProcessState.ExitCode()}, nil
}
