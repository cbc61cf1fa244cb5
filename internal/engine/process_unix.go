//go:build unix

package engine

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// OwnSession keeps the signals of the host's terminal and group from a process.
func OwnSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func currentSession() int {
	session, _ := unix.Getsid(0) // it cannot fail for the caller
	return session
}

// holdWhileOpen locks the file that becomes the engine's stdout. The lock then
// lasts exactly as long as the engine, whatever becomes of its host or its pid.
func holdWhileOpen(stdout *os.File) error {
	return syscall.Flock(int(stdout.Fd()), syscall.LOCK_EX)
}

func isRunning(stdoutPath string, _ identity) bool {
	f, err := os.Open(stdoutPath)
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func interrupt(pid int) error { return syscall.Kill(pid, syscall.SIGINT) }

func killGroup(leader int) {
	_ = syscall.Kill(-leader, syscall.SIGKILL) // it fails when nothing is left
}
