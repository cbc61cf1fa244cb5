//go:build unix

package broker

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// identify tells one file from another, and one content from the next: unlike
// the time of modification, the time of change cannot be set back.
func identify(path string) (fileIdentity, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return fileIdentity{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG && st.Mode&unix.S_IFMT != unix.S_IFDIR { // reading it might never end
		return fileIdentity{}, fmt.Errorf("%s is not a regular file", path)
	}
	return fileIdentity{
		node:    fmt.Sprint(st.Dev, st.Ino),
		content: fmt.Sprint(st.Size, st.Mtim.Nano(), st.Ctim.Nano()),
		changed: time.Unix(st.Ctim.Unix()),
	}, nil
}

// keepPrivate makes sure that only this user can reach what is in dir. If others
// could write there, nothing in it is trusted.
func keepPrivate(dir string) error {
	var st unix.Stat_t
	if err := unix.Stat(dir, &st); err != nil {
		return &fs.PathError{Op: "stat", Path: dir, Err: err}
	}
	switch {
	case int(st.Uid) != os.Geteuid():
		return fmt.Errorf("%s belongs to another user", dir)
	case st.Mode&0o022 != 0:
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		return os.Mkdir(dir, 0o700)
	case st.Mode&0o077 != 0:
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// detach gives a process a session of its own, so that signals to the host's group miss it.
func detach(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return nil
}
