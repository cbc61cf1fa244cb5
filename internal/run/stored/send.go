package stored

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/store"
)

const (
	// sendInterval is how often an owner sends what its journal has gained, and looks for requests.
	sendInterval = 250 * time.Millisecond
	// stateInterval is how often it sends a state that its engine is still writing.
	stateInterval = 5 * time.Second
	// signsPerLease is how often it shows that it is alive.
	signsPerLease = 10
)

// sent is how much of the journal the store has.
type sent struct {
	beat, state time.Time
	// events is a size in eventsFile. With anew they are to be sent from their start.
	events     int64
	eventsFile fs.FileInfo
	anew       bool
	// seen holds each file as it was when its digest was taken.
	seen map[string]fs.FileInfo
	// step is the number of the last checkpoint, and log and printed are sizes.
	step         int
	log, printed int64
	output       *output
}

// output gathers the operations that a step's engine has printed, as lines of JSON.
type output struct {
	tail oplog.Tail
	text []byte
}

type sending struct {
	// whole sends a state however recently it was sent, and releasing leaves the run without an owner.
	whole, releasing bool
}

// hold makes the journal this process's, and sends what it gains until stopSending.
func (m *run) hold(own *journal.Journal, already sent) {
	m.own = own
	m.sent = already
	m.replaced = false
	asks := store.Prefix(m.head.data("asks", ""))
	stop := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(min(sendInterval, m.runs.link.Lease/signsPerLease)):
			}
			// Any other failure is tried again, and ends the run only where it must be sure.
			if errors.Is(m.send(sending{}), store.ErrConflict) {
				_ = own.Write(journal.CancelRequest, nil)
				return
			}
			requests, _ := m.runs.link.Read(asks)
			for _, request := range requests {
				if name := path.Base(request.Key); !own.Has(name) {
					_ = own.Write(name, nil)
				}
			}
		}
	})
	m.stopSending = sync.OnceFunc(func() {
		close(stop)
		sender.Wait()
	})
}

// update is one write, with what will have been sent if it succeeds.
type update struct {
	store.Change
	head head
	sent sent
}

// send gives the store all that is new in one write. Each part is read before those that explain it, so the store
// never has a result without its state, a state without its operations, or an operation's end without its answer.
func (m *run) send(how sending) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replaced {
		return store.ErrConflict
	}
	u := &update{Change: store.Change{Expect: m.head.expect()}, head: m.head, sent: m.sent}
	finished := m.own.Finished()
	digests := map[*lockedState]string{}
	if finished || how.whole || time.Since(u.sent.state) > stateInterval {
		u.sent.state = time.Now()
		m.addStates(u, digests)
	}
	var err error
	if m.isClaim() && !finished {
		err = u.addStep(m.own)
		m.sent.output = u.sent.output // whose tail has moved on
	}
	if err := cmp.Or(err, u.addEvents(m.own), u.addFiles(m.own, finished)); err != nil {
		return err
	}
	if finished && !m.head.finished() {
		u.Remove = append(u.Remove, store.Prefix(u.head.data("step", "")), store.Prefix(u.head.data("asks", "")))
	}
	isQuiet := len(u.Put)+len(u.Remove) == 0 && u.head.Hole == m.head.Hole && !how.releasing && !how.whole
	if isQuiet && time.Since(u.sent.beat) < m.runs.link.Lease/signsPerLease {
		m.sent = u.sent
		return nil
	}
	u.sent.beat = time.Now()
	if !m.lost || finished {
		u.head = m.heldHere(u.head)
	}
	u.head.Held = !how.releasing
	u.Put = append(u.Put, u.head.record(), u.head.sign())
	if err := m.runs.link.Write(u.Change); err != nil {
		m.replaced = errors.Is(err, store.ErrConflict)
		return err
	}
	m.head, m.sent = u.head, u.sent
	for state, digest := range digests {
		state.sent = digest
	}
	return nil
}

func (m *run) addStates(u *update, digests map[*lockedState]string) {
	for _, state := range m.states {
		text := m.runs.readCopy(state.Path)
		if digest := code.Digest(text); text != nil && digest != state.sent {
			digests[state] = digest
			u.Put = append(u.Put, store.Record{Key: stateKey(state.Workspace), Value: text})
		}
	}
}

