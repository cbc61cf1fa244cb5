// Package recovery repairs what an earlier run left behind, and keeps later runs from making it worse.
package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/edit"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Repairer works on the state of one finished run.
type Repairer struct {
	Record *report.Recorder
	// Journal is that run's, and Step its last.
	Journal *journal.Journal
	Step    step.Record
	State   step.State
}

// HasUnsavedState reports whether a run has a state to push.
func HasUnsavedState(j *journal.Journal) bool {
	cause := j.StoredResult().Errors.StateNotSaved
	return cause != nil && j.Has(step.KeptCheckpoint) && (j.Has(journal.KeptState) || j.Format == 1 && files.Exists(cause.Path))
}

// WasKilled reports whether a run's engine was killed.
func WasKilled(j *journal.Journal) bool { return j.StoredResult().Errors.EngineKilled != nil }

// Push gives the backend the state that the run could not save, and then removes the kept copy.
func (r Repairer) Push(ctx context.Context) error {
	j := r.Journal
	if !HasUnsavedState(j) {
		return report.InvalidArguments("Nothing to push", "Run %s has no unsaved state.", j.ID)
	}
	text, err := provenState(j, r.Step)
	if err != nil {
		return err
	}
	// What is pushed is what was proven, whatever becomes of the copies meanwhile.
	if err := r.edit(ctx, edit.Edit{Kind: engine.StatePush, State: text}); err != nil {
		return err
	}
	r.Record.Log("The state of run %s is saved.", j.ID)
	for _, copied := range unsaved.CopiesIn(r.State.Folder.Project.Dir, text) {
		err = errors.Join(err, os.Remove(copied))
	}
	return errors.Join(err, os.RemoveAll(j.Path(journal.KeptState)), os.Remove(j.Path(step.KeptCheckpoint)))
}

func (r Repairer) edit(ctx context.Context, change edit.Edit) error {
	folder, err := r.State.Reach(ctx)
	if err == nil {
		_, err = edit.Editor{Steps: r.State.Steps, Record: r.Record}.Run(ctx, folder, change)
	}
	return err
}

// provenState returns a run's unsaved state, if it can be shown to be that run's.
func provenState(j *journal.Journal, apply step.Record) ([]byte, error) {
	last := views.Unmarshal(j.Result()).(views.Finished)
	path := j.Path(journal.KeptState)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Format 1 left the state in the folder, and noted only when the run was
		// finished, which may be long after. So an id must vouch for it too.
		path = last.Result.Errors.StateNotSaved.Path
		text, err = unsaved.Read(path, apply.Started, last.Time, last.Result.Completed)
		if err == nil && !slices.ContainsFunc(last.Result.Completed, func(o views.Operation) bool { return o.Action == plans.Create && o.ID != "" }) {
			err = errors.New("the run created nothing that it could be known by")
		}
	} else if err == nil && !json.Valid(text) {
		err = errors.New("it is the engine's output, and not a state")
	}
	if err != nil {
		return nil, diags.Failure(&diags.StateNotSavedError{Path: path}, "The state is not shown to be this run's", fmt.Sprintf(
			"%s was not pushed, because %s. If you know what the state of run %s is, push it with `tfrun state push`.", path, err, j.ID))
	}
	return text, nil
}

// Unlock releases the lock that a killed run left behind, if it is shown to be that run's.
func (r Repairer) Unlock(ctx context.Context) error {
	folder, err := r.State.Reach(ctx)
	if err != nil {
		return err
	}
	_, err = step.Succeed(ctx, r.State.Steps, folder, folder.ProbeLock())
	held, locked := errors.AsType[*diags.StateLockedError](err)
	if !locked && engine.ProbeFoundNoLock(err) {
		r.Record.Log("The state is not locked.")
		return nil
	}
	if !locked {
		return err
	}
	if !WasKilled(r.Journal) || !took(r.Step, held) {
		return diags.Failure(held, "The lock is not shown to be this run's", fmt.Sprintf(
			"Lock %q was taken by %q at %s, and the journal of run %s does not prove that to be its own. If you know that its holder is gone, use `tfrun force-unlock`.",
			held.ID, held.Who, held.Created.Format(time.RFC3339), r.Journal.ID))
	}
	if _, err := step.Succeed(ctx, r.State.Steps, folder, folder.ForceUnlock(held.ID)); err != nil {
		return err
	}
	r.Record.Log("Released lock %s of run %s.", held.ID, r.Journal.ID)
	return nil
}

// took reports whether the step's engine took the lock. That engine held the
// state's one lock when it began to work, and never lived to release it.
func took(s step.Record, lock *diags.StateLockedError) bool {
	machine, _ := os.Hostname()
	return lock.ID != "" && strings.HasSuffix(lock.Who, "@"+machine) && lock.Operation == s.Name.LockOperation() &&
		!lock.Created.Before(s.Started) && lock.Created.Before(s.Working)
}
