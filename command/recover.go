package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/journal"
)

// PushState gives the backend the state that a run could not save, and then
// removes the kept copy. The engine refuses it if the backend's state is newer or
// of another lineage, and the copy then stays.
type PushState struct {
	Host Host
	// ID names the run. Empty means the latest whose state is still unsaved.
	ID string
	// Vars matter to an engine that evaluates variables in its backend.
	Vars arguments.Vars
}

// Run pushes.
func (c PushState) Run(ctx context.Context) (*Result, error) {
	unsaved := func(j *journal.Journal) bool {
		cause := summarise(j).Errors.StateNotSaved
		if cause == nil || !j.Has(memoFile) {
			return false
		}
		_, err := os.Stat(cause.Path)
		return err == nil
	}
	return inspect(ctx, c.Host, "push", func(ctx context.Context, r *run) {
		j := r.reopen(ctx, c.ID, c.Vars, unsaved)
		if j == nil {
			return
		}
		if !unsaved(j) {
			r.fail(&diags.InvalidArgumentsError{}, "Nothing to push", fmt.Sprintf("Run %s has no unsaved state.", j.ID))
			return
		}
		path := summarise(j).Errors.StateNotSaved.Path
		if _, err := r.onState(ctx, "state push", path); r.check(err) && r.check(os.Remove(path)) {
			r.log("The state of run %s is saved.", j.ID)
		}
	})
}

// reopen finds a finished run, and the way to the state that it used.
func (r *run) reopen(ctx context.Context, id string, vars arguments.Vars, wanted func(*journal.Journal) bool) *journal.Journal {
	if _, err := (Runs{r.host}).Run(ctx); err != nil {
		r.warn("Some journals cannot be read", err.Error())
	}
	j := r.findRun(id, wanted)
	if j == nil {
		return nil
	}
	if !r.loadMemo(j.Path("")) {
		r.fail(&diags.InvalidArgumentsError{}, "Nothing to recover", fmt.Sprintf("Run %s is still going, or it left neither a lock nor an unsaved state.", j.ID))
		return nil
	}
	if _, err := os.Stat(r.Engine.Path); err == nil && r.host.Engine == "" {
		r.host.Engine = r.Engine.Path
	}
	// A configuration that has since been broken must not stand in the way.
	if _, ok := r.open(ctx, nil, vars, nil); !ok || r.vars != nil && !r.writeVariables() {
		return nil
	}
	r.result.RunID = j.ID
	r.addRecordedCredentials()
	return j
}

// Unlock releases the lock that a killed run left behind. It refuses, with a
// *diags.StateLockedError, unless the lock is shown to be that run's: taken on
// this machine, after the run's engine started and before that
// engine first did something under its lock.
type Unlock struct {
	Host Host
	// ID names the run. Empty means the latest whose engine was killed.
	ID string
	// Vars matter to an engine that evaluates variables in its backend.
	Vars arguments.Vars
}

// Run releases the lock, and succeeds too when there is none.
func (c Unlock) Run(ctx context.Context) (*Result, error) {
	killed := func(j *journal.Journal) bool { return summarise(j).Errors.EngineKilled != nil }
	return inspect(ctx, c.Host, "unlock", func(ctx context.Context, r *run) {
		j := r.reopen(ctx, c.ID, c.Vars, killed)
		if j == nil {
			return
		}
		// This takes the lock and lets go of it, or says who has it.
		_, err := r.onState(ctx, "state rm", "-dry-run", "tfrun_lock_probe.absent")
		var held *diags.StateLockedError
		switch {
		case !errors.As(err, &held):
			if err == nil || strings.Contains(err.Error(), "Invalid target address") || strings.Contains(err.Error(), "No state file was found") || r.check(err) {
				r.log("The state is not locked.")
			}
		case !killed(j) || !r.tookLock(held):
			r.fail(held, "The lock is not shown to be this run's", fmt.Sprintf(
				"Lock %q was taken by %q at %s, and the journal of run %s does not prove that to be its own. If you know that its holder is gone, use `tfrun force-unlock`.",
				held.ID, held.Who, held.Created.Format(time.RFC3339), j.ID))
		default:
			if _, err := r.onState(ctx, "force-unlock", "-force", held.ID); r.check(err) {
				r.log("Released lock %s of run %s.", held.ID, j.ID)
			}
		}
	})
}

// tookLock reports whether the run's last engine took the lock. That engine held
// the state's one lock when it began to work, and never lived to release it.
func (r *run) tookLock(lock *diags.StateLockedError) bool {
	machine, _ := os.Hostname()
	operation := map[string]string{"plan": "OperationTypePlan", "apply": "OperationTypeApply"}[r.Step.Name]
	return lock.ID != "" && strings.HasSuffix(lock.Who, "@"+machine) && lock.Operation == operation &&
		!lock.Created.Before(r.Step.Started) && lock.Created.Before(r.Step.Working)
}
