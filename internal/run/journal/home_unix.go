//go:build linux || darwin

package journal

import (
	"fmt"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

// markName is an extended attribute, which no configuration can read.
const markName = "user.tfrun.folder"

var validMark = regexp.MustCompile(`^[A-Z2-7]{26}$`)

func readMark(dir string) string {
	mark := make([]byte, 64)
	n, err := unix.Getxattr(dir, markName, mark)
	if err != nil || !validMark.Match(mark[:n]) {
		return ""
	}
	return string(mark[:n])
}

func writeMark(dir, mark string, replace bool) error {
	if replace {
		return unix.Setxattr(dir, markName, []byte(mark), unix.XATTR_REPLACE)
	}
	return unix.Setxattr(dir, markName, []byte(mark), unix.XATTR_CREATE)
}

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
