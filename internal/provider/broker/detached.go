package broker

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	hook "github.com/tfrun-sdk/tfrun/launch"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	source "github.com/tfrun-sdk/tfrun/internal/provider"
)

// Detached is the host's side of a session that a helper holds. See [RunHelper].
type Detached struct {
	helper    *exec.Cmd
	input     io.WriteCloser
	output    *json.Decoder
	endpoints []engine.Endpoint
}

// OpenDetached is [Broker.Open] for an engine that must outlive the host, or is to replace it.
// It starts program as the helper.
func OpenDetached(ctx context.Context, program string, req Request, options Options) (source.Session, error) {
	locks, err := locksToServe(req)
	if err == nil && len(locks) == 0 {
		return nil, nil
	}
	switch {
	case err != nil:
	case req.HandOver && req.Wrapper != nil:
		err = errors.New("the command could not be made again if the engine's wrapper stood in the way")
	case !req.HandOver && req.ProcessDir == "":
		err = errors.New("a helper could not tell when the engine ends")
	}
	if err != nil {
		return nil, &UnsureError{Reason: err}
	}

	options.MaxReady = 0
	o := order{
		Step: req.Step, Use: req.Use, Dir: req.Project.Dir, DataDir: req.Project.DataDir(), ProcessDir: req.ProcessDir, OpenTofu: req.Project.OpenTofu,
		Locks: map[string]config.Locked{}, Log: req.Log, NoChanges: req.NoChanges, Wrapped: req.Wrapper != nil, Terminal: req.Terminal, Options: options,
	}
	if req.HandOver {
		o.Becomes = os.Getpid()
	}
	if req.Runs("test") {
		o.Step = engine.Test
	}
	for _, lock := range locks {
		lock.Rest = nil
		o.Locks[lock.Address] = lock
	}
	d, err := startHelper(program, req)
	if err != nil {
		return nil, &UnsureError{Reason: fmt.Errorf("the helper did not start: %w", err)}
	}
	o.Exact, err = exactOrderFor(ctx, req, options, locks) // while the helper loads
	if err != nil {
		d.wait()
		return nil, whyNotServed(ctx, err)
	}
	disarm := context.AfterFunc(ctx, func() { _ = d.helper.Process.Kill() })
	var answer offer
	err = d.exchange(o, &answer)
	if disarm() && err == nil && answer.Endpoints != nil {
		d.endpoints = answer.Endpoints
		return d, nil
	}
	_ = d.helper.Process.Kill()
	d.wait()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, &UnsureError{Reason: fmt.Errorf("the helper did not answer: %w", err)}
	case answer.Mismatch != nil:
		return nil, answer.Mismatch
	}
	return nil, &UnsureError{Reason: errors.New(answer.Unsure)}
}

// exactOrderFor has the commands that start the providers, since only the host has its hook.
func exactOrderFor(ctx context.Context, req Request, options Options, locks []config.Locked) ([]byte, error) {
	cache, err := openCache(options)
	if err != nil {
		return nil, err
	}
	exact := exactOrder{Env: req.Env, Commands: map[string]command{}}
	exact.Usage, err = findUsage(ctx, req, locks)
	if err != nil {
		return nil, err
	}
	for _, lock := range locks {
		exact.Commands[lock.Address], err = commandFor(ctx, req, options, cache, lock)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", lock.Address, err)
		}
	}
	var encoded bytes.Buffer
	err = gob.NewEncoder(&encoded).Encode(exact)
	return encoded.Bytes(), err
}

func startHelper(program string, req Request) (*Detached, error) {
	process, err := req.Site.Start(hook.Process{Role: hook.Helper, Path: program, Args: []string{HelperArgument}, Env: os.Environ()})
	if err != nil {
		return nil, err
	}
	helper := exec.Command(process.Path, process.Args...)
	helper.Dir = process.Dir
	helper.Env = process.Env
	if err := detach(helper); err != nil {
		return nil, err
	}
	if req.Terminal {
		helper.SysProcAttr = nil
	}
	if req.HandOver {
		helper.Stderr = os.Stderr
	}
	input, err := helper.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := helper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &Detached{helper: helper, input: input, output: json.NewDecoder(output)}, helper.Start()
}

func (d *Detached) exchange(message, answer any) error {
	if err := json.NewEncoder(d.input).Encode(message); err != nil {
		return err
	}
	return d.output.Decode(answer)
}

func (d *Detached) wait() {
	_ = d.input.Close()
	_ = d.helper.Wait()
}

// Endpoints lists the providers that the helper serves.
func (d *Detached) Endpoints() (all []engine.Endpoint) {
	for _, endpoint := range d.endpoints {
		endpoint.PID = d.helper.Process.Pid
		all = append(all, endpoint)
	}
	return all
}

// Close is [Session.Close]. It returns when the helper and its providers are gone.
func (d *Detached) Close(_ context.Context, succeeded bool, problems diags.Diagnostics) (doubt string) {
	err := d.exchange(ending{succeeded, problems}, &doubt)
	d.wait()
	if err == nil {
		return doubt
	}
	for _, endpoint := range d.endpoints {
		_ = os.Remove(endpoint.Socket)
		_ = os.Remove(filepath.Dir(endpoint.Socket))
	}
	if succeeded {
		return ""
	}
	return fmt.Sprintf("The helper that ran the providers ended early (%s), and they ended with it. "+
		"An operation that was under way may have taken effect without being recorded, so check the objects that failed.", d.helper.ProcessState)
}