func (h head) log(step int) storelink.File {
	return storelink.File(h.data("step", fmt.Sprint(step), "log", ""))
}

func (h head) printed(step int) storelink.File {
	return storelink.File(h.data("step", fmt.Sprint(step), "printed", ""))
}

// grow adds the part of a file that follows its first so many bytes, and counts it.
func (u *update) grow(file storelink.File, size *int64, more []byte) {
	if len(more) > 0 {
		u.Put = append(u.Put, file.Part(*size, more))
		*size += int64(len(more))
	}
}

func (u *update) addStep(j *journal.Journal) error {
	last, found := step.ReadCheckpoint(j, step.LiveCheckpoint)
	if !found {
		return nil
	}
	number := last.Step.Number
	logPath, streamPath := last.Step.Traces(j)
	if number != u.sent.step {
		u.sent.step, u.sent.log, u.sent.printed = number, 0, 0
		u.Put = append(u.Put, store.Record{Key: u.head.data("step", "checkpoint"), Value: jsontree.Marshal(last.ForStore())})
	}
	if !last.Step.Logged {
		return nil
	}
	if u.sent.output == nil || u.sent.output.tail.Path != streamPath {
		u.sent.output = &output{tail: oplog.Tail{Path: streamPath}}
	}
	out := u.sent.output
	for _, event := range out.tail.Next() {
		out.text = fmt.Appendf(out.text, "%s\n", jsontree.Marshal(event))
	}
	u.grow(u.head.printed(number), &u.sent.printed, out.text[u.sent.printed:])
	more, err := storelink.Rest(logPath, u.sent.log)
	u.grow(u.head.log(number), &u.sent.log, more)
	return err
}

func (u *update) addEvents(j *journal.Journal) error {
	now, err := os.Stat(j.Path(journal.EventsFile))
	if err != nil {
		return err
	}
	// The owner writes them anew to take out a secret that it has learned late.
	if u.sent.anew || u.sent.eventsFile != nil && !os.SameFile(now, u.sent.eventsFile) {
		u.Remove = append(u.Remove, store.Prefix(u.head.data("events", "")))
		u.head.Edition++
		u.sent.events = 0
		u.sent.anew = false
	}
	u.sent.eventsFile = now
	more, err := storelink.Rest(j.Path(journal.EventsFile), u.sent.events)
	u.grow(u.head.events(), &u.sent.events, more)
	return err
}

// storedFiles are the patterns of the journal's other files that the store keeps.
var storedFiles = []string{journal.RequestFile, step.KeptCheckpoint, journal.KeptState, "diff-*", journal.Hole + "/[^.]*"}

// addFiles sends those that have changed. The result goes only if it was there before all else was read.
func (u *update) addFiles(j *journal.Journal, finished bool) error {
	var names []string
	if finished {
		names = append(names, journal.ResultFile)
	}
	for _, pattern := range storedFiles {
		found, _ := fs.Glob(os.DirFS(j.Path("")), pattern) // the patterns are valid
		names = append(names, found...)
	}
	before, seenBefore := u.head.Files, u.sent.seen
	u.head.Files = map[string]string{}
	u.head.Hole = j.Has(journal.Hole)
	u.sent.seen = map[string]fs.FileInfo{}
	for _, name := range names {
		info, err := os.Stat(j.Path(name))
		if err != nil {
			return err
		}
		u.sent.seen[name] = info
		u.head.Files[name] = before[name]
		if was := seenBefore[name]; was != nil && os.SameFile(info, was) && info.ModTime().Equal(was.ModTime()) {
			continue
		}
		text, err := os.ReadFile(j.Path(name))
		if err != nil {
			return err
		}
		u.head.Files[name] = code.Digest(text)
		if u.head.Files[name] != before[name] {
			u.Put = append(u.Put, store.Record{Key: u.head.fileKey(name), Value: text})
		}
	}
	for name := range before {
		if u.head.Files[name] == "" {
			u.Remove = append(u.Remove, store.Key(u.head.fileKey(name)))
		}
	}
	return nil
}
