//go:build linux || darwin

package journal

import (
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
