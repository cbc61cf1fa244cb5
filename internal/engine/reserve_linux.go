package engine

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve gives the file the disk space to grow to size, and leaves its length as it is.
func reserve(file *os.File, size int64) error {
	err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
