package step

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Location is the way to a run's state.
type Location struct {
	Backend backend.Backend `json:"backend"`
	// Standalone holds the settings of a backend other than the one that the folder
	// is initialised with: a saved plan's, or the file of -state.
	Standalone json.RawMessage `json:"standalone,omitempty"`
	// Recorded is a digest of the state to which the folder's backend led when the
	// step began. It shows whether an init has since led the folder elsewhere.
	Recorded string `json:"recorded,omitempty"`
	// Stored says that the state is in the host's store. The backend's file is then a working copy.
	Stored bool `json:"stored,omitempty"`
}

// At returns the location as the root module in dir has it, which may be on another machine than the run was.
func (l Location) At(dir string) Location {
	if !l.Stored {
		return l
	}
	here := backend.Backend{Type: engine.LocalBackend, Workspace: l.Backend.Workspace}
	here.State = backend.Identify(here.Type, nil, backend.Folder{Dir: dir, Env: []string{}, Workspace: here.Workspace})
	here.StatePath = here.State.Place
	return Location{Backend: here, Stored: true}
}

// Renewed returns the location with the credentials that the folder has got for it since then.
func (l Location) Renewed(snapshot *project.Snapshot, given inputs.BackendConfig, since time.Time) Location {
	if l.Standalone != nil && jsontree.Decode(l.Standalone, &l.Backend.Settings) == nil {
		backend.Renew(backend.AsRead(snapshot, given, nil), &l.Backend, since)
		l.Standalone = jsontree.Marshal(l.Backend.Settings)
	}
	return l
}

// MayBe reports whether the location cannot be shown to be apart from the backend's state.
func (l Location) MayBe(other backend.Backend) bool {
	if l.Backend.StatePath != "" && other.StatePath != "" && l.Standalone != nil && !l.Stored {
		return files.Physical(l.Backend.StatePath) == files.Physical(other.StatePath) // as -state gives it
	}
	if l.Backend.StatePath != "" || !l.Backend.State.Known() || !other.State.Known() {
		return l.Backend.Workspace == other.Workspace // a local state moves with its folder
	}
	return l.Backend.State.MayBe(other.State)
}

// InFile returns the location of a local state in the file of -state or -state-out. The path may be empty.
func (l Location) InFile(dir, path string) Location {
	if path != "" {
		l.Backend.StatePath = files.Resolve(dir, path)
		l.Standalone = jsontree.Marshal(map[string]string{"path": l.Backend.StatePath})
	}
	return l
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
