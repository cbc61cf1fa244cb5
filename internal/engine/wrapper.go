package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Wrapper is what a shim or a script was seen to do before it started the engine. A provider
// inherits all of that, so whoever starts one in the engine's place must know it.
type Wrapper struct {
	// Set holds the variables that it adds or changes, and Unset names those that it takes away.
	Set   environ.Env
	Unset []string
	// Opaque says why more may be different: the engine was not seen, or is confined. It is nil otherwise.
	Opaque error
}

// Apply returns the environment that the engine gets when the wrapper is given env. The wrapper may be nil.
func (w *Wrapper) Apply(env environ.Env) environ.Env {
	if w == nil {
		return env
	}
	return append(env.Without(func(name string) bool { return slices.Contains(w.Unset, name) }), w.Set...)
}

// Settings returns the engine's own variables among those that the wrapper sets, and those of its backends.
func (w *Wrapper) Settings() environ.Env {
	if w == nil {
		return nil
	}
	return w.Set.Without(func(name string) bool {
		return !strings.HasPrefix(name, "TF_") && !strings.HasPrefix(name, "PG") && !strings.Contains(name, "_ENDPOINT") && name != "KUBE_NAMESPACE"
	})
}

// observe starts the wrapper with a command that only waits for its input, and looks at the engine meanwhile.
func (e *Engine) observe(ctx context.Context, place Call) *Wrapper {
	if !canObserve {
		return &Wrapper{Opaque: errors.New("what the engine's wrapper does can be seen only on Linux")}
	}
	place.Args = FormatInputArgs()
	cmd := e.command(ctx, place)
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return &Wrapper{Opaque: err}
	}
	defer func() {
		_ = input.Close()
		_ = cmd.Wait()
	}()
	defer context.AfterFunc(ctx, func() { _ = input.Close() })()
	// The engine is running once more has been taken than a pipe can hold.
	if _, err := input.Write(bytes.Repeat([]byte(" "), pipeSize(input)+1)); err != nil {
		return &Wrapper{Opaque: errUnseen}
	}
	pid := findEngineBelow(cmd.Process.Pid, CacheDir(place.Env))
	if pid == 0 {
		return &Wrapper{Opaque: errUnseen}
	}
	seen, err := surroundings(pid, place.Dir)
	w := &Wrapper{Opaque: err}
	if seen != nil {
		w.Set, w.Unset = difference(place.Environment(), seen)
	}
	return w
}

var errUnseen = errors.New("the engine was not found behind its wrapper")

// CheckProcess reports how the running engine's surroundings differ from those of a
// provider that this process starts in dir with env. A wrapper may treat each subcommand in its own way.
func CheckProcess(pid int, dir string, env environ.Env) error {
	seen, err := surroundings(pid, dir)
	if err != nil {
		return err
	}
	set, unset := difference(env, seen)
	for _, entry := range set {
		name, _, _ := strings.Cut(entry, "=")
		unset = append(unset, name)
	}
	if len(unset) > 0 {
		return fmt.Errorf("the engine's wrapper has changed %s for this command", unset[0])
	}
	return nil
}

// difference leaves out a shell's bookkeeping, and the variables by which tfrun runs the engine.
func difference(before, after environ.Env) (set environ.Env, unset []string) {
	was, is := before.Map(), after.Map()
	for _, name := range []string{"_", "SHLVL", "OLDPWD", markerName, EnvReattach} {
		delete(was, name)
		delete(is, name)
	}
	for name, value := range is {
		if old, had := was[name]; !had || old != value {
			set = append(set, name+"="+value)
		}
	}
	for name := range was {
		if _, has := is[name]; !has {
			unset = append(unset, name)
		}
	}
	slices.Sort(set)
	slices.Sort(unset)
	return set, unset
}
