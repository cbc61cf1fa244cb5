// Package files resolves paths as the operating system does, and replaces files safely.
package files

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// Replace writes the file at path so that a reader, or a crash, sees the old
// content or the new and never a part. It follows a symbolic link to the file.
// The content is never readable by more people than perm allows.
func Replace(path string, data []byte, perm fs.FileMode) error {
	path = Physical(path)
	// Renaming over a device such as /dev/null would replace the device.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, perm)
	}
	if err := atomicwriter.WriteFile(path, data, perm); err != nil {
		return err
	}
	// The new name is durable once its folder is. Not every system can sync a folder.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
	return nil
}
