package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

// unprivileged prepares a program that refuses to run as root. Under root it gets
// a user namespace in which it has another id, and can still read root's cache.
func unprivileged(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if os.Geteuid() == 0 {
		const nobody = 65534
		ids := []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	}
	return cmd
}
