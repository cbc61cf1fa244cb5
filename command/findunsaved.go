package command

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/run/journal"
)

// FindUnsavedState returns the path of a state that a run could not save, in dir
// or below it, or "" if there is none. That file is the state's only copy, so a
// host should look before it deletes a checkout. [PushState] saves it.
func FindUnsavedState(dir string) (found string, err error) {
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, journal.KeptState) {
			found = path
			return fs.SkipAll
		}
		return err
	})
	return found, err
}
