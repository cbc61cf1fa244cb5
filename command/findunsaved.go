package command

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/run/journal"
)

// FindUnsavedState returns the path of a state that a run could not save, or of the log of
// an apply that was killed, in dir or below it, or "" if there is none. That is the only record of
// what the run did, so a host should look before it deletes a checkout. [Recover] saves it.
func FindUnsavedState(dir string) (found string, err error) {
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && (strings.HasSuffix(path, journal.KeptState) || filepath.Base(path) == journal.Hole) {
			found = path
			return fs.SkipAll
		}
		return err
	})
	return found, err
}
