package clicmd_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// terminal takes what is typed, and keeps all that a program has written to it.
type terminal struct {
	*os.File
	t      *testing.T
	mu     sync.Mutex
	screen []byte
}

func startOnTerminal(t *testing.T, host *exec.Cmd) *terminal {
	file, err := pty.StartWithSize(host, &pty.Winsize{Rows: 40, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	term := &terminal{File: file, t: t}
	go func() {
		for chunk := make([]byte, 4096); ; {
			n, err := file.Read(chunk)
			term.mu.Lock()
			term.screen = append(term.screen, chunk[:n]...)
			term.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return term
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.screen)
}

func (term *terminal) shows(text string) bool { return strings.Contains(term.text(), text) }

func (term *terminal) await(text string) {
	testenv.Eventually(term.t, text, func() bool { return term.shows(text) })
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	f := newFolder(t, testenv.Terraform, waiting)
	host := f.command("apply")
	terminal := startOnTerminal(t, host)

	terminal.await("var.pw")
	time.Sleep(200 * time.Millisecond) // echo goes off just after the prompt
	fmt.Fprintln(terminal, "typed-password")
	terminal.await("Only 'yes'")
	fmt.Fprintln(terminal, "yes")
	terminal.await("Applying: 1 of 2 done, 1 running")
	terminal.await("1s create  terraform_data.slow")
	fmt.Fprint(terminal, "\x03")
	terminal.await("The run was cancelled")
	if _ = host.Wait(); host.ProcessState.ExitCode() != 1 || terminal.shows("typed-password") || !terminal.shows("\x1b[32m") || terminal.shows("Two interrupts") {
		t.Errorf("exit status %d after:\n%s", host.ProcessState.ExitCode(), terminal.text())
	}
}

func TestAnApplyOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	f := newFolder(t, testenv.OpenTofu, `
resource "null_resource" "first" {}
data "local_command" "slow" {
  command    = "sh"
  arguments  = ["-c", "touch waiting; until [ -e go ]; do sleep 0.05; done"]
  depends_on = [null_resource.first]
}
resource "null_resource" "last" { depends_on = [data.local_command.slow] }`)
	host := f.command("apply", "-auto-approve")
	terminal := startOnTerminal(t, host)
	testenv.Eventually(t, "the apply", func() bool { return files.Exists(filepath.Join(f.dir, "waiting")) })
	_ = host.Process.Kill() // as the leader of the terminal's session, it hangs up on all the rest
	_ = host.Wait()
	terminal.Close()
	testenv.Write(t, f.dir, "go", "")
	if out, status := f.run("attach"); status != 0 || !strings.Contains(out, "2 added") {
		t.Errorf("exit status %d after:\n%s", status, out)
	}
}

func TestManyRootsOnATerminal(t *testing.T) {
	t.Parallel()
	f := newFolder(t, testenv.OpenTofu, "")
	testenv.Write(t, f.dir, "one/main.tf", waiting)
	testenv.Write(t, f.dir, "two/main.tf", waiting)
	host := f.command("all", "apply", "-var=pw=password", "one", "two")
	terminal := startOnTerminal(t, host)
	terminal.await("Apply the changes in 2 roots?")
	fmt.Fprintln(terminal, "yes")
	terminal.await("apply   one: 1 of 2 done, 1 running")
	terminal.await("apply   two: 1 of 2 done, 1 running")
	fmt.Fprint(terminal, "\x03")
	terminal.await("two   cancelled")
	if _ = host.Wait(); host.ProcessState.ExitCode() != 1 || !terminal.shows("The command was cancelled") {
		t.Errorf("exit status %d after:\n%s", host.ProcessState.ExitCode(), terminal.text())
	}
}
