package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/views"
)

// checkEarlierRuns finishes the journals that dead hosts have left, and tells of
// any unsaved state. An apply does not start while its workspace has one, or
// while the engine could overwrite the only copy of another's.
func checkEarlierRuns(ctx context.Context, s *session, workspace string, applying bool) error {
	var problems diags.Diagnostics
	unsaved := func(inTheWay bool, paths ...string) {
		summary := "An earlier run's state was not saved"
		detail := fmt.Sprintf("The only record of what that run did is in %s, and the backend's state lacks it. "+
			"Push it with `tfrun recover -push` (or `tfrun state push`, if tfrun did not start that run), or move it away once it is dealt with.", strings.Join(paths, " and "))
		if applying && inTheWay {
			problems.Fail(&diags.StateNotSavedError{Path: paths[0]}, summary, detail)
		} else {
			problems.Warn(summary, detail)
		}
	}
	var told []string
	journals, _ := s.journals.Unsettled()
	for _, j := range journals {
		if j.ID == s.journal.ID {
			continue
		}
		result := storedResult(j)
		if settled := settle(ctx, s.host, j); settled != nil {
			result = settled.Result
			problems.Add(warnOfEarlierRun(result)...)
		}
		if state, err := os.ReadFile(j.Path(journal.KeptState)); err == nil {
			copies := copiesInFolder(s.host.Dir, state)
			told = append(told, copies...)
			unsaved(result.Workspace == workspace, append([]string{j.Path(journal.KeptState)}, copies...)...)
		} else if cause := result.Errors.StateNotSaved; cause != nil && !j.Finished() { // the disk is still full
			told = append(told, cause.Path)
			unsaved(true, cause.Path)
		}
	}
	for _, path := range unsavedInFolder(s.host.Dir) {
		if !slices.Contains(told, path) {
			unsaved(filepath.Base(path) == engine.ErroredStateName || path == unsavedStatePath(s.host.Dir, workspace), path)
		}
	}
	return s.record.Check(problems)
}

func warnOfEarlierRun(result views.Result) (warnings diags.Diagnostics) {
	if killed := result.Errors.EngineKilled; killed != nil {
		warnings.Warn("An earlier run was killed", fmt.Sprintf("It left %d objects out of the state. `tfrun attach %s` lists them.", len(killed.Unrecorded), result.RunID))
	} else if result.Errors.OutcomeUnknown != nil {
		warnings.Warn("The outcome of an earlier apply is unknown", fmt.Sprintf("The state may lack what it did. `tfrun attach %s` tells what is known.", result.RunID))
	}
	return warnings
}
