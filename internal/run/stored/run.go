package stored

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/store"
)

// The names in [Runs.dir]. A claim is the journal of a run that began here, and is named by that owner's stamp.
const (
	claimPrefix   = "claim-"
	lastingPrefix = "kept-"
)

// run ties one journal to its records. It implements [journal.Mirror].
type run struct {
	runs *Runs
	copy fetched
	// first is the owner's last sign when the journal was opened, and looked when the head was last read.
	first, looked time.Time

	// own is nil unless this process owns the run. It is the claim if the run began on this machine, and otherwise the copy.
	own *journal.Journal
	// lost says that the run was taken from another machine before it had finished.
	lost bool
	// stopSending ends the sending that goes on while the run is owned.
	stopSending func()
	// dismiss is nil unless a standby has been started.
	dismiss func(needed bool)

	// mu is held while the owner sends, and guards the rest.
	mu   sync.Mutex
	head head
	sent sent
	// states lists those that the run has locked.
	states []*lockedState
	// replaced says that another replica has taken the run over.
	replaced bool
}

func (m *run) claimDir() string { return filepath.Join(m.runs.dir, claimPrefix+m.head.stamp) }

func (m *run) isClaim() bool { return m.own.Path("") != m.copy.dir }

// begin starts a run, unless its id is taken.
func (m *run) begin(info journal.Info) (*journal.Journal, error) {
	j, err := journal.Begin(m.claimDir(), info)
	if err != nil {
		return nil, err
	}
	own := journal.In(m.claimDir(), j.Info)
	for !own.TryOwn() && files.Exists(m.claimDir()) { // [Busy] may have it for a moment
		time.Sleep(time.Millisecond)
	}
	m.head.Info = j.Info
	m.head = m.heldHere(m.head)
	err = m.runs.link.Write(store.Change{Expect: map[string]string{runKey(info.ID): "", oldKey(info.ID): ""}, Put: []store.Record{m.head.record(), m.head.sign()}})
	if err != nil {
		j.Release()
		own.Release()
		_ = os.RemoveAll(m.claimDir())
		if !errors.Is(err, store.ErrConflict) {
			err = m.runs.fail(err)
		}
		return nil, err
	}
	j.Mirror = m
	m.hold(own, sent{beat: time.Now()})
	return j, nil
}

func (m *run) heldHere(h head) head {
	h.Held = true
	h.Lease = m.runs.link.Lease
	h.Machine, _ = os.Hostname() // it only tells who has a lock
	h.Seen = time.Now()
	return h
}

// Claim implements [journal.Mirror].
func (m *run) Claim() (dir string, owned bool) {
	if m.own == nil && m.mayLook() {
		if present, err := m.reread(); present && err == nil && !m.adopt() {
			m.take()
		}
	}
	if m.own == nil {
		return m.copy.dir, false
	}
	return m.own.Path(""), true
}

// mayLook keeps a follower from asking the store more often than an owner writes.
func (m *run) mayLook() bool {
	if m.head.Held && time.Since(m.looked) < sendInterval/2 {
		return false
	}
	m.looked = time.Now()
	return true
}

// adopt takes the claim of a host that has died on this machine, and goes on under its stamp.
func (m *run) adopt() bool {
	claim := journal.In(m.claimDir(), m.head.Info)
	if m.head.finished() || !files.Exists(m.claimDir()) || !claim.TryOwn() {
		return false
	}
	m.states = nil
	text, _ := os.ReadFile(claim.Path(statesFile))
	_ = json.Unmarshal(text, &m.states) // a run that has locked none has no such file
	// The events may have been edited since they were sent, so they go again.
	m.hold(claim, sent{anew: true})
	return true
}

// take becomes the run's owner if it has none, or one that has been silent for its whole lease.
func (m *run) take() {
	before := m.head
	if before.Held {
		if before.age < before.Lease {
			return
		}
		// After an outage of the store every owner looks gone, so it gets a moment to show that it is not.
		time.Sleep(before.Lease / 5)
	}
	taken := m.heldHere(before)
	taken.stamp = rand.Text()
	if !before.finished() {
		taken.Seen = before.Seen // which stays the last sign of its engine
	}
	asRead := before.expect()
	asRead[before.sign().Key] = before.sign().Stamp
	err := m.runs.link.Write(store.Change{Expect: asRead, Put: []store.Record{taken.record(), taken.sign()}})
	if errors.Is(err, store.ErrConflict) {
		return
	}
	m.head = taken
	m.copy.whole = true
	if err == nil {
		err = m.refresh()
	}
	m.lost = !before.finished()
	if err == nil && m.lost {
		err = m.restoreStep(before)
	}
	if m.runs.fail(err) == nil {
		events, _ := os.Stat(filepath.Join(m.copy.dir, journal.EventsFile))
		m.hold(journal.In(m.copy.dir, taken.Info), sent{beat: time.Now(), events: m.copy.size, eventsFile: events})
	}
}

