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

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/edit"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/rebuild"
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
	// Others are the steps of other runs that may have left a lock on the same state, such as an earlier repair's.
	Others []step.Record
	// Rebuilder is called if the run has a log of operations. AcceptMissing lets the repair end without a rebuilt state.
	Rebuilder     func(context.Context, *planfile.File) (rebuild.Rebuilder, error)
	AcceptMissing bool
}

// Damaged is a finished run that may need repair.
type Damaged struct {
	Journal *journal.Journal
	Kept    step.Checkpoint
}

// KeptBy returns the checkpoint that a finished run has kept.
func KeptBy(j *journal.Journal) (kept step.Checkpoint, found bool) {
	kept, found = step.ReadCheckpoint(j, step.KeptCheckpoint)
	if found && kept.Step.Machine == "" && j.StoredResult().Errors.EngineKilled != nil {
		kept.Step.Died = kept.Step.Started // 57c2ae9 noted a kill only in the result
	}
	return kept, found
}

// FindDamaged picks them out of the journals.
func FindDamaged(journals []*journal.Journal) (damaged []Damaged) {
	for _, j := range journals {
		if kept, found := KeptBy(j); found && (j.Has(journal.Hole) || !kept.Step.Died.IsZero() || HasUnsavedState(j)) {
			damaged = append(damaged, Damaged{j, kept})
		}
	}
	return damaged
}

// Repair does whatever the run needs. Its journal changes last, so a repair that is killed can be made again.
func (r Repairer) Repair(ctx context.Context) (repair views.Repair, err error) {
	var rebuilt []byte
	var fillErr error
	hasHole := r.Journal.Has(journal.Hole)
	if hasHole {
		// The dead run's lock keeps others away meanwhile, and stays if this fails.
		rebuilt, repair, fillErr = r.fill(ctx)
	}
	repair.RunID = r.Journal.ID
	if fillErr != nil {
		return repair, fillErr
	}
	repair.Unlocked, err = r.Unlock(ctx)
	switch {
	case err != nil:
	case rebuilt != nil:
		err = r.push(ctx, rebuilt)
		repair.Pushed = err == nil
	case HasUnsavedState(r.Journal):
		err = r.Push(ctx)
		repair.Pushed = err == nil
	}
	if err != nil {
		return views.Repair{RunID: repair.RunID, Unlocked: repair.Unlocked}, err
	}
	if r.Journal.Has(journal.StateBefore) && repair.Pushed {
		repair.StateBefore = r.Journal.Path(journal.StateBefore)
	}
	if hasHole {
		r.tell(repair)
	}
	return repair, r.close()
}

// close removes the log and the way to the state. The hole goes in one step, since half of one could not be repaired.
func (r Repairer) close() error {
	gone := r.Journal.Private() // which any later run removes from a finished journal
	if err := os.Rename(r.Journal.Path(journal.Hole), gone); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.RemoveAll(gone), os.RemoveAll(r.Journal.Path(step.KeptCheckpoint)))
}

// HasUnsavedState reports whether a run has a state to push.
func HasUnsavedState(j *journal.Journal) bool {
	cause := j.StoredResult().Errors.StateNotSaved
	return cause != nil && j.Has(step.KeptCheckpoint) && (j.Has(journal.KeptState) || j.Format == 1 && files.Exists(cause.Path))
}

// WasKilled reports whether a run's engine ended without the chance to release its lock.
func WasKilled(j *journal.Journal) bool {
	kept, _ := KeptBy(j)
	return !kept.Step.Died.IsZero()
}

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
	if err := r.push(ctx, text); err != nil {
		return err
	}
	r.Record.Log("The state of run %s is saved.", j.ID)
	for _, copied := range unsaved.CopiesIn(r.State.Folder.Project.Folder, text) {
		err = errors.Join(err, os.Remove(copied))
	}
	return errors.Join(err, os.RemoveAll(j.Path(journal.KeptState)), os.Remove(j.Path(step.KeptCheckpoint)))
}

// push keeps a copy of the state before it in the run's journal. The engine refuses it if the state has been written since it was read.
func (r Repairer) push(ctx context.Context, state []byte) error {
	folder, err := r.State.Reach(ctx)
	if err == nil {
		_, err = edit.Editor{Steps: r.State.Steps, Record: r.Record, Journal: r.Journal}.Run(ctx, folder, edit.Edit{Kind: engine.StatePush, State: state})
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
		text, err = unsaved.Read(nil, path, apply.Started, last.Time, last.Result.Completed)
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
