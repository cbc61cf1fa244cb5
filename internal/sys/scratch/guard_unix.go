//go:build unix

package scratch

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// watchdog waits for a line. The end of its input comes first only when the host has died.
// An engine that is still at work may write there once more, so it tries for a while.
const watchdog = `read done || for pause in 0 1 5 30; do sleep $pause; rm -rf -- "$1" && break; done`

// guard is a running watchdog. A nil one does nothing.
type guard struct {
	watcher *exec.Cmd
	input   *os.File
}

// startGuard returns nil if it fails, which leaves the folder to a sweep.
func startGuard(path string) *guard {
	watcher := exec.Command("/bin/sh", "-c", watchdog, "tfrun-watchdog", path)
	watcher.Dir = "/"
	watcher.Env = []string{"PATH=/usr/bin:/bin"}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, input, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer output.Close()
	watcher.Stdin = output
	if watcher.Start() != nil {
		input.Close()
		return nil
	}
	return &guard{watcher, input}
}

func (g *guard) stop() {
	if g != nil {
		fmt.Fprintln(g.input)
		g.input.Close()
		_ = g.watcher.Wait()
	}
}

func (g *guard) passOn() {
	if g != nil {
		_, _ = syscall.Dup(int(g.input.Fd())) // the copy stays open across exec
	}
}