// Lost implements [journal.Mirror].
func (m *run) Lost() bool { return m.lost }

// Silent implements [journal.Mirror].
func (m *run) Silent() bool {
	return m.head.Held && m.head.Seen.Equal(m.first) && m.runs.failure == nil
}

// Release implements [journal.Mirror].
func (m *run) Release() (dir string) {
	if m.own == nil {
		return m.copy.dir
	}
	m.stopSending()
	finished := m.own.Finished()
	// An unfinished claim stays held, since its engine may be running, and a process of this machine can adopt it.
	err := m.send(sending{whole: true, releasing: finished || !m.isClaim()})
	over := err == nil && finished || m.replaced
	if !m.replaced {
		_ = m.runs.fail(err)
	}
	if over {
		m.giveBackStates()
	}
	if over && m.isClaim() && !m.own.Has(journal.KeptState) && !step.Busy(m.own) {
		_ = os.RemoveAll(m.claimDir())
	} else if !m.isClaim() {
		_ = os.RemoveAll(m.own.Private())
		m.copy.files = maps.Clone(m.head.Files)
		m.copy.size, m.copy.edition = m.sent.events, m.head.Edition
	}
	if m.isClaim() && m.copy.dir != "" {
		_ = m.runs.fail(m.refresh())
	}
	m.own.Release()
	m.own = nil
	m.looked = time.Time{}
	if m.dismiss != nil {
		m.dismiss(!over)
		m.dismiss = nil
	}
	return cmp.Or(m.copy.dir, m.claimDir())
}

// Follow implements [journal.Mirror].
func (m *run) Follow() error {
	if m.own != nil {
		return nil
	}
	m.copy.whole = true
	_, err := m.reread()
	return err
}

// Ask implements [journal.Mirror].
func (m *run) Ask(name string) error {
	return m.runs.link.Write(store.Change{Put: []store.Record{{Key: m.head.data("asks", name)}}})
}

// Log implements [journal.Mirror].
func (m *run) Log(step int) *storelink.Log {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &storelink.Log{Link: m.runs.link, Expect: m.head.expect(), File: m.head.log(step)}
}

// Lasting implements [journal.Mirror].
func (m *run) Lasting(name string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = os.MkdirAll(m.runs.dir, 0o700) // writing the file reports it
	return filepath.Join(m.runs.dir, lastingPrefix+m.head.Data+"-"+name)
}

// Sync implements [journal.Mirror].
func (m *run) Sync(starting bool) (err error) {
	if starting && m.dismiss == nil && m.runs.StartStandby != nil {
		m.dismiss, err = m.runs.StartStandby(m.own.ID)
		if err != nil {
			return err
		}
	}
	err = m.send(sending{whole: true})
	for began := time.Now(); !starting && errors.Is(err, store.ErrUnavailable) && time.Since(began) < m.runs.link.Lease; {
		time.Sleep(sendInterval)
		err = m.send(sending{whole: true})
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrConflict):
		return m.takenOver(starting)
	case starting:
		return m.runs.fail(err)
	}
	return errors.Join(journal.ErrUnsynced, m.runs.fail(err))
}

// takenOver is the error of an owner that was silent for too long. It keeps the state that the store no longer takes.
func (m *run) takenOver(starting bool) error {
	const summary = "Another replica has taken the run over"
	const cause = "This one was silent for longer than its lease, so nothing more that it writes is stored."
	if starting {
		return diags.Failure(context.Canceled, summary, cause+" The step was not started.")
	}
	for _, state := range m.states {
		if text := m.runs.readCopy(state.Path); text != nil && m.own.Write(journal.KeptState, text) == nil {
			path := m.own.Path(journal.KeptState)
			return diags.Failure(&diags.StateNotSavedError{Path: path}, summary, cause+" A repair restores the operations that the store had logged. "+
				"If it lists any as unknown, look for them in this replica's state, which is kept in "+path+".")
		}
	}
	return diags.Failure(account.UnknownOutcome(), summary, cause+" Attach to the run to see how it was ended.")
}
