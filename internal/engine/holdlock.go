package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
)

// HoldLock takes the state's lock and keeps it until its input ends. No command only locks. This one offers to
// replace a provider of the state by itself, and holds the lock while it waits for the answer, which is never yes.
func (c Commands) HoldLock(provider string) Command {
	return Command{Step: State, Args: c.line("state", "replace-provider", "-no-color", provider, provider)}
}

// Hold starts [Commands.HoldLock], and returns once the engine has the lock. If the host dies the engine's input
// ends, so it lets go by itself. Release is nil if the engine ended without the lock, and out then says why.
// The engine's complaints go to a file in the private folder, since a broken pipe would kill it before it unlocked.
func (e *Engine) Hold(ctx context.Context, c Call, private string) (release func() error, out Output, err error) {
	stderr, err := os.CreateTemp(private, "stderr-")
	if err != nil {
		return nil, out, err
	}
	cmd := e.command(context.WithoutCancel(ctx), c)
	cmd.Stderr = stderr
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, out, errors.Join(err, stderr.Close())
	}
	end := sync.OnceValue(func() Output {
		defer stderr.Close()
		// These fail only if the engine has gone, which its status tells.
		_, _ = io.WriteString(input, "no\n")
		_ = input.Close()
		_ = cmd.Wait()
		text, _ := io.ReadAll(io.NewSectionReader(stderr, 0, 1<<20))
		return Output{Stderr: text, Code: cmd.ProcessState.ExitCode()}
	})

	// The engine reads nothing until it has the lock. So it has the lock once it has taken more spaces than a pipe can hold.
	stop := context.AfterFunc(ctx, func() { _ = input.Close() })
	_, err = input.Write(bytes.Repeat([]byte(" "), 2<<20))
	if !stop() || err != nil {
		out = end()
		out.Code = max(out.Code, 1)
		return nil, out, ctx.Err()
	}
	return func() error {
		out := end()
		problems, _ := parseText(string(out.Stderr)) // A failure to unlock leaves the status at zero.
		return cmp.Or(out.Err(Place{}), problems.Err())
	}, out, nil
}
