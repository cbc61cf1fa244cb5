package journal

import (
	"errors"
	"os"

	"github.com/tfrun-sdk/tfrun/internal/storelink"
)

// Runs is where a root module's runs are: a [Store], or the host's own database.
type Runs interface {
	Create(Info) (j *Journal, created bool, err error)
	Open(id string) (*Journal, error)
	List() ([]*Journal, error)
	Unsettled() ([]*Journal, error)
	Unname(*Journal) error
	Prune()
}

// Mirror ties a journal on this machine to a run in the host's database.
type Mirror interface {
	// Claim brings the files up to date, and takes the run if its owner has let go or is gone. Release
	// gives it up. Each returns the folder that has the journal from then on.
	Claim() (dir string, owned bool)
	Release() (dir string)
	// Lost reports whether the run that was claimed was cut off on another machine.
	Lost() bool
	// Silent reports whether its owner has given no sign since the journal was opened.
	Silent() bool
	// Follow fetches the events, now and at each Claim.
	Follow() error
	// Ask makes a file of that name appear in the owner's journal.
	Ask(name string) error
	// Sync returns once the database has all that the owner has written. With starting, an engine
	// is about to change things. Otherwise one has, and Sync waits for a database that is down.
	Sync(starting bool) error
	// Log gives the place for a step's log of operations.
	Log(step int) *storelink.Log
	// Lasting gives a path for a file that must outlast the journal's folder.
	Lasting(name string) string
}

// ErrUnsynced is the cause when a run has done its work, and the database does not have that yet.
var ErrUnsynced = errors.New("what it has done is on this machine, and goes to the store when that is back")

// Files in a journal, by which a host that is only attached asks the owner to stop the run.
const (
	CancelRequest = "cancel"
	ForceRequest  = "force"
)

// StateBefore is the journal's copy of the state before an edit.
const StateBefore = "before.tfstate"

// In returns the journal that is in dir, unowned. The folder need not have it yet.
func In(dir string, info Info) *Journal {
	j := at(dir)
	j.Info = info
	return j
}

// Begin starts a journal in dir, whose [Mirror] says who owns it.
func Begin(dir string, info Info) (*Journal, error) {
	j := at(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return j, j.begin(info)
}

// Ask sends the owner a request.
func (j *Journal) Ask(name string) error {
	if j.Mirror != nil {
		return j.Mirror.Ask(name)
	}
	return j.Write(name, nil)
}

// SyncBefore returns nil if an engine may start to change things. The journal may be nil.
func (j *Journal) SyncBefore() error { return j.sync(true) }

// SyncAfter returns nil once what the run has done cannot be lost with this machine. The journal may be nil.
func (j *Journal) SyncAfter() error { return j.sync(false) }

func (j *Journal) sync(starting bool) error {
	if j == nil || j.Mirror == nil {
		return nil
	}
	return j.Mirror.Sync(starting)
}
