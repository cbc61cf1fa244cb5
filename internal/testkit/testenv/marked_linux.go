package testenv

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// KillMarked kills the processes that have the entry in their environment, which a test has given to
// those that it started. They are all stopped first, so that none sees another end, as when a machine fails.
func KillMarked(entry string) {
	for found := true; found; {
		found = signalMarked(entry, syscall.SIGSTOP)
		signalMarked(entry, syscall.SIGKILL)
	}
}

func signalMarked(entry string, signal syscall.Signal) (found bool) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		var pid int
		_, _ = fmt.Sscanf(path, "/proc/%d", &pid)
		if env, _ := os.ReadFile(path); bytes.Contains(append([]byte{0}, env...), []byte("\x00"+entry+"\x00")) {
			found = syscall.Kill(pid, signal) == nil || found
		}
	}
	return found
}
