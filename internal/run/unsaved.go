package run

import (
	"bytes"
	"context"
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
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/views"
)

// unsavedStatePath is where a folder keeps the unsaved state of a workspace, or
// of a run. The engine writes every one to the default workspace's place.
func unsavedStatePath(dir, owner string) string {
	if owner == engine.DefaultWorkspace {
		return filepath.Join(dir, engine.ErroredStateName)
	}
	return filepath.Join(dir, owner+"."+engine.ErroredStateName)
}

// readErroredState reads the file in which an engine left an unsaved state. Any
// engine in the folder writes to that name, so it must be shown to be of the apply
// that lost its state between those times, after completing those operations.
func readErroredState(path string, began, lost time.Time, completed []views.Operation) ([]byte, error) {
	const coarsestClock = 2 * time.Second // some file systems round a file's time down that far
	text, err := os.ReadFile(path)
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
	if saved, err := ParseState(text); err == nil && len(unrecorded(completed, saved)) > 0 {
		return nil, errors.New("it lacks objects that the run created, so another run has written it")
	}
	return text, nil
}

// copyUnsavedState gives the journal a copy of its own of the state that the
// backend did not take. One is left in the folder too, as the plain engine leaves one.
func copyUnsavedState(d *driver, applied *engine.Outcome) error {
	if d.journal.Has(journal.KeptState) {
		return nil
	}
	written := filepath.Join(d.host.Dir, engine.ErroredStateName)
	if applied.StateDump != nil {
		if text, err := os.ReadFile(written); err == nil && !json.Valid(text) {
			_ = os.Remove(written) // the engine began it on a full disk
		}
		_ = files.Replace(unsavedStatePath(d.host.Dir, d.journal.ID), applied.StateDump, 0o600)
		return d.journal.Write(journal.KeptState, applied.StateDump)
	}
	text, err := readErroredState(written, d.checkpoint.Step.Started, applied.StateLost, applied.Completed)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoCopy, err)
	}
	_ = os.Chmod(written, 0o600)
	if err := d.journal.Write(journal.KeptState, text); err != nil {
		return err
	}
	_ = os.Rename(written, unsavedStatePath(d.host.Dir, d.Backend.Workspace)) // out of the other workspaces' way
	return nil
}

var errNoCopy = errors.New("the engine's " + engine.ErroredStateName + " cannot be used")

// keepUnsavedState secures the state that the backend did not take, and returns the error that says where it is.
func keepUnsavedState(ctx context.Context, d *driver, applied *engine.Outcome) diags.Diagnostic {
	cause := &diags.StateNotSavedError{Path: d.journal.Path(journal.KeptState)}
	push := fmt.Sprintf("run `tfrun recover -push %s`. Until then tfrun applies nothing here.", d.journal.ID)
	var detail strings.Builder
	detail.WriteString("The apply changed infrastructure, and the backend did not take the new state. ")
	switch err := copyUnsavedState(d, applied); {
	case err == nil:
		fmt.Fprintf(&detail, "The run's copy is %s. When the backend works again, %s", cause.Path, push)
	case errors.Is(err, errNoCopy):
		_ = os.Rename(applied.StreamPath, cause.Path) // which needs no room
		fmt.Fprintf(&detail, "It is lost: %s. The engine's whole output is kept in %s, and tfrun applies nothing here until that file is removed.\n\n", err, cause.Path)
		saved, _ := readState(ctx, d)
		describeUnrecorded(&detail, unrecorded(applied.Completed, saved))
	default:
		d.leaveUnfinished = true
		cause.Path = applied.StreamPath
		if applied.StateDump == nil {
			cause.Path = filepath.Join(d.host.Dir, engine.ErroredStateName)
		}
		fmt.Fprintf(&detail, "It is in %s, of which no copy could be made: %s. When the disk has room and the backend works, %s", cause.Path, err, push)
	}
	return diags.Diagnostic{Severity: diags.SeverityError, Summary: "The state was not saved", Detail: strings.TrimSpace(detail.String()), Cause: cause}
}

// unsavedInFolder lists the unsaved states in a root module's folder.
func unsavedInFolder(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.HasSuffix("."+entry.Name(), "."+engine.ErroredStateName) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// copiesInFolder lists those of them that have this content.
func copiesInFolder(dir string, state []byte) []string {
	return slices.DeleteFunc(unsavedInFolder(dir), func(path string) bool {
		text, err := os.ReadFile(path)
		return err != nil || !bytes.Equal(text, state)
	})
}
