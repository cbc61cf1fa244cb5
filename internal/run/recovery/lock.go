package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// Unlock releases the state's lock if it is shown to be that of the killed run, or of one of [Repairer.Others].
func (r Repairer) Unlock(ctx context.Context) (released bool, err error) {
	folder, err := r.State.Reach(ctx)
	if err != nil {
		return false, err
	}
	// The probe takes the lock if it is free, so it is a step: if it is killed, that lock can be proved too.
	probed, err := r.State.Steps.Step(ctx, folder, step.Request{Command: folder.ProbeLock(), Quiet: true})
	if err != nil {
		return false, err
	}
	err = cmp.Or(ctx.Err(), probed.DiagnoseEdit(folder.Place()).Err())
	held, locked := errors.AsType[*diags.StateLockedError](err)
	if !locked && engine.ProbeFoundNoLock(err) {
		return false, nil
	}
	if !locked {
		return false, err
	}
	if !slices.ContainsFunc(append(r.Others, r.Step), func(s step.Record) bool { return took(s, held) }) {
		return false, diags.Failure(held, "The lock is not shown to be this run's", fmt.Sprintf(
			"Lock %q was taken by %q at %s, and the journal of run %s does not prove that to be its own. If you know that its holder is gone, use `tfrun force-unlock`.",
			held.ID, held.Who, held.Created.Format(time.RFC3339), r.Journal.ID))
	}
	if _, err := step.Succeed(ctx, r.State.Steps, folder, folder.ForceUnlock(held.ID)); err != nil {
		return false, err
	}
	r.Record.Log("Released lock %s of run %s.", held.ID, r.Journal.ID)
	return true, nil
}

// unseenLife is how long an engine is taken to have lived after its host last saw it.
const unseenLife = 250 * time.Millisecond

// took reports whether the step's engine took the lock, and never lived to release it. The lock names the
// machine, the operation and the time. An engine that began to work held the state's one lock by then. One that
// prints nothing until it is done would have ended at once over another's lock, unless it was told to wait.
func took(s step.Record, lock *diags.StateLockedError) bool {
	latest := s.Working
	if latest.IsZero() && !s.Waits && !s.Died.IsZero() {
		latest = s.Died.Add(unseenLife)
	}
	here, _ := os.Hostname()
	return lock.ID != "" && !s.Unlocked && strings.HasSuffix(lock.Who, "@"+cmp.Or(s.Machine, here)) && s.Name.TakesLockAs(lock.Operation) &&
		!lock.Created.Before(s.Started) && lock.Created.Before(latest)
}
