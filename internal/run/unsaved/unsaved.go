// Package unsaved secures a state that the backend did not take, and tells what a state lacks.
package unsaved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Path is where a folder keeps the unsaved state of a workspace, or
// of a run. The engine writes every one to the default workspace's place.
func Path(dir, owner string) string {
	if owner == engine.DefaultWorkspace {
		return filepath.Join(dir, engine.ErroredStateName)
	}
	return filepath.Join(dir, owner+"."+engine.ErroredStateName)
}

// Read reads the file in which an engine left an unsaved state. Any
// engine in the folder writes to that name, so it must be shown to be of the apply
// that lost its state between those times, after completing those operations.
func Read(bounds files.Bounds, path string, began, lost time.Time, completed []views.Operation) ([]byte, error) {
	const coarsestClock = 2 * time.Second // some file systems round a file's time down that far
	text, err := bounds.ReadFile(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path) // after the reading, so that a write during it shows
	if err != nil {
		return nil, err
	}
	if info.ModTime().After(lost) || info.ModTime().Before(began.Add(-coarsestClock)) || !json.Valid(text) {
		return nil, errors.New("another run has written it")
	}
	// An encrypted state has only its time to show.
	if saved, err := Parse(text); err == nil && len(Unrecorded(completed, saved)) > 0 {
		return nil, errors.New("it lacks objects that the run created, so another run has written it")
	}
	return text, nil
}

// Keep gives the journal a copy of its own of the state that the
// backend did not take. One is left in the folder too, as the plain engine leaves one.
func Keep(j *journal.Journal, folder project.Folder, workspace string, began time.Time, applied *engine.Outcome) error {
	dir, bounds := folder.Dir, folder.Bounds
	if j.Has(journal.KeptState) {
		return nil
	}
	written := filepath.Join(dir, engine.ErroredStateName)
	if applied.StateDump != nil {
		if text, err := bounds.ReadFile(written); err == nil && !json.Valid(text) {
			_ = bounds.Remove(written) // the engine began it on a full disk
		}
		_ = bounds.Replace(Path(dir, j.ID), applied.StateDump, 0o600)
		return j.Write(journal.KeptState, applied.StateDump)
	}
	text, err := Read(bounds, written, began, applied.StateLost, applied.Completed)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoCopy, err)
	}
	_ = bounds.Chmod(written, 0o600)
	if err := j.Write(journal.KeptState, text); err != nil {
		return err
	}
	_ = os.Rename(written, Path(dir, workspace)) // out of the other workspaces' way
	return nil
}

// ErrNoCopy is Keep's error when the state is lost.
var ErrNoCopy = errors.New("the engine's " + engine.ErroredStateName + " cannot be used")

// InFolder lists the unsaved states in a root module's folder.
func InFolder(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.HasSuffix("."+entry.Name(), "."+engine.ErroredStateName) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// CopiesIn lists those of them that have this content.
func CopiesIn(folder project.Folder, state []byte) []string {
	return slices.DeleteFunc(InFolder(folder.Dir), func(path string) bool {
		text, err := folder.Bounds.ReadFile(path)
		return err != nil || !bytes.Equal(text, state)
	})
}

// Unrecorded lists the created objects that the state lacks, or has only an older object of.
func Unrecorded(completed []views.Operation, saved *state.State) (missing []diags.Unrecorded) {
	ids := map[string]string{}
	for _, instance := range saved.Instances() {
		if instance.Deposed == "" {
			ids[instance.Address.String()] = instanceID(instance)
		}
	}
	for _, done := range completed {
		id, present := ids[done.Address]
		sameObject := id == "" || done.ID == "" || id == done.ID
		if done.Action != plans.Create && done.Action != plans.Replace || present && sameObject {
			continue
		}
		object := diags.Unrecorded{Address: done.Address, ID: done.ID}
		if done.ID != "" {
			object.ImportBlock = engine.ImportBlock(done.Address, done.ID)
		}
		missing = append(missing, object)
	}
	return missing
}

// ImportBlocks writes the blocks that bring the objects under management again.
func ImportBlocks(missing []diags.Unrecorded) string {
	var text strings.Builder
	for _, object := range missing {
		if object.ImportBlock == "" {
			fmt.Fprintf(&text, "# %s reported no id\n", object.Address)
		}
		text.WriteString(object.ImportBlock + "\n")
	}
	return text.String()
}

func instanceID(instance *state.Instance) string {
	var attributes struct{ ID string }
	_ = instance.Attributes.Decode(&attributes) // without an id, the address alone decides
	return attributes.ID
}

// Parse reads a state file. It returns an empty one for no text, and with an error.
func Parse(text []byte) (*state.State, error) {
	parsed, err := state.Read(bytes.NewReader(text))
	if errors.Is(err, state.ErrEmpty) {
		return &state.State{}, nil
	} else if err != nil {
		return &state.State{}, err
	}
	return parsed, nil
}
