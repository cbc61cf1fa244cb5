package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// State reaches the state that a run uses.
type State struct {
	Steps  Runner
	Folder Folder
}

// Pull returns the state's text, which is empty before the first apply.
func (s State) Pull(ctx context.Context) ([]byte, error) {
	s.Folder = s.Folder.WithoutInit()
	if path := s.Folder.Backend.StatePath; path != "" {
		text, err := s.Folder.Project.Bounds.IfEntered(path).ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if !s.Folder.Engine.IsEncryptedState(text) {
			return text, err
		}
		s.Folder.Standalone = nil // only the engine, with the folder's configuration, can decrypt it
	}
	reached, err := s.Reach(ctx)
	if err != nil {
		return nil, err
	}
	out, err := Succeed(ctx, s.Steps, reached, reached.PullState())
	return out.Document(), err
}

// Read returns an empty state before the first apply, and with an error. A
// cancel does not stop it, since it serves to tell what a run has done.
func (s State) Read(ctx context.Context) (*state.State, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	text, pullErr := s.Pull(ctx)
	parsed, parseErr := unsaved.Parse(text)
	return parsed, cmp.Or(pullErr, parseErr)
}

// Outputs reads the outputs, sensitive ones too.
func (s State) Outputs(ctx context.Context) (plans.Outputs, error) {
	text, err := s.Pull(ctx)
	var stored struct{ Outputs plans.Outputs }
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &stored)
	}
	return stored.Outputs, err
}

// Workspaces lists the backend's workspaces, and creates none.
func (s State) Workspaces(ctx context.Context) ([]string, error) {
	lister := s.Folder.WithoutInit()
	if !lister.Backend.Remote() {
		lister.Backend.Workspace = engine.DefaultWorkspace // asking from inside a workspace may create it
	}
	out, err := Succeed(ctx, s.Steps, lister, lister.ListWorkspaces())
	return out.Workspaces(), err
}

// Reach returns a folder whose backend is the run's. That need not be the run's own folder: a
// saved plan brings its own backend, which is then set up in the private folder.
func (s State) Reach(ctx context.Context) (Folder, error) {
	f := s.Folder.Current()
	if f.Standalone == nil && f.Recorded != "" && !leadsTo(f.Project, f.Backend.Workspace, f.Recorded) {
		return f, diags.Failure(&diags.BackendChangedError{}, "The folder now has another backend",
			"It has been initialised with other settings since the run, which may lead to another state. Run `tfrun init -reconfigure` with the run's settings first.")
	}
	if f.Standalone == nil {
		return f, nil
	}
	dir, err := os.MkdirTemp(f.Private, "backend-")
	if err != nil {
		return f, err
	}
	scratch := f.Scratch(dir)
	scratch.Env = f.Call(engine.Command{}).Env.With(engine.EnvDataDir, engine.DefaultDataDir)
	if !f.Backend.Remote() {
		scratch.Env = scratch.Env.With(engine.EnvWorkspace, f.Backend.Workspace) // the scratch folder has selected none
	}
	if f.Backend.Type == engine.LocalBackend {
		scratch.Env = scratch.Env.With(engine.EnvWorkspace, engine.DefaultWorkspace) // the path is the workspace's own file
	}
	if err := scratch.SetUpBackend(ctx, f.Backend.Type, f.Standalone); err != nil {
		return f, err
	}
	f.Backend.Workspace = "" // the environment has it
	place := project.Folder{Dir: dir, Env: scratch.Env, OwnCLI: f.Project.OwnCLI}
	if f.Project.Bounds != nil {
		place.Bounds = append(files.Bounds{files.Physical(dir)}, f.Project.Bounds...)
	}
	return Folder{
		Commands: engine.Commands{Engine: f.Engine}, // the scratch folder declares no variables
		Location: Location{Backend: f.Backend},
		Project:  project.Open(place).Snapshot(f.Engine.IsOpenTofu()),
		Cwd:      scratch.Cwd, Env: scratch.Env, Private: f.Private,
	}, nil
}
