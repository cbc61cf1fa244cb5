//go:build unix

package statedir

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// makePrivate makes a folder that this user owns and can write, and that no other can.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var info unix.Stat_t
	if err := unix.Stat(dir, &info); err != nil || int(info.Uid) != os.Geteuid() || info.Mode&0o002 != 0 {
		return fmt.Errorf("%s is not this user's own", dir)
	}
	return unix.Access(dir, unix.W_OK)
}
