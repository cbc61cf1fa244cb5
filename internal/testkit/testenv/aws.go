package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
)

// emulator is moto, which stands in for AWS. Its server needs the two other packages.
var (
	emulator         = pin{"moto", "5.1.22"}
	emulatorPackages = []string{"flask", "flask-cors"}
)

// AWS starts an empty AWS emulator on loopback, and returns the environment variable that sends
// the provider's requests to it. The provider block needs a region and any keys.
func AWS(t testing.TB) string {
	t.Helper()
	port := fmt.Sprint(FreePort(t))
	cmd := exec.Command(Server(t, "moto_server"), "-H", "127.0.0.1", "-p", port)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "AWS_EC2_METADATA_DISABLED=true"}
	serve(t, cmd, os.Kill)
	Eventually(t, "the AWS emulator", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return "AWS_ENDPOINT_URL=http://127.0.0.1:" + port
}
