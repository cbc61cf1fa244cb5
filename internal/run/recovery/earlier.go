package recovery

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/views"
)

// Earlier is a run that had not been settled when this one began.
type Earlier struct {
	Journal *journal.Journal
	Result  views.Result
	// JustSettled says that this run has finished it, so that nobody has seen its result.
	JustSettled bool
}

// Check tells of what earlier runs in the folder have left. An apply does not start while its state lacks
// what one of them did, or while the engine could overwrite the only copy of another's.
func Check(earlier []Earlier, folder project.Folder, target backend.Backend, applying bool) (problems diags.Diagnostics) {
	dir, workspace := folder.Dir, target.Workspace
	tell := func(inTheWay bool, paths ...string) {
		summary := "An earlier run's state was not saved"
		detail := fmt.Sprintf("The only record of what that run did is in %s, and the backend's state lacks it. "+
			"Push it with `tfrun recover` (or `tfrun state push`, if tfrun did not start that run), or move it away once it is dealt with.", strings.Join(paths, " and "))
		if applying && inTheWay {
			problems.Fail(&diags.StateNotSavedError{Path: paths[0]}, summary, detail)
		} else {
			problems.Warn(summary, detail)
		}
	}
	var told []string
	for _, run := range earlier {
		j, result := run.Journal, run.Result
		if location, hasHole := holeOf(j); hasHole {
			problems.Add(tellOfHole(result, applying && location.MayBe(target)))
		} else if run.JustSettled {
			problems.Add(warnOfEarlierRun(result)...)
		}
		if state, err := os.ReadFile(j.Path(journal.KeptState)); err == nil {
			copies := unsaved.CopiesIn(folder, state)
			told = append(told, copies...)
			tell(result.Workspace == workspace, append([]string{j.Path(journal.KeptState)}, copies...)...)
		} else if cause := result.Errors.StateNotSaved; cause != nil && !j.Finished() { // the disk is still full
			told = append(told, cause.Path)
			tell(true, cause.Path)
		}
	}
	for _, path := range unsaved.InFolder(dir) {
		if !slices.Contains(told, path) {
			tell(filepath.Base(path) == engine.ErroredStateName || path == unsaved.Path(dir, workspace), path)
		}
	}
	return problems
}

// holeOf returns the state that may lack what the run did. On a full disk the run's journal is still unfinished.
func holeOf(j *journal.Journal) (location step.Location, hasHole bool) {
	kept, _ := KeptBy(j)
	if j.Has(journal.Hole) || kept.Step.Hole && !j.Finished() {
		return kept.Location, true
	}
	if j.Finished() || !j.TryOwn() {
		return location, false
	}
	defer j.Release()
	last, _ := step.ReadCheckpoint(j, step.LiveCheckpoint)
	return last.Location, last.Step.Name == engine.Apply && !slices.ContainsFunc(step.Processes(j), (*engine.Process).Running) && step.Busy(j)
}

func tellOfHole(result views.Result, refuses bool) diags.Diagnostic {
	d := diags.Diagnostic{Severity: diags.SeverityWarning, Summary: "An earlier apply was killed, and has not been repaired", Detail: fmt.Sprintf(
		"The state of workspace %q may lack what run %s did, and an apply would then create those objects again. Run `tfrun recover` first.", result.Workspace, result.RunID)}
	if refuses {
		d.Severity = diags.SeverityError
		d.Cause = cmp.Or(result.Errors.EngineKilled, &diags.EngineKilledError{Unrecorded: []diags.Unrecorded{}, InFlight: []string{}})
	}
	return d
}

func warnOfEarlierRun(result views.Result) (warnings diags.Diagnostics) {
	if killed := result.Errors.EngineKilled; killed != nil {
		warnings.Warn("An earlier run was killed", fmt.Sprintf("It left %d objects out of the state. `tfrun attach %s` lists them.", len(killed.Unrecorded), result.RunID))
	} else if result.Errors.OutcomeUnknown != nil {
		warnings.Warn("The outcome of an earlier apply is unknown", fmt.Sprintf("The state may lack what it did. `tfrun attach %s` tells what is known.", result.RunID))
	}
	return warnings
}
