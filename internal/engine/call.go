package engine

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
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
	// Stdin is nil unless the engine is to ask questions, or is given input.
	Stdin io.Reader
	// Packed is as in [Command].
	Packed bool
	// Sockets are those of the providers that are served to it. Writes lists private folders that its command line does not name.
	Sockets, Writes []string
}

// Environment is what the engine gets, and its providers inherit. An apply keeps
// the flags meant for other subcommands, which a provisioner may run.
func (c Call) Environment() environ.Env {
	dropped := IsCLIArgs
	if len(c.Args) > 0 && Step(c.Args[0]) == Apply {
		dropped = func(name string) bool {
			return strings.EqualFold(name, EnvCLIArgs) || strings.EqualFold(name, EnvCLIArgs+"_apply")
		}
	}
	return c.Env.Without(dropped).With("PWD", cmp.Or(c.Cwd, c.Dir))
}

// CollectSeldom trades memory for a fifth of the time that the engine takes to start, unless the user has chosen.
// Whatever the engine starts inherits that, so it is for a call that starts no provider or provisioner.
func (c *Call) CollectSeldom() {
	c.Env = c.Env.With("GOGC", cmp.Or(c.Env.Get("GOGC"), "400"))
}

// command prepares a process in a session of its own, so that no signal from a
// terminal reaches it but through tfrun, unless it is to share the terminal.
func (e *Engine) command(ctx context.Context, c Call) *exec.Cmd {
	process, err := e.Site.Start(e.process(c))
	cmd := exec.CommandContext(ctx, process.Path, process.Args...)
	cmd.Err = cmp.Or(err, cmd.Err)
	cmd.Dir = process.Dir
	cmd.Env = process.Env
	cmd.Stdin = c.Stdin
	if !e.Terminal {
		cmd.SysProcAttr = OwnSession()
	}
	return cmd
}

// launcherOf returns the program that the host's hook has put in front of the engine, or "".
func (e *Engine) launcherOf(cmd *exec.Cmd) string {
	if e.Site.Launch == nil || files.Physical(cmd.Path) == files.Physical(e.Path) {
		return ""
	}
	return files.Physical(cmd.Path)
}

// Run makes a short call that changes no infrastructure, and so need not outlive
// the host. A status other than zero is not an error.
func (e *Engine) Run(ctx context.Context, c Call) (Output, error) {
	var stdout, stderr bytes.Buffer
	cmd := e.command(ctx, c)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var packed Packed
	if c.Packed {
		cmd.Stdout = &packed
	}
	cmd.WaitDelay = forceWait
	cmd.Cancel = func() error { return interrupt(behind(e.launcherOf(cmd), cmd.Process.Pid)) }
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
	return Output{Stdout: stdout.Bytes(), Packed: packed.close(), Stderr: stderr.Bytes(), Code: cmd.ProcessState.ExitCode()}, nil
}
