package run

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/state"
)

// pullState returns the state that the run uses. It is empty before the first apply.
func pullState(ctx context.Context, d *driver) ([]byte, error) {
	d = d.withoutInit()
	if path := d.Backend.StatePath; path != "" {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if !d.Engine.IsEncryptedState(text) {
			return text, err
		}
		d.Standalone = nil // only the engine, with the folder's configuration, can decrypt it
	}
	out, err := onState(ctx, d, engine.Commands.PullState)
	return out.Document(), err
}

// onState runs a command against the run's own backend. That need not be the
// folder's: a saved plan brings its own, which is then set up in a scratch folder.
func onState(ctx context.Context, d *driver, command func(engine.Commands) engine.Command) (engine.Output, error) {
	if d.Standalone == nil && d.Recorded != "" && !leadsTo(d.project, d.Backend.Workspace, d.Recorded) {
		return engine.Output{}, diags.Failure(&diags.BackendChangedError{}, "The folder now has another backend",
			"It has been initialised with other settings since the run, which may lead to another state. Run `tfrun init -reconfigure` with the run's settings first.")
	}
	if d.Standalone == nil {
		return d.call(ctx, command(d.Commands))
	}
	dir, err := os.MkdirTemp(d.private, "backend-")
	if err != nil {
		return engine.Output{}, err
	}
	defer os.RemoveAll(dir)
	scratch := d.scratch(dir)
	scratch.Env = d.environment(d.env)
	if !d.Backend.Remote() {
		scratch.Env = scratch.Env.With(engine.EnvWorkspace, d.Backend.Workspace) // the scratch folder has selected none
	}
	if d.Backend.Type == engine.LocalBackend {
		scratch.Env = scratch.Env.With(engine.EnvWorkspace, engine.DefaultWorkspace) // the path is the workspace's own file
	}
	if err := scratch.SetUpBackend(ctx, d.Backend.Type, d.Standalone); err != nil {
		return engine.Output{}, err
	}
	// The scratch folder declares no variables.
	out, err := scratch.Run(ctx, command(engine.Commands{Engine: d.Engine}).Args)
	if err != nil {
		return out, err
	}
	return out, out.Err(d.place())
}

// stateDigest stands for the state to which the folder's backend leads.
func stateDigest(snapshot *project.Snapshot, workspace string) string {
	record := snapshot.BackendRecord()
	var settings map[string]any
	_ = jsontree.Decode(record.Config, &settings) // without them the state is not known
	id := backend.Identify(record.Type, settings, backend.Folder{Dir: snapshot.Dir, Env: snapshot.Env, Workspace: workspace})
	if record.Type == engine.LocalBackend || !id.Known() {
		return settingsDigest(snapshot) // a local state moves with its folder
	}
	return id.Digest()
}

// leadsTo reports whether the folder's backend has the digest, which a journal of 57c2ae9 made from the settings.
func leadsTo(snapshot *project.Snapshot, workspace, digest string) bool {
	return digest == stateDigest(snapshot, workspace) || digest == settingsDigest(snapshot)
}

// settingsDigest stands for the settings that init recorded. New credentials leave it the same.
func settingsDigest(snapshot *project.Snapshot) string {
	record := snapshot.BackendRecord()
	return fmt.Sprintf("%x", sha256.Sum256(jsontree.Marshal([]any{record.Type, engine.WithoutCredentials(record.Config)})))
}

// readState returns an empty state before the first apply, and with an error. A
// cancel does not stop it, since it serves to tell what a run has done.
func readState(ctx context.Context, d *driver) (*state.State, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	text, pullErr := pullState(ctx, d)
	parsed, parseErr := ParseState(text)
	return parsed, cmp.Or(pullErr, parseErr)
}

// ParseState reads a pulled state. It returns an empty one for no text, and with an error.
func ParseState(text []byte) (*state.State, error) {
	parsed, err := state.Read(bytes.NewReader(text))
	if errors.Is(err, state.ErrEmpty) {
		return &state.State{}, nil
	} else if err != nil {
		return &state.State{}, err
	}
	return parsed, nil
}
