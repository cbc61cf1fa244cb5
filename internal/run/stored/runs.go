// Package stored keeps a root module's runs and states in the host's database. The keys of a space are:
//
//	run/ID            the run's head. Its stamp is its owner's, and its age that of the owner's last sign
//	old/ID            the head of a pruned run whose id a host chose
//	data/N/sign       changes its stamp with each write, so that a run is taken over only as it was read
//	data/N/files/…    the small files of its journal, and its hole
//	data/N/events/…   its events
//	data/N/step/…     the checkpoint, the log and the printed operations of a step, until the run has finished
//	data/N/asks/…     requests to stop
//	state/WORKSPACE   a state
//	lock/WORKSPACE    the last run that was to write it. It holds the lock until it has finished
//
// A run works on a journal on its own machine, as any other does, and its owner sends on what that gains.
// Every write expects the owner's stamp, so an owner that has been replaced can write nothing.
package stored

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/store"
)

// head says what a run is and how it stands. It is a stored format.
type head struct {
	Info journal.Info `json:"info"`
	// Data names the run's other records, whatever becomes of its id.
	Data string `json:"data"`
	// Held says that an owner is at work. Lease is that owner's, and Seen the time of its last write by its own clock.
	Held    bool          `json:"held,omitempty"`
	Lease   time.Duration `json:"lease"`
	Machine string        `json:"machine"`
	Seen    time.Time     `json:"seen"`
	// Files holds a digest of each file of the journal, and Hole says that it has one.
	Files map[string]string `json:"files,omitempty"`
	Hole  bool              `json:"hole,omitempty"`
	// Edition counts the times that the events have been written anew.
	Edition int `json:"edition,omitempty"`

	// These are its record's.
	key, stamp string
	age        time.Duration
}

func parseHead(record store.Record) (h head, err error) {
	if err := json.Unmarshal(record.Value, &h); err != nil {
		return h, fmt.Errorf("%w: %s in the store is not as it was written", journal.ErrDamaged, record.Key)
	}
	if h.Info.Format > journal.Format {
		return h, fmt.Errorf("%s in the store has format %d, and this tfrun reads format %d; use a newer one", record.Key, h.Info.Format, journal.Format)
	}
	h.key, h.stamp, h.age = record.Key, record.Stamp, record.Age
	return h, nil
}

func (h head) record() store.Record {
	return store.Record{Key: h.key, Value: jsontree.Marshal(h), Stamp: h.stamp}
}

func (h head) sign() store.Record {
	return store.Record{Key: h.data("sign"), Stamp: fmt.Sprint(h.Seen.UnixNano())}
}

// expect holds for as long as the run has the same owner.
func (h head) expect() map[string]string { return map[string]string{h.key: h.stamp} }

func (h head) finished() bool    { return h.Files[journal.ResultFile] != "" }
func (h head) needsRepair() bool { return h.Hole || h.Files[journal.KeptState] != "" }

func (h head) data(parts ...string) string { return "data/" + h.Data + "/" + strings.Join(parts, "/") }

func runKey(id string) string { return "run/" + url.PathEscape(id) }
func oldKey(id string) string { return "old/" + url.PathEscape(id) }

// Runs is one command's way to a space. It implements [journal.Runs].
type Runs struct {
	link   storelink.Link
	folder project.Folder
	// dir has the journals that this machine owns, and what it knows of the working copies.
	dir string
	// StartStandby, if set, starts a process that takes the run over if this one lets go of it too early.
	StartStandby func(id string) (dismiss func(needed bool), err error)

	// copies holds the journals that have been fetched. It is nil until one is.
	copies *scratch.Dir
	// failure is the first that the store has had.
	failure error
}

// New takes the folder of the root module's local journals. Call [Runs.Close] when the command has ended.
func New(link storelink.Link, folder project.Folder, journals string) *Runs {
	return &Runs{link: link, folder: folder, dir: localDir(journals)}
}

func localDir(journals string) string { return filepath.Join(journals, ".stored") }

// Close removes what has been fetched.
func (r *Runs) Close() { _ = r.copies.Remove() } // a later command removes what is left

// Err returns the first failure of the store. What was read before that may lack a run. The receiver may be nil.
func (r *Runs) Err() error {
	if r == nil {
		return nil
	}
	return r.failure
}

// fail notes and describes a failure of the store. It takes nil too.
func (r *Runs) fail(err error) error {
	if err == nil {
		return nil
	}
	err = diags.Failure(err, "Cannot use the store", "The cause: "+err.Error()+".")
	r.failure = cmp.Or(r.failure, err)
	return err
}

