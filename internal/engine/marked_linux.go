package engine

import (
	"bytes"
	"cmp"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// marked lists the processes that inherited the marker.
func marked(id identity) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || id.Marker == "" {
			continue
		}
		env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		if bytes.Contains(env, []byte(markerName+"="+id.Marker+"\x00")) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// findLeader also finds an engine whose host died before it could record the pid.
func findLeader(id identity) int {
	for _, pid := range marked(id) {
		if session, _ := unix.Getsid(pid); id.PID == pid || id.PID == 0 && session == pid {
			return pid
		}
	}
	return 0
}

// killMarked spares a daemon that a provisioner put in a session of its own.
func killMarked(id identity) {
	for _, pid := range marked(id) {
		if session, _ := unix.Getsid(pid); id.PID == 0 || session == cmp.Or(id.Session, id.PID) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
