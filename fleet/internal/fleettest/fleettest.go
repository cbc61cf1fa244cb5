// Package fleettest gives the fleet's tests a Temporal server, and roots whose
// applies can be counted and held.
package fleettest

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/tfrun-sdk/tfrun/internal/testenv"
)

// Server is a running Temporal.
type Server struct {
	Address string
	Client  client.Client
	PID     int
}

// Temporal starts a development server on loopback, which ends with the test.
func Temporal(t testing.TB) Server {
	t.Helper()
	port, home := fmt.Sprint(testenv.FreePort(t)), t.TempDir()
	cmd := exec.Command(testenv.Server(t, "temporal"), "server", "start-dev", "--headless", "--ip=127.0.0.1", "--port="+port,
		"--log-level=error", "--dynamic-config-value=frontend.enableServerVersionCheck=false")
	cmd.Env = []string{"HOME=" + home, "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	output, err := os.Create(filepath.Join(home, "server.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if text := Read(output.Name()); t.Failed() {
			t.Logf("the end of Temporal's log:\n%s", text[max(len(text)-1000, 0):])
		}
	})
	// The server says where it is once its namespace exists.
	address := "127.0.0.1:" + port
	testenv.Eventually(t, "Temporal", func() bool { return strings.Contains(Read(output.Name()), "Server: ") })
	c, err := client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return Server{address, c, cmd.Process.Pid}
}

// History returns all of a workflow's history.
func History(t testing.TB, c client.Client, workflowID, runID string) *historypb.History {
	t.Helper()
	var history historypb.History
	for events := c.GetWorkflowHistory(t.Context(), workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			t.Fatal(err)
		}
		history.Events = append(history.Events, event)
	}
	return &history
}

// Read returns a file's text, which is empty if there is no file.
func Read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// Ledger is a folder in which resources record that they are created and destroyed.
type Ledger string

// NewLedger returns an empty ledger. Its removal releases whatever is still held.
func NewLedger(t testing.TB) Ledger { return Ledger(t.TempDir()) }

// Resource is a block that writes "+name" when its creation begins, waits while it
// is held, and writes "-name" when it is destroyed.
func (l Ledger) Resource(name string) string {
	return fmt.Sprintf(`
resource "terraform_data" %[2]q {
  provisioner "local-exec" {
    command = "cd '%[1]s'; echo +%[2]s >> log; while [ -e %[2]s.hold ]; do sleep 0.1; done"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo -%[2]s >> '%[1]s/log'"
  }
}
`, string(l), name)
}

// Hold keeps a resource's creation from ending until release is called.
func (l Ledger) Hold(t testing.TB, name string) (release func()) {
	testenv.Write(t, string(l), name+".hold", "")
	return func() { _ = os.Remove(filepath.Join(string(l), name+".hold")) }
}

// Entries returns what was written, in order.
func (l Ledger) Entries() []string { return strings.Fields(Read(filepath.Join(string(l), "log"))) }

// Await waits for an entry.
func (l Ledger) Await(t testing.TB, entry string) {
	t.Helper()
	testenv.Eventually(t, entry, func() bool { return strings.Contains(" "+l.String()+" ", " "+entry+" ") })
}

func (l Ledger) String() string { return strings.Join(l.Entries(), " ") }
