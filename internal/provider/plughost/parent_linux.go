package plughost

import (
	"os/exec"
	"runtime"
	"syscall"
)

// startAsDependant starts cmd so that it is killed if the host dies before release is called.
// Linux sends that signal when the starting thread ends, so no other goroutine may have the thread.
func startAsDependant(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	started, released := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		<-released
	}()
	return func() { close(released) }, <-started
}
