package plughost

import (
	"os"
	"os/exec"
	"syscall"
)

// startTethered starts cmd where the console's interrupts miss it. Nothing here
// ends it with the host: only view plugins run on Windows, and they exit when
// their stream breaks.
func startTethered(cmd *exec.Cmd, _ bool) (untether func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return func() {}, cmd.Start()
}

func killTree(p *os.Process) { _ = p.Kill() }
