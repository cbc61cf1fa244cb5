package stored

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
)

// fetched is a copy of a run's journal, in a temporary folder.
type fetched struct {
	dir string
	// whole says that it has the events and the large files too.
	whole bool
	// files holds the digests of those that it has. The events have this size, and are of this edition.
	files   map[string]string
	size    int64
	edition int
}

// fetch returns a journal that has the run's small files.
func (r *Runs) fetch(h head) (*journal.Journal, error) {
	m := &run{runs: r, head: h, first: h.Seen}
	if err := m.refresh(); err != nil {
		return nil, r.fail(err)
	}
	j := journal.In(m.copy.dir, h.Info)
	j.Mirror = m
	return j, nil
}

func (h head) events() storelink.File {
	return storelink.File(h.data("events", fmt.Sprint(h.Edition), ""))
}

func (h head) fileKey(name string) string { return h.data("files", url.PathEscape(name)) }

// refresh makes the copy what the head says. The result comes last, since nothing follows it.
func (m *run) refresh() error {
	c, h := &m.copy, m.head
	if c.dir == "" {
		if err := m.makeCopy(); err != nil {
			return err
		}
	}
	if h.Hole {
		if err := os.MkdirAll(filepath.Join(c.dir, journal.Hole), 0o700); err != nil {
			return err
		}
	} else {
		_ = os.RemoveAll(filepath.Join(c.dir, journal.Hole)) // it has been repaired
	}
	if c.whole {
		if err := m.fetchEvents(); err != nil {
			return err
		}
	}
	for name := range c.files {
		if h.Files[name] == "" {
			_ = os.Remove(filepath.Join(c.dir, name))
			delete(c.files, name)
		}
	}
	for name := range h.Files {
		isLarge := strings.HasPrefix(name, journal.Hole) || strings.HasPrefix(name, "diff-")
		if name != journal.ResultFile && (c.whole || !isLarge) {
			if err := m.fetchFile(name); err != nil {
				return err
			}
		}
	}
	return m.fetchFile(journal.ResultFile)
}

func (m *run) makeCopy() (err error) {
	if m.runs.copies == nil {
		m.runs.copies, err = scratch.New()
	}
	if err == nil {
		m.copy.dir, err = os.MkdirTemp(m.runs.copies.Path, "run-")
	}
	m.copy.files = map[string]string{}
	return err
}

func (m *run) fetchFile(name string) error {
	digest := m.head.Files[name]
	if digest == m.copy.files[name] {
		return nil
	}
	record, err := m.runs.link.Get(m.head.fileKey(name))
	if err != nil || record.Key == "" { // it has been removed since the head was read
		return err
	}
	if !filepath.IsLocal(name) {
		return journal.ErrDamaged
	}
	m.copy.files[name] = digest
	return os.WriteFile(filepath.Join(m.copy.dir, name), record.Value, 0o600)
}

func (m *run) fetchEvents() error {
	c, path := &m.copy, filepath.Join(m.copy.dir, journal.EventsFile)
	if c.edition != m.head.Edition {
		all, err := m.head.events().Read(m.runs.link, 0)
		if err != nil {
			return err
		}
		c.edition, c.size = m.head.Edition, int64(len(all))
		return files.Replace(path, all, 0o600)
	}
	more, err := m.head.events().Read(m.runs.link, c.size)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(more, c.size)
	c.size += int64(len(more))
	return errors.Join(err, file.Close())
}

// reread brings the head and the copy up to date. Present is false for a run that has lost its id to a retry.
func (m *run) reread() (present bool, err error) {
	now, err := m.runs.readHead(m.head.Info.ID)
	present = err == nil && now.Data == m.head.Data
	switch {
	case present:
		m.head = now
	case err == nil || errors.Is(err, fs.ErrNotExist):
		m.head.Files = map[string]string{journal.ResultFile: "whichever it has"}
	default:
		return false, err
	}
	return present, m.runs.fail(m.refresh())
}

// restoreStep gives the copy what a lost machine had sent of its last step.
func (m *run) restoreStep(lost head) error {
	j := journal.In(m.copy.dir, lost.Info)
	record, err := m.runs.link.Get(lost.data("step", "checkpoint"))
	if err := cmp.Or(err, os.MkdirAll(j.Private(), 0o700)); err != nil || record.Key == "" {
		return err
	}
	var last step.Checkpoint
	if err := json.Unmarshal(record.Value, &last); err != nil {
		return err
	}
	log, logErr := lost.log(last.Step.Number).Read(m.runs.link, 0)
	printed, printedErr := lost.printed(last.Step.Number).Read(m.runs.link, 0)
	if err := cmp.Or(logErr, printedErr); err != nil {
		return err
	}
	return last.PutInto(j, log, printed, lost.Seen)
}
