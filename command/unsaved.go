package command

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/journal"
)

// keptState is where the folder keeps a workspace's unsaved state. The engine
// writes every workspace's to the default one's place.
func (r *run) keptState(workspace string) string {
	if workspace == backend.DefaultWorkspace {
		return filepath.Join(r.folder.Dir, journal.KeptState)
	}
	return filepath.Join(r.folder.Dir, workspace+"."+journal.KeptState)
}

// keepUnsavedState secures the only copy of a state that the backend did not
// take, and replaces the engine's advice with tfrun's.
func (r *run) keepUnsavedState(out *outcome) {
	if !engine.LostState(out.problems) {
		return
	}
	path, written := r.keptState(r.Backend.Workspace), r.keptState(backend.DefaultWorkspace)
	var err error
	if info, statErr := os.Lstat(written); out.dump == nil && statErr == nil && info.Mode().IsRegular() {
		_ = os.Chmod(written, 0o600)
		if os.Rename(written, path) != nil {
			path = written
		}
	} else if _, statErr := os.Stat(path); out.dump != nil {
		path, err = r.journal.Path(journal.KeptState), r.journal.Write(journal.KeptState, out.dump)
	} else {
		err = statErr
	}
	advice := fmt.Sprintf("Its only copy is %s. When the backend works again, run `tfrun recover -push %s`. Until then tfrun applies nothing here.", path, r.journal.ID)
	if err != nil {
		// A rename needs no free space.
		path = r.journal.Path(journal.KeptState)
		_ = os.Rename(out.streamPath, path)
		advice = fmt.Sprintf("No copy could be found or written (%s). The engine's whole output is kept in %s: look there for an emergency state dump, and for what was created.", err, path)
	}
	out.problems = engine.WithoutStateAdvice(out.problems)
	out.problems.Fail(&diags.StateNotSavedError{Path: path}, "The state was not saved", "The apply changed infrastructure, and the backend did not take the new state. "+advice)
}

// checkEarlierRuns finishes the journals that dead hosts have left, and tells of
// any unsaved state. An apply does not start while its workspace has one, or
// while the engine could overwrite another's.
func (r *run) checkEarlierRuns(ctx context.Context, applying bool) bool {
	copies := map[string]bool{} // path: whether it is in this run's way
	journals, _ := journal.Unsettled(r.host.runsDir())
	for _, j := range journals {
		if j.ID == r.journal.ID {
			continue
		}
		if result := settle(ctx, r.host, j); result != nil && result.Errors.EngineKilled != nil {
			r.warn("An earlier run was killed", fmt.Sprintf("It left %d objects out of the state. `tfrun attach %s` lists them.", len(result.Errors.EngineKilled.Unrecorded), j.ID))
		}
		if j.Has(journal.KeptState) {
			copies[j.Path(journal.KeptState)] = summarise(j).Workspace == r.Backend.Workspace
		}
	}
	entries, _ := os.ReadDir(r.folder.Dir)
	for _, entry := range entries {
		if path := filepath.Join(r.folder.Dir, entry.Name()); entry.Type().IsRegular() && strings.HasSuffix("."+entry.Name(), "."+journal.KeptState) {
			copies[path] = entry.Name() == journal.KeptState || path == r.keptState(r.Backend.Workspace)
		}
	}
	ok := true
	for _, path := range slices.Sorted(maps.Keys(copies)) {
		summary := "An earlier run's state was not saved"
		detail := fmt.Sprintf("%s is the only record of what that run did, and the backend's state lacks it. Push it with `tfrun recover -push` (or `tfrun state push`, if tfrun did not start that run), or move the file away once it is dealt with.", path)
		if applying && copies[path] {
			ok = r.fail(&diags.StateNotSavedError{Path: path}, summary, detail)
		} else {
			r.warn(summary, detail)
		}
	}
	return ok
}
