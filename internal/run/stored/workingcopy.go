package stored

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// workingCopy is a stored state as the engine sees it: the local backend's file. So the engine needs
// no server, and saves its state whatever becomes of its host or of the database. The file is there while a command uses it.
type workingCopy struct {
	runs            *Runs
	workspace, path string
	// marker is a file that says that the copy is tfrun's. It names the data of the run that may be writing it, if any.
	marker string
}

func (r *Runs) copyOf(state backend.Backend) workingCopy {
	return workingCopy{r, state.Workspace, state.StatePath, filepath.Join(r.dir, "state-"+code.Digest([]byte(state.Workspace)))}
}

// readCopy returns nil for a state that is missing or half written.
func (r *Runs) readCopy(path string) []byte {
	if text, err := r.folder.Bounds.ReadFile(path); err == nil && json.Valid(text) {
		return text
	}
	return nil
}

// inTurn keeps this machine's other commands from changing the copy meanwhile.
func (c workingCopy) inTurn(work func() error) error {
	turn := flock.New(c.marker + ".turn")
	defer turn.Close()
	if err := cmp.Or(os.MkdirAll(c.runs.dir, 0o700), turn.Lock()); err != nil {
		return err
	}
	return work()
}

// Borrow puts the state where the engine looks for it, until giveBack.
func (r *Runs) Borrow(state backend.Backend) (giveBack func(), err error) {
	c := r.copyOf(state)
	use := flock.New(c.marker + ".use")
	if err := c.inTurn(use.RLock); err != nil {
		return nil, err
	}
	giveBack = func() {
		use.Close()
		c.tidy("")
	}
	if err := r.Refresh(state); err != nil {
		giveBack()
		return nil, err
	}
	return giveBack, nil
}

// Refresh brings a state that has been borrowed up to date.
func (r *Runs) Refresh(state backend.Backend) error {
	_, err := r.copyOf(state).refresh("")
	return err
}

// refresh makes the copy what the store has, unless another run of this machine is writing it. Writer is the data of the run that is about to.
func (c workingCopy) refresh(writer string) (text []byte, err error) {
	bounds := c.runs.folder.Bounds
	err = c.inTurn(func() error {
		earlier, notOurs := os.ReadFile(c.marker)
		if len(earlier) > 0 {
			if holder, _, err := c.runs.holder(c.workspace); err != nil || holder != nil && holder.Data == string(earlier) {
				return err
			}
		}
		stored, err := c.runs.link.Get(stateKey(c.workspace))
		if err != nil {
			return c.runs.fail(err)
		}
		text = stored.Value
		present, err := bounds.ReadFile(c.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(present) > 0 && !bytes.Equal(present, text) {
			if err := c.setAside(present, notOurs != nil, string(earlier)); err != nil {
				return err
			}
		}
		if err := os.WriteFile(c.marker, []byte(writer), 0o600); err != nil {
			return err
		}
		return c.write(present, text, writer != "")
	})
	return text, err
}

// setAside keeps a copy that may have what the store lacks: that of a writer which was taken over.
func (c workingCopy) setAside(present []byte, foreign bool, writer string) error {
	if foreign {
		return report.InvalidArguments("The folder has a state of its own",
			"%s is not what the store has, and the run would write over it. Move it away. To put it into the store, then give it to command.StatePush.", c.path)
	}
	if writer == "" {
		return nil
	}
	return files.Replace(filepath.Join(c.runs.dir, lastingPrefix+writer+"-"+engine.StateFileName), present, 0o600)
}

// write also makes the workspace's folder if the workspace exists, or is about to.
func (c workingCopy) write(present, text []byte, writing bool) error {
	bounds := c.runs.folder.Bounds
	if c.workspace != engine.DefaultWorkspace {
		names, err := c.runs.Workspaces()
		if err != nil || !slices.Contains(names, c.workspace) {
			return err
		}
		folder, err := bounds.OpenRoot(filepath.Dir(c.path))
		if err != nil {
			return err
		}
		folder.Close()
	}
	switch {
	case bytes.Equal(present, text) && !writing: // a writer gets a new file, since the engine of one that was taken over may have the old one open
		return nil
	case len(text) > 0:
		return bounds.Replace(c.path, text, 0o600)
	}
	if err := bounds.Remove(c.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// tidy removes the copy, unless a command uses it or it has a writer other than this one. What stays is replaced by the next command.
func (c workingCopy) tidy(writer string) {
	_ = c.inTurn(func() error {
		if now, err := os.ReadFile(c.marker); err != nil || len(now) > 0 && string(now) != writer {
			return err
		}
		use := flock.New(c.marker + ".use")
		defer use.Close()
		if alone, _ := use.TryLock(); !alone {
			return os.WriteFile(c.marker, nil, 0o600)
		}
		bounds := c.runs.folder.Bounds
		_ = bounds.Remove(c.path + ".backup")
		if err := bounds.Remove(c.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if c.workspace != engine.DefaultWorkspace {
			_ = bounds.Remove(filepath.Dir(c.path))
		}
		return os.Remove(c.marker)
	})
}

// giveBackStates is for a run whose states the store has, or will never take.
func (m *run) giveBackStates() {
	if m.replaced && !m.own.Has(journal.KeptState) {
		return // the next command sets them aside
	}
	for _, state := range m.states {
		m.runs.copyOf(backend.Backend{Workspace: state.Workspace, StatePath: state.Path}).tidy(m.head.Data)
	}
}
