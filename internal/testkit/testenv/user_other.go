//go:build !linux

package testenv

import (
	"os/exec"
)

func unprivileged(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	return cmd
}
