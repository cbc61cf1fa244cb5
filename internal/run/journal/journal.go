// Package journal keeps the record of each run in a private folder:
//
//	ID/run.json       what the run is, and the format of the rest
//	ID/owner.lock     held by the one process that may write
//	ID/events.jsonl   the masked events, each with its place in the engine's stream
//	ID/request.json   digests of its variables and flags, if a host chose the id
//	ID/result.json    present once the run has finished
//	ID/unrepaired.tfrun/  the log of an apply that died, until it is repaired
//	ID/private/ all that is unmasked; removed when the run finishes
package journal

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/views"
)

// Format is the version of everything in a journal's folder. Format 1 has no checksums.
const Format = 2

// ErrDamaged is the cause when a run is known to exist, and nothing more can be read of it.
var ErrDamaged = errors.New("the run's journal is damaged")

// Info is what a run is.
type Info struct {
	Format    int       `json:"format"`
	ID        string    `json:"id"`
	Operation string    `json:"operation"`
	Workspace string    `json:"workspace"`
	Started   time.Time `json:"started"`
	// Named says that a host chose the id, which must then be remembered for ever.
	Named bool `json:"named"`
	// Checksum covers the other fields.
	Checksum uint32 `json:"checksum,omitempty"`
}

func (i Info) checksum() uint32 {
	i.Checksum = 0
	return crc32.ChecksumIEEE(jsontree.Marshal(i))
}

// Store is where one folder's journals are.
type Store struct {
	Dir string
	// Earlier is where earlier releases kept them, or "". Nothing new is put there.
	Earlier string
}

// Journal is one run's record.
type Journal struct {
	Info
	// Mirror is nil unless the run is kept in the host's database.
	Mirror Mirror
	dir    string
	owner  *flock.Flock
	events *os.File
}

func at(dir string) *Journal {
	return &Journal{dir: dir, owner: flock.New(filepath.Join(dir, "owner.lock"), flock.SetPermissions(0o600))}
}

// Path gives the place of one of the journal's files.
func (j *Journal) Path(name string) string {
	if j.Mirror != nil && name == StateBefore { // which a result names
		return j.Mirror.Lasting(name)
	}
	return filepath.Join(j.dir, name)
}

// Private is the folder for what holds secrets.
func (j *Journal) Private() string { return j.Path("private") }

// Has reports whether the journal has the file.
func (j *Journal) Has(name string) bool {
	return files.Exists(j.Path(name))
}

// Write replaces one of the journal's files.
func (j *Journal) Write(name string, data []byte) error {
	return files.Replace(j.Path(name), data, 0o600)
}

// Create starts a journal and owns it. If the id is taken it returns
// that run's journal instead, unowned, with created false.
func (s Store) Create(info Info) (j *Journal, created bool, err error) {
	for {
		if j, err := s.Open(info.ID); !errors.Is(err, fs.ErrNotExist) {
			return j, false, err
		}
		j = at(filepath.Join(s.Dir, info.ID))
		if err := os.MkdirAll(j.dir, 0o700); err != nil {
			return nil, false, err
		}
		owned, err := j.owner.TryLock()
		if err != nil {
			return nil, false, err
		}
		if owned {
			// Looked for again under the lock, which is what makes an id run once.
			if _, err := s.Open(info.ID); errors.Is(err, fs.ErrNotExist) {
				return j, true, j.begin(info)
			}
		}
		j.Release()
		time.Sleep(5 * time.Millisecond)
	}
}

func (j *Journal) begin(info Info) error {
	j.Info = info
	j.Format = Format
	j.Checksum = j.checksum()
	err := os.MkdirAll(j.Private(), 0o700)
	if err == nil {
		err = j.Resume(0)
	}
	if err == nil {
		err = j.Write(infoFile, jsontree.Marshal(j.Info))
	}
	if err != nil {
		j.Release()
	}
	return err
}

// NewID returns an id for a run that began then, and that no host has named.
func NewID(started time.Time) string {
	return started.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}

