package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

const canObserve = true

func pipeSize(pipe io.Writer) int {
	size := 1 << 20
	if file, ok := pipe.(syscall.Conn); ok {
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { size, _ = unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0) })
		}
	}
	return size
}

// findEngineBelow returns the process, or the one of its descendants, that is the engine itself. It returns 0 for none.
func findEngineBelow(pid int, cache string) int {
	for _, child := range childrenOf(pid) {
		if found := findEngineBelow(child, cache); found != 0 {
			return found
		}
	}
	if isEngineItself(fmt.Sprintf("/proc/%d/exe", pid), cache) {
		return pid
	}
	return 0
}

// inherited fits the lines of a process's status that its children inherit, and that limit what they can do.
var inherited = regexp.MustCompile(`(?m)^(Umask|Uid|Gid|Groups|Cap\w+|NoNewPrivs|Seccomp\w*):.*$`)

// confinement describes all that limits a process.
func confinement(proc string) string {
	status, _ := os.ReadFile(proc + "/status")
	parts := inherited.FindAllString(string(status), -1)
	for _, name := range []string{"cgroup", "limits", "attr/current"} {
		text, _ := os.ReadFile(proc + "/" + name)
		parts = append(parts, string(text))
	}
	for _, name := range []string{"root", "ns/mnt", "ns/net", "ns/user", "ns/pid", "ns/ipc", "ns/uts"} {
		target, _ := os.Readlink(proc + "/" + name)
		parts = append(parts, target)
	}
	return strings.Join(parts, "\n")
}

// surroundings returns a process's environment, and an error if it is confined otherwise than this one, or works outside dir.
func surroundings(pid int, dir string) (environ.Env, error) {
	proc := fmt.Sprint("/proc/", pid)
	text, err := os.ReadFile(proc + "/environ")
	if err != nil || len(text) == 0 {
		return nil, errors.New("the environment that the engine's wrapper gives it cannot be read")
	}
	env := environ.Env(strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00"))
	if confinement(proc) != confinement("/proc/self") {
		return env, errors.New("the engine's wrapper confines it")
	}
	actual, _ := os.Stat(proc + "/cwd")
	if wanted, err := os.Stat(dir); err != nil || actual == nil || !os.SameFile(actual, wanted) {
		return env, errors.New("the engine's wrapper starts it in another folder")
	}
	return env, nil
}
