package run

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/stored"
	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// This file has what a run does differently when its host has a store.

// connect returns the host with its way to the store, if it has a store and no such way yet.
func (h Host) connect() (connected Host, disconnect func(), err error) {
	if h.Store == nil || h.stored != nil {
		return h, func() {}, nil
	}
	if h.Store.Store == nil || h.Store.Name == "" || h.Store.Lease < 0 {
		return h, func() {}, report.InvalidArguments("Invalid store", "Host.Store needs a Store and a Name.")
	}
	local, err := h.Journals(true)
	dir := files.Physical(local.Dir)
	h.stored = stored.New(storelink.To(*h.Store), h.Folder, dir)
	if h.Helper != "" {
		h.stored.StartStandby = func(id string) (func(bool), error) { return h.startStandby(id, dir) }
	}
	return h, h.stored.Close, err
}

// runs returns where the folder's runs are. With create it makes that place.
func (h Host) runs(create bool) (journal.Runs, error) {
	if h.stored != nil {
		return h.stored, nil
	}
	return h.Journals(create)
}

// notWithStore refuses something that would pass the store by.
func (h Host) notWithStore(what, advice string) error {
	if h.Store == nil {
		return nil
	}
	return report.InvalidArguments("This cannot be done with a store", "The store would not learn of %s. %s", what, advice)
}

// borrow gives a folder with the local backend its state from the store, until the run ends.
func (s *session) borrow(location step.Location) (step.Location, error) {
	b := location.Backend
	if b.Type != engine.LocalBackend {
		names, err := s.host.stored.Workspaces()
		if len(names) > 0 {
			err = diags.Failure(&diags.BackendChangedError{}, "The state is in the store", fmt.Sprintf(
				"The configuration now has the %q backend, where everything would be built anew. Remove that block, or push the state there and use a space of another name.", b.Type))
		}
		return location, err
	}
	location.Stored = true
	if here := location.At(s.host.Dir); files.Physical(b.StatePath) != here.Backend.StatePath {
		return location, s.host.notWithStore("a state in "+b.StatePath, "Give the local backend no settings.")
	}
	giveBack, err := s.host.stored.Borrow(b)
	if err == nil {
		s.atEnd(giveBack)
	}
	return location, err
}

// awaitStoredState waits for the run that has the state's lock, if the options allow. With write it then takes the lock.
func (s *session) awaitStoredState(ctx context.Context, location step.Location, options arguments.State, write bool) error {
	if !location.Stored || !write && options.NoLock {
		return nil
	}
	runs, state := s.host.stored, location.Backend
	try := func() error {
		if write {
			return runs.Lock(s.steps.Journal, state)
		}
		if err := runs.CheckFree(state.Workspace); err != nil {
			return err
		}
		return runs.Refresh(state)
	}
	for began := time.Now(); ; {
		err := try()
		held, isLocked := errors.AsType[*diags.StateLockedError](err)
		if !isLocked {
			return err
		}
		if j, err := runs.Open(held.ID); err == nil {
			settle(ctx, s.host, j) // its machine may be gone
		}
		if time.Since(began) >= options.LockTimeout {
			return try()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * journal.PollInterval):
		}
	}
}

// storedWorkspaces lists the workspaces as the engine would.
func (s *session) storedWorkspaces() ([]string, error) {
	names, err := s.host.stored.Workspaces()
	names = slices.DeleteFunc(names, func(name string) bool { return name == engine.DefaultWorkspace })
	return append([]string{engine.DefaultWorkspace}, names...), err
}

// newStoredWorkspace creates one. It exists from the first time that it is locked.
func (s *session) newStoredWorkspace(name string) (end report.Conclusion, err error) {
	names, err := s.storedWorkspaces()
	if err != nil {
		return end, err
	}
	if slices.Contains(names, name) || name != url.PathEscape(name) || name == "." || name == ".." {
		return end, report.InvalidArguments("Cannot create the workspace", "%q exists already, or is not usable in a URL path as it is.", name)
	}
	location := step.Location{Backend: backend.Backend{Workspace: name}, Stored: true}.At(s.host.Dir)
	return report.Conclusion{Changed: new(true)}, s.host.stored.Lock(s.steps.Journal, location.Backend)
}

// endLost ends a run whose machine has gone, from what the store has of it.
func (s *session) endLost(j *journal.Journal) error {
	s.record.LogAfterGap("The run's machine has been silent for longer than its lease, and is taken to be gone.")
	last, found := step.ReadCheckpoint(j, step.LiveCheckpoint)
	if !found {
		return hostEndedEarly(s.record)
	}
	s.workspace = last.Backend.Workspace
	s.steps.Lose(last)
	switch {
	case j.Operation == journal.Recover:
		return diags.Failure(context.Canceled, "The repair's machine is gone", "Recover again.")
	case last.Step.Hole:
		return account.MachineLost(last.Step, j.ID, s.record)
	case last.Step.Name == engine.Edit || last.Step.Name == engine.Test:
		return diags.Failure(account.UnknownOutcome(), "The outcome of "+j.Operation+" is unknown",
			"Its machine is gone. Read the state to see whether an edit was made. Objects that a test created may still exist.")
	}
	return hostEndedEarly(s.record)
}
