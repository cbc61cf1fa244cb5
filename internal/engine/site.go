package engine

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/launch"
)

// Site is what a host has said about the processes of one run. The zero value starts them plainly.
type Site struct {
	// Fetching is added to the environment of the commands that fetch modules and providers.
	Fetching environ.Env

	// Launch is the host's hook. Without one, the fields below are not used.
	Launch launch.Hook
	// Folders are the configuration's own, and Home is its home. Mirrors may only be read.
	Folders []string
	Home    string
	Mirrors []string
	// Private is the run's own folder. A process gets only the parts that its command line names, since tfrun trusts the rest.
	Private string
}

// Environment is what the engine gets for the call, and its providers inherit.
func (e *Engine) Environment(c Call) environ.Env {
	env := c.Environment()
	if len(c.Args) > 0 && slices.Contains([]string{"init", "get", "providers"}, c.Args[0]) {
		for name, value := range e.Site.Fetching.Map() {
			env = env.With(name, value)
		}
	}
	return env
}

// Start gives the process that the host wants in place of one of the run's.
func (s Site) Start(p launch.Process) (launch.Process, error) {
	if s.Launch == nil {
		return p, nil
	}
	if p.Role != launch.Helper {
		p.Env = environ.Env(p.Env).Without(func(name string) bool { return strings.HasPrefix(name, "TFRUN_") && name != markerName }).With("HOME", s.Home)
		p.Writes = slices.Concat(s.Folders, []string{s.Home}, p.Writes)
	}
	started, err := s.Launch(p)
	if err != nil {
		return p, diags.Failure(errors.Join(err, errNotLaunched, &diags.InvalidArgumentsError{}), "The run cannot be started as its host asks",
			"The "+string(p.Role)+" was not started. The cause: "+err.Error()+".")
	}
	if started.OwnPIDs {
		started.Env = servedByFirstProcess(started.Env)
	}
	return started, nil
}

var errNotLaunched = errors.New("the host's hook refused a process")

// process describes the engine's process for the call.
func (e *Engine) process(c Call) launch.Process {
	p := launch.Process{Role: launch.Engine, Path: e.Path, Args: c.Args, Dir: cmp.Or(c.Cwd, c.Dir), Env: e.Environment(c)}
	if p.Dir != c.Dir {
		p.Args = append(InFolder(c.Dir), p.Args...)
	}
	site := e.Site
	if site.Launch == nil {
		return p
	}
	p.Path = files.Physical(e.Path)
	p.Reads = slices.Concat([]string{p.Path}, site.Mirrors, c.Sockets)
	p.Writes = slices.Clone(c.Writes)
	env := environ.Env(p.Env)
	for _, path := range []string{c.Dir, env.Get(EnvLogPath)} {
		if name, isPrivate := site.inPrivate(path); isPrivate {
			top, _, _ := strings.Cut(name, string(filepath.Separator))
			p.Writes = append(p.Writes, filepath.Join(site.Private, top))
		}
	}
	if _, isPrivate := site.inPrivate(env.Get(EnvDataDir)); isPrivate {
		p.Writes = append(p.Writes, env.Get(EnvDataDir))
	}
	for _, arg := range append(slices.Clone(c.Args), env.Get(EnvCLIConfig)) {
		flag, path := "", arg
		if strings.HasPrefix(arg, "-") {
			flag, path, _ = strings.Cut(arg, "=")
		}
		if flag == "-backend-config" && strings.HasPrefix(path, "..") { // see [Commands.Init]
			path = filepath.Join(c.Dir, path)
		}
		if _, isPrivate := site.inPrivate(path); isPrivate && flag == "-out" {
			p.Writes = append(p.Writes, path)
		} else if isPrivate {
			p.Reads = append(p.Reads, path)
		}
	}
	return p
}

// inPrivate gives the name of a path within the private folder.
func (s Site) inPrivate(path string) (name string, found bool) {
	name, err := filepath.Rel(s.Private, path)
	return name, err == nil && filepath.IsAbs(path) && filepath.IsLocal(name) && name != "."
}

// TokenVariable names the variable that holds the token for a registry's host.
func TokenVariable(host string) string {
	return "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(host)
}
