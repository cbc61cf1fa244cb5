// Package journal keeps the record of each run in a private folder:
//
//	ID/run.json       what the run is, and the format of the rest
//	ID/owner.lock     held by the one process that may write
//	ID/events.jsonl   the masked events, each with its place in the engine's stream
//	ID/result.json    present once the run has finished
//	ID/private/       all that is unmasked; removed when the run finishes
package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/atomicfile"
)

// Format is the version of everything in a journal's folder.
const Format = 1

// Info is what a run is.
type Info struct {
	Format    int       `json:"format"`
	ID        string    `json:"id"`
	Operation string    `json:"operation"`
	Workspace string    `json:"workspace"`
	Started   time.Time `json:"started"`
	// Named says that a host chose the id, which must then be remembered for ever.
	Named bool `json:"named"`
}

// Journal is one run's record.
type Journal struct {
	Info
	dir    string
	owner  *flock.Flock
	events *os.File
}

func at(dir string) *Journal {
	return &Journal{dir: dir, owner: flock.New(filepath.Join(dir, "owner.lock"), flock.SetPermissions(0o600))}
}

// Path gives the place of one of the journal's files.
func (j *Journal) Path(name string) string { return filepath.Join(j.dir, name) }

// Private is the folder for what holds secrets.
func (j *Journal) Private() string { return j.Path("private") }

// Has reports whether the journal has the file.
func (j *Journal) Has(name string) bool {
	_, err := os.Stat(j.Path(name))
	return err == nil
}

// Write replaces one of the journal's files.
func (j *Journal) Write(name string, data []byte) error {
	return atomicfile.Write(j.Path(name), data, 0o600)
}

// Create starts a journal under root and owns it. If the id is taken it returns
// that run's journal instead, unowned, with created false.
func Create(root string, info Info) (j *Journal, created bool, err error) {
	for {
		if j, err := Open(root, info.ID); !errors.Is(err, fs.ErrNotExist) {
			return j, false, err
		}
		j = at(filepath.Join(root, info.ID))
		if err := os.MkdirAll(j.dir, 0o700); err != nil {
			return nil, false, err
		}
		owned, err := j.owner.TryLock()
		if err != nil {
			return nil, false, err
		}
		if owned {
			// Looked for again under the lock, which is what makes an id run once.
			if _, err := Open(root, info.ID); errors.Is(err, fs.ErrNotExist) {
				return j, true, j.begin(info)
			}
		}
		j.Release()
		time.Sleep(5 * time.Millisecond)
	}
}

func (j *Journal) begin(info Info) error {
	j.Info, j.Format = info, Format
	text, _ := json.Marshal(j.Info)
	err := os.MkdirAll(j.Private(), 0o700)
	if err == nil {
		err = j.Resume(0)
	}
	if err == nil {
		err = j.Write("run.json", text)
	}
	if err != nil {
		j.Release()
	}
	return err
}

// Open returns a run's journal, or an error that is fs.ErrNotExist.
func Open(root, id string) (*Journal, error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id {
		return nil, fs.ErrNotExist
	}
	j, err := open(filepath.Join(root, id))
	if errors.Is(err, fs.ErrNotExist) {
		return open(filepath.Join(root, prunedDir, id))
	}
	return j, err
}

func open(dir string) (*Journal, error) {
	j := at(dir)
	text, err := os.ReadFile(j.Path("run.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &j.Info); err != nil {
		return nil, fmt.Errorf("the journal in %s is damaged: %w", dir, err)
	}
	if j.Format != Format {
		return nil, fmt.Errorf("the journal in %s has format %d, and this tfrun reads format %d; use a newer one", dir, j.Format, Format)
	}
	return j, nil
}

// TryOwn takes the journal if its owner has let go or died.
func (j *Journal) TryOwn() bool {
	owned, _ := j.owner.TryLock() // a journal that cannot be locked can still be read
	return owned
}

// Release lets go of the journal.
func (j *Journal) Release() {
	if j.events != nil {
		j.events.Close()
		j.events = nil
	}
	j.owner.Close()
}

// Finished reports whether the run has its result.
func (j *Journal) Finished() bool { return j.Has(resultFile) }

const resultFile = "result.json"

// Result returns the line that Finish stored, or nil.
func (j *Journal) Result() []byte {
	line, _ := os.ReadFile(j.Path(resultFile))
	return line
}

// Finish removes the private folder and stores the run's last event.
func (j *Journal) Finish(last []byte) error {
	return errors.Join(os.RemoveAll(j.Private()), j.Write(resultFile, last))
}
