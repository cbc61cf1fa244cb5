package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Keep is how many finished journals a folder keeps.
const Keep = 100

// KeptState is the file in which a journal holds a state that has no other copy.
const KeptState = "errored.tfstate"

// Hole is the folder of an apply that died before it had saved the state, until that is repaired.
const Hole = "unrepaired.tfrun"

// NeedsRepair reports whether the journal has the only record of something that its run did.
func (j *Journal) NeedsRepair() bool { return j.Has(KeptState) || j.Has(Hole) }

// RequestFile holds the digests of what a run with a chosen id was asked to do.
const RequestFile = "request.json"

// prunedDir holds the results of pruned runs whose ids a host chose.
const prunedDir = ".pruned"

// List returns the journals, oldest first, and an error for those
// that cannot be read.
func (s Store) List() ([]*Journal, error) {
	return s.list(func(*Journal) bool { return true })
}

// Unsettled is List for the journals that are unfinished or need repair.
// It is cheap enough for the start of every run.
func (s Store) Unsettled() ([]*Journal, error) {
	return s.list(func(j *Journal) bool { return !j.Finished() || files.Exists(j.Private()) || j.NeedsRepair() })
}

func (s Store) list(wanted func(*Journal) bool) (journals []*Journal, err error) {
	for _, root := range s.roots() {
		entries, listErr := os.ReadDir(root)
		if !errors.Is(listErr, fs.ErrNotExist) && !errors.Is(listErr, syscall.ENOTDIR) {
			err = errors.Join(err, listErr)
		}
		for _, entry := range entries {
			dir := filepath.Join(root, entry.Name())
			if !entry.IsDir() || !wanted(at(dir)) {
				continue
			}
			j, openErr := open(dir)
			if openErr == nil {
				journals = append(journals, j)
			} else if !errors.Is(openErr, fs.ErrNotExist) {
				err = errors.Join(err, openErr)
			}
		}
	}
	slices.SortFunc(journals, func(a, b *Journal) int { return a.Started.Compare(b.Started) })
	return journals, err
}

// Prune removes the oldest finished journals beyond Keep. It never removes one
// that is unfinished or needs repair, and it keeps the result of a run
// whose id a host chose, so that the id cannot run again.
func (s Store) Prune() {
	if entries, _ := os.ReadDir(s.Dir); len(entries) <= Keep {
		return
	}
	finished, _ := s.list(func(j *Journal) bool { return j.Finished() && !j.NeedsRepair() })
	for _, j := range finished[:max(len(finished)-Keep, 0)] {
		// What fails to go now goes after a later run.
		if !j.Named {
			_ = os.RemoveAll(j.dir)
			continue
		}
		pruned := filepath.Join(filepath.Dir(j.dir), prunedDir)
		if result := j.Result(); result != nil && j.Write(EventsFile, j.encode(AfterGap, result)) == nil && os.MkdirAll(pruned, 0o700) == nil {
			j.keepOnly(infoFile, EventsFile, ResultFile, RequestFile)
			_ = os.Rename(j.dir, filepath.Join(pruned, j.ID))
		}
	}
}

func (j *Journal) keepOnly(names ...string) {
	entries, _ := os.ReadDir(j.dir)
	for _, entry := range entries {
		if !slices.Contains(names, entry.Name()) {
			_ = os.RemoveAll(j.Path(entry.Name()))
		}
	}
}