// readHead returns an error that is fs.ErrNotExist for an id that is free.
func (r *Runs) readHead(id string) (head, error) {
	for _, key := range []string{runKey(id), oldKey(id)} {
		record, err := r.link.Get(key)
		if err != nil {
			return head{}, r.fail(err)
		}
		if record.Key != "" {
			return parseHead(record)
		}
	}
	return head{}, fs.ErrNotExist
}

// heads returns the runs that have not been pruned, oldest first.
func (r *Runs) heads() (heads []head, err error) {
	records, err := r.link.Read(store.Prefix(runKey("")))
	for _, record := range records {
		h, err := parseHead(record)
		if err != nil {
			return nil, r.fail(err)
		}
		heads = append(heads, h)
	}
	slices.SortFunc(heads, func(a, b head) int { return a.Info.Started.Compare(b.Info.Started) })
	return heads, r.fail(err)
}

// Create implements [journal.Runs].
func (r *Runs) Create(info journal.Info) (j *journal.Journal, created bool, err error) {
	for {
		owner := &run{runs: r, head: head{Data: rand.Text(), key: runKey(info.ID), stamp: rand.Text()}}
		j, err := owner.begin(info)
		if !errors.Is(err, store.ErrConflict) {
			return j, err == nil, err
		}
		if j, err := r.Open(info.ID); !errors.Is(err, fs.ErrNotExist) {
			return j, false, err
		}
	}
}

// Open implements [journal.Runs].
func (r *Runs) Open(id string) (*journal.Journal, error) {
	h, err := r.readHead(id)
	if err != nil {
		return nil, err
	}
	return r.fetch(h)
}

// List implements [journal.Runs].
func (r *Runs) List() ([]*journal.Journal, error) { return r.list(func(head) bool { return true }) }

// Unsettled implements [journal.Runs].
func (r *Runs) Unsettled() ([]*journal.Journal, error) {
	return r.list(func(h head) bool { return !h.finished() || h.needsRepair() })
}

func (r *Runs) list(wanted func(head) bool) (journals []*journal.Journal, err error) {
	heads, err := r.heads()
	for _, h := range heads {
		if !wanted(h) {
			continue
		}
		j, err := r.fetch(h)
		if err != nil {
			return journals, err
		}
		journals = append(journals, j)
	}
	return journals, err
}

// Unname implements [journal.Runs].
func (r *Runs) Unname(j *journal.Journal) error {
	owner := j.Mirror.(*run)
	owner.stopSending()
	moved := owner.head
	moved.Info.ID = journal.NewID(j.Started)
	moved.Info.Named = false
	moved.Held = false
	moved.key = runKey(moved.Info.ID)
	return r.link.Write(store.Change{Expect: owner.head.expect(), Remove: []store.Range{store.Key(owner.head.key)}, Put: []store.Record{moved.record()}})
}

// Prune implements [journal.Runs]. What fails to go now goes after a later run.
func (r *Runs) Prune() {
	r.sweep()
	heads, _ := r.heads()
	heads = slices.DeleteFunc(heads, func(h head) bool { return !h.finished() || h.needsRepair() })
	for _, h := range heads[:max(len(heads)-journal.Keep, 0)] {
		change := store.Change{Expect: h.expect(), Remove: []store.Range{store.Key(h.key)}}
		if !h.Info.Named {
			change.Remove = append(change.Remove, store.Prefix(h.data()))
		} else {
			change.Remove = append(change.Remove, store.Prefix(h.data("events/")), store.Prefix(h.data("files", "diff-")))
			maps.DeleteFunc(h.Files, func(name, _ string) bool { return strings.HasPrefix(name, "diff-") })
			h.key = oldKey(h.Info.ID)
			change.Put = []store.Record{h.record()}
		}
		_ = r.link.Write(change)
	}
}

// keepLeftovers is how long this machine keeps what a result names, and what a run that was taken over has left.
const keepLeftovers = 30 * 24 * time.Hour

func (r *Runs) sweep() {
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		path := filepath.Join(r.dir, entry.Name())
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < keepLeftovers {
			continue
		}
		if stamp, isClaim := strings.CutPrefix(entry.Name(), claimPrefix); isClaim {
			heads, err := r.heads()
			if err != nil || slices.ContainsFunc(heads, func(h head) bool { return h.stamp == stamp && !h.finished() }) {
				continue
			}
		} else if !strings.HasPrefix(entry.Name(), lastingPrefix) {
			continue
		}
		_ = os.RemoveAll(path)
	}
}

// Busy reports whether a run of a store is going on among these journals, on this machine.
func Busy(journals string) bool {
	names, _ := fs.Glob(os.DirFS(localDir(journals)), claimPrefix+"*")
	return slices.ContainsFunc(names, func(name string) bool {
		j := journal.In(filepath.Join(localDir(journals), name), journal.Info{Format: journal.Format})
		defer j.Release()
		return !j.TryOwn() || step.Busy(j)
	})
}
