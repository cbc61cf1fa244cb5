package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// PushState gives the backend the state that a run could not save, and then removes the kept copy.
func PushState(ctx context.Context, host Host, id string, options arguments.Init) (*report.Result, error) {
	unsaved := func(j *journal.Journal) bool {
		cause := storedResult(j).Errors.StateNotSaved
		return cause != nil && j.Has(keptCheckpoint) && (j.Has(journal.KeptState) || j.Format == 1 && files.Exists(cause.Path))
	}
	return inspect(ctx, host, "push", nil, func(ctx context.Context, s *session) error {
		d, j, err := reopen(ctx, s, id, options, unsaved)
		if err != nil {
			return err
		}
		if !unsaved(j) {
			return report.InvalidArguments("Nothing to push", "Run %s has no unsaved state.", j.ID)
		}
		text, err := provenState(j, d.checkpoint.Step)
		if err != nil {
			return err
		}
		// What is pushed is what was proven, whatever becomes of the copies meanwhile.
		path := filepath.Join(s.private, engine.ErroredStateName)
		plain, err := unseal(ctx, d, text)
		if err == nil {
			err = os.WriteFile(path, plain, 0o600)
		}
		if err != nil {
			return err
		}
		if _, err := onState(ctx, d, func(c engine.Commands) engine.Command { return c.PushState(path) }); err != nil {
			return err
		}
		s.record.Log("The state of run %s is saved.", j.ID)
		for _, copied := range copiesInFolder(host.Dir, text) {
			err = errors.Join(err, os.Remove(copied))
		}
		return errors.Join(err, os.RemoveAll(j.Path(journal.KeptState)), os.Remove(j.Path(keptCheckpoint)))
	})
}

// provenState returns a run's unsaved state, if it can be shown to be that run's.
func provenState(j *journal.Journal, step stepRecord) ([]byte, error) {
	last := views.Unmarshal(j.Result()).(views.Finished)
	path := j.Path(journal.KeptState)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Format 1 left the state in the folder, and noted only when the run was
		// finished, which may be long after. So an id must vouch for it too.
		path = last.Result.Errors.StateNotSaved.Path
		text, err = readErroredState(path, step.Started, last.Time, last.Result.Completed)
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
func Unlock(ctx context.Context, host Host, id string, options arguments.Init) (*report.Result, error) {
	killed := func(j *journal.Journal) bool { return storedResult(j).Errors.EngineKilled != nil }
	return inspect(ctx, host, "unlock", nil, func(ctx context.Context, s *session) error {
		d, j, err := reopen(ctx, s, id, options, killed)
		if err != nil {
			return err
		}
		_, err = onState(ctx, d, engine.Commands.ProbeLock)
		held, locked := errors.AsType[*diags.StateLockedError](err)
		if !locked && engine.ProbeFoundNoLock(err) {
			s.record.Log("The state is not locked.")
			return nil
		}
		if !locked {
			return err
		}
		if !killed(j) || !d.checkpoint.Step.took(held) {
			return diags.Failure(held, "The lock is not shown to be this run's", fmt.Sprintf(
				"Lock %q was taken by %q at %s, and the journal of run %s does not prove that to be its own. If you know that its holder is gone, use `tfrun force-unlock`.",
				held.ID, held.Who, held.Created.Format(time.RFC3339), j.ID))
		}
		if _, err := onState(ctx, d, func(c engine.Commands) engine.Command { return c.ForceUnlock(held.ID) }); err != nil {
			return err
		}
		s.record.Log("Released lock %s of run %s.", held.ID, j.ID)
		return nil
	})
}

// took reports whether the step's engine took the lock. That engine held the
// state's one lock when it began to work, and never lived to release it.
func (s stepRecord) took(lock *diags.StateLockedError) bool {
	machine, _ := os.Hostname()
	return lock.ID != "" && strings.HasSuffix(lock.Who, "@"+machine) && lock.Operation == s.Name.LockOperation() &&
		!lock.Created.Before(s.Started) && lock.Created.Before(s.Working)
}

// reopen finds a finished run, and returns a driver for the state that it used, with the host's present credentials.
func reopen(ctx context.Context, s *session, id string, options arguments.Init, wanted func(*journal.Journal) bool) (*driver, *journal.Journal, error) {
	if _, err := List(ctx, s.host); err != nil {
		s.record.Warn("Some journals cannot be read", err.Error())
	}
	j, err := findRun(s.host, id, wanted)
	if err != nil {
		return nil, nil, err
	}
	kept, found := readCheckpoint(j, keptCheckpoint)
	if !found {
		return nil, nil, report.InvalidArguments("Nothing to recover", "Run %s is still going, or it left neither a lock nor an unsaved state.", j.ID)
	}
	s.checkpoint = kept
	s.record.Result.RunID = j.ID
	s.record.Result.Workspace = kept.Backend.Workspace
	if s.host.Engine == "" && files.Exists(kept.Engine.Path) {
		s.host.Engine = kept.Engine.Path
	}
	// A configuration that has since been broken must not stand in the way.
	wants := setup{init: options, stateOnly: true}
	p, _, err := open(ctx, s, wants, nil)
	if err != nil {
		return nil, nil, err
	}
	given, problems := readBackendSettings(s, p.project, options)
	if err := s.record.Check(problems); err != nil {
		return nil, nil, err
	}
	s.record.Secrets.Add(engine.Credentials(p.project.BackendRecord().Config)...)
	if p.variables != nil {
		p.VarFiles, err = s.writePrivate(p.variables.Files, "vars")
	}
	if err == nil && kept.Standalone == nil && p.variables != nil {
		p, err = reconnect(ctx, s, p, given, wants)
	}
	p.stateLocation = kept.renewed(p.project, given, kept.Step.Started)
	s.record.Secrets.Add(engine.Credentials(p.Standalone)...)
	s.checkpoint = kept
	s.record.Result.Workspace = kept.Backend.Workspace
	return s.drive(p), j, err
}

// reconnect runs init if the folder's backend is not set up, or has new credentials.
func reconnect(ctx context.Context, s *session, p prepared, given inputs.BackendConfig, wants setup) (prepared, error) {
	how := initialiser{survey: surveyByConfig(given, wants)}
	how.install = func(ctx context.Context, d *driver) error { return installByConfig(ctx, d, given, wants) }
	return initialise(ctx, s, p, how)
}
