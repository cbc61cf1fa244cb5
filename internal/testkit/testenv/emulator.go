package testenv

import (
	"fmt"
	"os/exec"
)

// EmulatorCommand returns the command that serves the AWS emulator on a loopback port, for a program that is no test.
func EmulatorCommand(home string, port int) *exec.Cmd {
	cmd := exec.Command(emulator.binary("moto_server"), "-H", "127.0.0.1", "-p", fmt.Sprint(port))
	cmd.Dir = home
	cmd.Env = []string{"HOME=" + home, "AWS_EC2_METADATA_DISABLED=true"}
	return cmd
}
