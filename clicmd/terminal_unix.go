//go:build unix

package clicmd

import (
	"os"

	"golang.org/x/sys/unix"
)

// inForeground reports whether the process has a terminal, and may read from it.
func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // it cannot fail for the caller
	return err == nil && group == own
}
