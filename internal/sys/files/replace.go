// Package files resolves paths as the operating system does, and replaces files safely.
package files

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// Replace writes the file at path so that a reader, or a crash, sees the old
// content or the new and never a part. It follows a symbolic link to the file.
// The content is never readable by more people than perm allows.
func Replace(path string, data []byte, perm fs.FileMode) error {
	return ReplaceWith(path, perm, writing(data))
}

func writing(data []byte) func(io.Writer) error {
	return func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	}
}

// ReplaceWith is [Replace] for content that is made as it is written. If write fails
// for a reason of its own, the part that it has written may take the old content's place.
func ReplaceWith(path string, perm fs.FileMode, write func(file io.Writer) error) (err error) {
	path = Physical(path)
	var file io.WriteCloser
	// Renaming over a device such as /dev/null would replace the device.
	if info, statErr := os.Lstat(path); statErr == nil && !info.Mode().IsRegular() {
		file, err = os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, perm)
	} else {
		file, err = atomicwriter.New(path, perm)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return err
	}
	// The new name is durable once its folder is. Not every system can sync a folder.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
	return nil
}
