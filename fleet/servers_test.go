//go:build servers

package fleet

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

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// temporalServer is a running Temporal.
type temporalServer struct {
	Address string
	Client  client.Client
	PID     int
}

// startTemporal starts a development server on loopback, which ends with the test.
func startTemporal(t testing.TB) temporalServer {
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
		if text := readText(output.Name()); t.Failed() {
			t.Logf("the end of Temporal's log:\n%s", text[max(len(text)-1000, 0):])
		}
	})
	// The server says where it is once its namespace exists.
	address := "127.0.0.1:" + port
	testenv.Eventually(t, "Temporal", func() bool { return strings.Contains(readText(output.Name()), "Server: ") })
	c, err := client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return temporalServer{address, c, cmd.Process.Pid}
}

// historyOf returns all of a workflow's history.
func historyOf(t testing.TB, c client.Client, workflowID, runID string) *historypb.History {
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

// readText returns a file's text, which is empty if there is no file.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// ledger is a folder in which resources record that they are created and destroyed.
type ledger string

// newLedger returns an empty ledger. Its removal releases whatever is still held.
func newLedger(t testing.TB) ledger { return ledger(t.TempDir()) }

// Resource is a block that writes "+name" when its creation begins, waits while it
// is held, and writes "-name" when it is destroyed.
func (l ledger) Resource(name string) string {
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
func (l ledger) Hold(t testing.TB, name string) (release func()) {
	testenv.Write(t, string(l), name+".hold", "")
	return func() { _ = os.Remove(filepath.Join(string(l), name+".hold")) }
}

// Entries returns what was written, in order.
func (l ledger) Entries() []string { return strings.Fields(readText(filepath.Join(string(l), "log"))) }

// Await waits for an entry.
func (l ledger) Await(t testing.TB, entry string) {
	t.Helper()
	testenv.Eventually(t, entry, func() bool { return strings.Contains(" "+l.String()+" ", " "+entry+" ") })
}

func (l ledger) String() string { return strings.Join(l.Entries(), " ") }
