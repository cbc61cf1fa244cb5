//go:build unix && !linux

package plughost

import "os/exec"

// startAsDependant only starts cmd, since this system has no signal for a parent's death.
func startAsDependant(cmd *exec.Cmd) (release func(), err error) { return func() {}, cmd.Start() }
