package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// behind returns the first of a process and its descendants that does not run the launcher, which passes no signal on.
func behind(launcher string, pid int) int {
	if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); launcher == "" || program != launcher {
		return pid
	}
	if below := childrenOf(pid); len(below) > 0 {
		return behind(launcher, below[0])
	}
	return pid
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}
