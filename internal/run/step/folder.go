// Package step starts the engine and follows it. A step may change things and outlive
// the host, so it is journaled. A call is short, and does neither.
package step

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Folder is a root module that is ready for the engine. To work in another workspace or
// environment, change a copy.
type Folder struct {
	// Commands has the engine and the private variable files.
	engine.Commands
	Location
	Project *project.Snapshot
	// Cwd is what path.cwd gives, and Env the run's environment.
	Cwd string
	Env environ.Env
	// Private is the run's own folder, for files that hold secrets.
	Private string
	// LateInit is nil unless init was passed over, and may still run.
	LateInit *LateInit
}

// LateInit is an init that runs if the engine asks for it, once for all the copies of a [Folder].
type LateInit struct {
	// Run returns the folder as init has left it.
	Run   func(context.Context) (*project.Snapshot, error)
	after *project.Snapshot
}

// Current returns the folder as a late init has left it, if one has run.
func (f Folder) Current() Folder {
	if f.LateInit != nil && f.LateInit.after != nil {
		f.Project = f.LateInit.after
		f.LateInit = nil
	}
	return f
}

// WithoutInit returns a folder in which no step or call starts an init.
func (f Folder) WithoutInit() Folder {
	f = f.Current()
	f.LateInit = nil
	return f
}

// Place is where the engine's errors arise.
func (f Folder) Place() engine.Place {
	return engine.Place{Dir: f.Project.Dir, Backend: f.Backend.Type, VariableOfRule: f.Project.Root.VariableOfRule}
}

// Call describes a start of the engine in the run's workspace, so that runs in several
// workspaces can share a folder. The variable is set only where the engine would
// choose another, since provisioners and the backends of terraform_remote_state
// read it too. A remote service may map names itself, so it gets one only on request.
func (f Folder) Call(command engine.Command) engine.Call {
	env, wanted := f.Env, f.Backend.Workspace
	leftToService := f.Backend.Remote() && f.Project.Workspace == ""
	if wanted != "" && !leftToService && wanted != f.Project.WorkspaceNow() {
		env = env.With(engine.EnvWorkspace, wanted)
	}
	call := engine.Call{Dir: f.Project.Dir, Cwd: f.Cwd, Env: slices.Concat(env, command.Env), Args: command.Args, Packed: command.Packed}
	if command.Stdin != nil {
		call.Stdin = bytes.NewReader(command.Stdin)
	}
	return call
}

// Scratch is for work in an empty folder, apart from the user's configuration.
func (f Folder) Scratch(dir string) engine.Scratch {
	return engine.Scratch{Engine: f.Engine, Dir: dir, Cwd: cmp.Or(f.Cwd, f.Project.Dir), Env: f.Env}
}

// StandIn is [Folder.Scratch] for a private copy of the folder that has these configuration files in place of its own.
func (f Folder) StandIn(ctx context.Context, texts map[string][]byte) (scratch engine.Scratch, remove func(), err error) {
	prefix, err := os.MkdirTemp(f.Private, "stand-in-")
	if err != nil {
		return scratch, nil, err
	}
	remove = func() { _ = os.RemoveAll(prefix) } // at the latest it goes with the private folder
	dir, err := sandbox.WithConfiguration(ctx, prefix, f.Project.Folder, texts)
	if err != nil {
		remove()
		return scratch, nil, err
	}
	scratch = f.Scratch(dir)
	scratch.Env = f.Call(engine.Command{}).Env.With(engine.EnvWorkspace, cmp.Or(f.Backend.Workspace, f.Project.WorkspaceNow()))
	return scratch, remove, nil
}
