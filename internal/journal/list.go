package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Keep is how many finished journals a folder keeps.
const Keep = 100

// KeptState is the file in which a journal holds a state that has no other copy.
const KeptState = "errored.tfstate"

// prunedDir holds the results of pruned runs whose ids a host chose.
const prunedDir = ".pruned"

// List returns the journals under root, oldest first, and an error for those
// that cannot be read.
func List(root string) ([]*Journal, error) {
	return list(root, func(*Journal) bool { return true })
}

// Unsettled is List for the journals that are unfinished or hold a kept state.
// It is cheap enough for the start of every run.
func Unsettled(root string) ([]*Journal, error) {
	return list(root, func(j *Journal) bool { return !j.Finished() || j.Has(KeptState) })
}

func list(root string, wanted func(*Journal) bool) ([]*Journal, error) {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var journals []*Journal
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		if !entry.IsDir() || !wanted(at(dir)) {
			continue
		}
		if j, openErr := open(dir); openErr == nil {
			journals = append(journals, j)
		} else if !errors.Is(openErr, fs.ErrNotExist) {
			err = errors.Join(err, openErr)
		}
	}
	slices.SortFunc(journals, func(a, b *Journal) int { return a.Started.Compare(b.Started) })
	return journals, err
}

// Prune removes the oldest finished journals beyond Keep. It never removes one
// that is unfinished or holds a kept state, and it keeps the result of a run
// whose id a host chose, so that the id cannot run again.
func Prune(root string) {
	if entries, _ := os.ReadDir(root); len(entries) <= Keep {
		return
	}
	finished, _ := list(root, func(j *Journal) bool { return j.Finished() && !j.Has(KeptState) })
	for _, j := range finished[:max(len(finished)-Keep, 0)] {
		// What fails to go now goes after a later run.
		if !j.Named {
			_ = os.RemoveAll(j.dir)
		} else if result := j.Result(); result != nil && j.Write(eventsFile, record(Own, result)) == nil &&
			os.MkdirAll(filepath.Join(root, prunedDir), 0o700) == nil {
			j.keepOnly("run.json", eventsFile, resultFile)
			_ = os.Rename(j.dir, filepath.Join(root, prunedDir, j.ID))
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
