package stored

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/store"
)

// A workspace's name is fit for a URL's path as it is.
func stateKey(workspace string) string { return "state/" + workspace }
func lockKey(workspace string) string  { return "lock/" + workspace }

// statesFile is in a claim, and lists its lockedStates for whoever adopts it.
const statesFile = "states.json"

// lockedState is a state that a run may write, through the working copy at Path.
type lockedState struct {
	Workspace string `json:"workspace"`
	Path      string `json:"path"`
	// sent is the digest of what the store has, if that is known.
	sent string
}

// holder returns the unfinished run that has the workspace's lock, or nil, and the stamp of the lock's record.
func (r *Runs) holder(workspace string) (holder *head, stamp string, err error) {
	lock, err := r.link.Get(lockKey(workspace))
	if err != nil || lock.Key == "" {
		return nil, "", r.fail(err)
	}
	h, err := r.readHead(string(lock.Value))
	if errors.Is(err, fs.ErrNotExist) || err == nil && (h.Data != lock.Stamp || h.finished()) {
		return nil, lock.Stamp, nil
	}
	return &h, lock.Stamp, err
}

func lockedBy(h *head, workspace string) error {
	cause := &diags.StateLockedError{ID: h.Info.ID, Who: h.Machine, Created: h.Info.Started, Operation: h.Info.Operation, Path: workspace}
	return diags.Failure(cause, "The state is locked", fmt.Sprintf(
		"Run %s, on %s, is to write the state of workspace %q. Wait for it or cancel it. If its machine is gone, the lock ends %s after its last sign.",
		h.Info.ID, h.Machine, workspace, h.Lease))
}

// CheckFree returns a *diags.StateLockedError while a run has the workspace's lock.
func (r *Runs) CheckFree(workspace string) error {
	holder, _, err := r.holder(workspace)
	if err == nil && holder != nil {
		return lockedBy(holder, workspace)
	}
	return err
}

// Lock gives the journal's run the state until it has finished, and makes the working copy that state.
func (r *Runs) Lock(j *journal.Journal, state backend.Backend) error {
	m := j.Mirror.(*run)
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(m.states, func(s *lockedState) bool { return s.Workspace == state.Workspace }) {
		return nil
	}
	key := lockKey(state.Workspace)
	for {
		holder, stamp, err := r.holder(state.Workspace)
		if err != nil {
			return err
		}
		if holder != nil && holder.Data != m.head.Data {
			return lockedBy(holder, state.Workspace)
		}
		err = r.link.Write(store.Change{Expect: map[string]string{key: stamp}, Put: []store.Record{{Key: key, Value: []byte(j.ID), Stamp: m.head.Data}}})
		if err == nil {
			break
		} else if !errors.Is(err, store.ErrConflict) {
			return r.fail(err)
		}
	}
	text, err := r.copyOf(state).refresh(m.head.Data)
	if err != nil {
		return err
	}
	m.states = append(m.states, &lockedState{state.Workspace, state.StatePath, code.Digest(text)})
	return j.Write(statesFile, jsontree.Marshal(m.states))
}

// Workspaces lists those whose state a run has locked at some time, in order.
func (r *Runs) Workspaces() (names []string, err error) {
	locks, err := r.link.Read(store.Prefix(lockKey("")))
	for _, lock := range locks {
		names = append(names, strings.TrimPrefix(lock.Key, lockKey("")))
	}
	return names, r.fail(err)
}

// Forget removes a workspace that the journal's run has locked.
func (r *Runs) Forget(j *journal.Journal, workspace string) error {
	m := j.Mirror.(*run)
	m.mu.Lock()
	defer m.mu.Unlock()
	return r.fail(r.link.Write(store.Change{Expect: m.head.expect(), Remove: []store.Range{store.Key(stateKey(workspace)), store.Key(lockKey(workspace))}}))
}
