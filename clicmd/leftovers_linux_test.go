package clicmd_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// withOwnTemp gives the folder's commands a temporary folder of their own, and returns a test for its being empty.
func withOwnTemp(f *folder) (isEmpty func() bool) {
	temp := f.t.TempDir()
	f.env = append(f.env, "TMPDIR="+temp)
	return func() bool {
		entries, err := os.ReadDir(temp)
		return err == nil && len(entries) == 0
	}
}

func TestAClosedTerminalLeavesNoPlans(t *testing.T) {
	t.Parallel()
	f := newFolder(t, testenv.OpenTofu, `resource "terraform_data" "a" {}`)
	isEmpty := withOwnTemp(&f)
	for _, end := range []func(*exec.Cmd, *terminal){
		func(_ *exec.Cmd, term *terminal) { fmt.Fprint(term, "\x04") }, // the end of input, as at a hang-up
		func(host *exec.Cmd, _ *terminal) { _ = host.Process.Kill() },
	} {
		host := f.command("all", "apply")
		term := startOnTerminal(t, host)
		term.await("Apply the changes in 1 root?")
		if isEmpty() {
			t.Fatal("the plans are somewhere else")
		}
		end(host, term)
		_ = host.Process.Signal(syscall.SIGHUP)
		testenv.Eventually(t, "the plans' removal", isEmpty)
		_ = host.Wait()
	}
}

const encrypted = `
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "a passphrase for the test"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}
`

func TestSplitNeverStoresAnEncryptedStateInTheClear(t *testing.T) {
	t.Parallel()
	const stays, moves = `resource "terraform_data" "stays" {}` + "\n", `resource "random_password" "moves" { length = 20 }`
	server := testenv.NewHTTPBackend(t)
	f := newFolder(t, testenv.OpenTofu, server.Block()+encrypted+stays+moves)
	isEmpty := withOwnTemp(&f)
	f.run("apply", "-auto-approve")
	destination := testenv.Dir(t, encrypted+moves)
	testenv.Write(t, f.dir, "main.tf", server.Block()+encrypted+stays)
	inTheClear := func(variable string) string {
		found, _ := exec.Command("grep", "-rl", "schema_version", environ.Env(f.env).Get(variable)).Output()
		return string(found)
	}

	host := f.command("split", "-move-state", destination)
	startOnTerminal(t, host).await("Move 1 object")
	if found := inTheClear("TMPDIR"); found != "" || isEmpty() {
		t.Errorf("during the rehearsal these are in the clear: %s", found)
	}
	_ = host.Process.Kill()
	_ = host.Wait()
	testenv.Eventually(t, "the rehearsal's removal", isEmpty)

	out, status := f.run("split", "-move-state", "-auto-approve", "-json", destination)
	if found := inTheClear("TFRUN_STATE_DIR"); status != 0 || found != "" || !strings.Contains(out, "state-backups") {
		t.Errorf("these are in the clear: %s; the status is %d after %s", found, status, out)
	}
}

func TestManyRootsCarryOnAfterAKillInThePlanStep(t *testing.T) {
	t.Parallel()
	f := newFolder(t, testenv.Terraform, `
data "local_command" "slow" {
  command   = "sh"
  arguments = ["-c", "[ -e waiting ] || { touch waiting; sleep 60; }"]
}
resource "terraform_data" "a" {}`)
	host := f.command("all", "apply", "-auto-approve", "-run-id=once")
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the plan", func() bool { return files.Exists(filepath.Join(f.dir, "waiting")) })
	killTree(host.Process.Pid)
	_ = host.Wait()
	if out, status := f.run("all", "apply", "-auto-approve", "-run-id=once"); status != 0 || !strings.Contains(out, "1 added") {
		t.Errorf("exit status %d after:\n%s", status, out)
	}
}

func TestHugeFilesAreRefusedUnread(t *testing.T) {
	t.Parallel()
	f := newFolder(t, testenv.OpenTofu, `resource "terraform_data" "a" {}`)
	f.run("all", "plan", "-out-dir=.plans")
	saved, _ := filepath.Glob(filepath.Join(f.dir, ".plans", "*.tfplan"))
	for _, c := range []struct {
		path string
		args []string
	}{{saved[0], []string{"all", "apply", "-json", ".plans"}}, {filepath.Join(f.dir, "main.tf"), []string{"moves", "-json"}}} {
		if err := os.Truncate(c.path, 4<<30); err != nil {
			t.Fatal(err)
		}
		host := f.command(c.args...)
		out, _ := host.Output()
		if peak := host.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10; !bytes.Contains(out, []byte("larger than the limit")) || peak > 1000 {
			t.Errorf("%v took %d MiB, and gave %s", c.args, peak, out)
		}
	}
}