// Unname frees the id of a finished journal that the caller owns. The run stays, under a new id.
func (s Store) Unname(j *Journal) error {
	info := j.Info
	info.ID = NewID(j.Started)
	info.Named = false
	info.Checksum = info.checksum()
	moved := at(filepath.Join(s.Dir, info.ID))
	if err := os.Rename(j.dir, moved.dir); err != nil {
		return err
	}
	return moved.Write(infoFile, jsontree.Marshal(info))
}

// Open returns a run's journal, or an error that is fs.ErrNotExist.
func (s Store) Open(id string) (*Journal, error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id {
		return nil, fs.ErrNotExist
	}
	for _, root := range s.roots() {
		for _, dir := range []string{filepath.Join(root, id), filepath.Join(root, prunedDir, id)} {
			if j, err := open(dir); !errors.Is(err, fs.ErrNotExist) {
				return j, err
			}
		}
	}
	return nil, fs.ErrNotExist
}

func (s Store) roots() []string {
	return slices.DeleteFunc([]string{s.Dir, s.Earlier}, func(root string) bool { return root == "" })
}

const infoFile = "run.json"

func open(dir string) (*Journal, error) {
	j := at(dir)
	// This is looked at first: a run has its description before it has any event.
	events, _ := os.Stat(j.Path(EventsFile))
	began := events != nil && events.Size() > 0
	text, err := os.ReadFile(j.Path(infoFile))
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil && (!began || !errors.Is(err, fs.ErrNotExist) || !files.Exists(dir)) {
		return nil, err
	}
	err = json.Unmarshal(text, &j.Info)
	if err == nil && j.Format > Format {
		return nil, fmt.Errorf("the journal in %s has format %d, and this tfrun reads format %d; use a newer one", dir, j.Format, Format)
	}
	unchecked := j.Format == 1 && j.Checksum == 0
	if err != nil || !unchecked && j.Checksum != j.checksum() {
		return nil, fmt.Errorf("%w: %s is not as it was written", ErrDamaged, j.Path(infoFile))
	}
	return j, nil
}

// TryOwn takes the journal if its owner has let go or died.
func (j *Journal) TryOwn() (owned bool) {
	if j.Mirror != nil {
		j.dir, owned = j.Mirror.Claim()
		return owned
	}
	owned, _ = j.owner.TryLock() // a journal that cannot be locked can still be read
	return owned
}

// Release lets go of the journal.
func (j *Journal) Release() {
	if j.events != nil {
		j.events.Close()
		j.events = nil
	}
	j.owner.Close()
	if j.Mirror == nil {
		return
	}
	if dir := j.Mirror.Release(); dir != j.dir { // a run's own stays, since its view may still be writing a diff
		j.dir = dir
	}
}

// ResultFile holds the run's last event.
const ResultFile = "result.json"

// Settled reports whether the run has a whole result, and nothing is left to do for it.
func (j *Journal) Settled() bool { return j.Result() != nil && !files.Exists(j.Private()) }

// Finished reports whether the run has stored its result, which may since have been damaged.
func (j *Journal) Finished() bool { return j.Has(ResultFile) }

// Result returns the line that Finish stored, or nil.
func (j *Journal) Result() []byte { return j.Load(ResultFile) }

// Finish stores the run's last event. Only then does it remove the private
// folder, from which another host could still work the result out.
func (j *Journal) Finish(last []byte) error {
	if err := j.Store(ResultFile, last); err != nil {
		return err
	}
	return os.RemoveAll(j.Private())
}

// The operations that keep a journal, as a result names them. An edit and a test go by the engine's names.
const (
	Init    = "init"
	Plan    = "plan"
	Apply   = "apply"
	Destroy = "destroy"
	Recover = "recover"
)

// PollInterval is how often a process looks at what another writes.
const PollInterval = 50 * time.Millisecond

// StoredResult returns the run's result, without reading its events.
func (j *Journal) StoredResult() views.Result {
	if last, ok := views.Unmarshal(j.Result()).(views.Finished); ok {
		return last.Result
	}
	return views.Result{Status: views.Running, Workspace: j.Workspace}
}
