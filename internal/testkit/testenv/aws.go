package testenv

import (
	"fmt"
	"net"
	"os"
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
	Server(t, "moto_server")
	port := FreePort(t)
	serve(t, EmulatorCommand(t.TempDir(), port), os.Kill)
	Eventually(t, "the AWS emulator", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && conn.Close() == nil
	})
	return fmt.Sprint("AWS_ENDPOINT_URL=http://127.0.0.1:", port)
}
