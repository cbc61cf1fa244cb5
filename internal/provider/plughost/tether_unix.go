//go:build unix

package plughost

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// watchdog reads a process ID, then waits for a second line. The end of its
// input comes first only when the host has died. Linux's parent-death signal covers the
// moment before the watchdog has the ID. Alone, it would spare the child's own children.
const watchdog = `read pid && { read done || kill -s KILL -- "-$pid" || kill -s KILL "$pid"; }`

// startTethered starts cmd in a session of its own, like the engine, so that
// the terminal's signals miss it. If the host dies before untether is called,
// cmd and all that it started are killed. One that shares the terminal has no
// group of its own, and is killed alone.
func startTethered(cmd *exec.Cmd, terminal bool) (untether func(), err error) {
	watcher := exec.Command("/bin/sh", "-c", watchdog, "tfrun-watchdog")
	watcher.Dir = "/"
	watcher.Env = []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := watcher.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watcher.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !terminal}
	releaseThread, err := startAsDependant(cmd)
	release := func() {
		releaseThread()
		_ = input.Close()
		_ = watcher.Wait()
	}
	if err != nil {
		release()
		return nil, err
	}
	fmt.Fprintln(input, cmd.Process.Pid)
	return func() {
		fmt.Fprintln(input)
		release()
	}, nil
}

func killTree(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
	_ = p.Kill()
}
