package engine

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// OwnSession keeps the signals of the host's terminal and group from a process.
func OwnSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

func currentSession() int { return 0 }

// holdWhileOpen has nothing to do: an open handle already keeps others out.
func holdWhileOpen(*os.File) error { return nil }

// isRunning asks for the engine's stdout with no other writer, which is refused
// while the engine has it open.
func isRunning(stdoutPath string, _ identity) bool {
	name, err := windows.UTF16PtrFromString(stdoutPath)
	if err != nil {
		return false
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	if err == nil {
		_ = windows.CloseHandle(handle)
	}
	return err == windows.ERROR_SHARING_VIOLATION //nolint:errorlint // an Errno, never wrapped
}

func interrupt(pid int) error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(pid))
}

// killGroup kills the engine alone: Windows has no signal that kills a group.
func killGroup(leader int) { kill(leader) }
