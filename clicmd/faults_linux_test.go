package clicmd_test

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

var (
	faultRounds = flag.Int("fault-rounds", 18, "rounds of TestRandomFaults on each engine")
	faultSeed   = flag.Uint64("fault-seed", 1, "seed of TestRandomFaults")
)

// Each resource leaves a file, as a witness that does not depend on tfrun.
const witnessed = `
resource "terraform_data" "a" {
  count = 4
  provisioner "local-exec" { command = "sleep 0.0${count.index * 2}; touch 'made.terraform_data.a[${count.index}]'" }
}
resource "terraform_data" "b" {
  count = 2
  input = terraform_data.a[count.index].id
  provisioner "local-exec" { command = "sleep 0.05; touch 'made.terraform_data.b[${count.index}]'" }
}
output "done" { value = length(terraform_data.b) }`

// processesIn lists the live processes whose working directory is dir.
func processesIn(dir string) (found []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == dir {
			found = append(found, link)
		}
	}
	return found
}

func TestRandomFaults(t *testing.T) {
	t.Parallel()
	faults := []string{"kill", "hangup", "interrupt", "interrupt and kill", "close stdout", "stall stdout"}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		random := rand.New(rand.NewPCG(*faultSeed, uint64(len(e.Name))))
		tally := map[string]int{}
		for round := range *faultRounds {
			// The moment is so many lines into the stream and then a pause, so that it
			// covers every stage of a run on a machine of any speed.
			fault, lines, pause := faults[round%len(faults)], 1+random.IntN(44), time.Duration(random.IntN(60))*time.Millisecond
			t.Run(fmt.Sprintf("%d %s at line %d", round, fault, lines), func(t *testing.T) {
				tally[fault+": "+string(faultRound(t, e, fault, lines, pause))]++
			})
		}
		t.Log(tally)
	})
}

func faultRound(t *testing.T, e testenv.Engine, fault string, lines int, pause time.Duration) views.Status {
	server := testenv.NewHTTPBackend(t)
	f := newFolder(t, e, server.Block()+witnessed)
	host := f.command("apply", "-auto-approve", "-json")
	host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // signals go to the group, as a terminal's do
	stdout, err := host.StdoutPipe()
	if err = errors.Join(err, host.Start()); err != nil {
		t.Fatal(err)
	}
	// So small that a reader who stalls blocks the view within a few lines.
	if _, err := unix.FcntlInt(stdout.(*os.File).Fd(), unix.F_SETPIPE_SZ, 4096); err != nil {
		t.Fatal(err)
	}
	reader := bufio.NewReaderSize(stdout, 16)
	for range lines {
		_, _ = reader.ReadString('\n')
	}
	time.Sleep(pause)
	signal := func(s syscall.Signal) { _ = syscall.Kill(-host.Process.Pid, s) }
	switch fault {
	case "kill":
		signal(syscall.SIGKILL)
	case "hangup":
		signal(syscall.SIGHUP)
	case "interrupt":
		signal(syscall.SIGINT)
	case "interrupt and kill":
		signal(syscall.SIGINT)
		time.Sleep(pause / 4)
		signal(syscall.SIGKILL)
	case "close stdout":
		stdout.Close()
	}

	stream, status := f.run("attach", "-json")
	result, err := streamtest.Check(stream)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, reader)
	_ = host.Wait()
	if again, _ := f.run("attach", "-json"); again != stream {
		t.Errorf("a second attach differs:\n%s\n%s", stream, again)
	}
	if host.ProcessState.Exited() && host.ProcessState.ExitCode() != status || status != result.ExitCode {
		t.Errorf("the host exited with %d, attach with %d, and the result says %d", host.ProcessState.ExitCode(), status, result.ExitCode)
	}

	var recorded []string
	if s, err := state.Read(bytes.NewReader(server.State())); err == nil {
		for _, instance := range s.Instances() {
			recorded = append(recorded, instance.Address.String())
		}
	}
	made, _ := filepath.Glob(filepath.Join(f.dir, "made.*"))
	for i := range made {
		made[i] = strings.TrimPrefix(filepath.Base(made[i]), "made.")
	}
	for _, done := range result.Completed {
		made = append(made, done.Address)
	}
	for _, address := range made {
		if !slices.Contains(recorded, address) {
			t.Errorf("%s was made, and the state has only %v", address, recorded)
		}
	}
	// A host that dies in the instant that it starts the apply leaves no proof either way.
	unproven := result.ErrorKind == diags.KindOutcomeUnknown && !host.ProcessState.Exited() && len(recorded) == 0
	if whole := len(result.Completed) == 6 && result.Outputs["done"].Value.String() == "2"; (result.Status == views.Succeeded) != whole ||
		result.Status == views.Failed && !unproven || result.Errors.EngineKilled != nil || strings.Contains(fault, "stdout") && !whole ||
		!strings.Contains(fault, "interrupt") && !whole && len(recorded) > 0 || whole && result.Verdict != "changes" ||
		strings.Count(stream, `"type":"apply_complete"`) != len(result.Completed) {
		t.Errorf("the result is not what happened. The state has %v:\n%s", recorded, stream)
	}
	if server.Lock() != nil {
		t.Errorf("the lock is held: %s", server.Lock())
	}
	testenv.Eventually(t, "the run's processes to end", func() bool { return processesIn(f.dir) == nil })
	if left := testenv.Journals(f.env, "*/private"); left != nil {
		t.Errorf("left behind: %v", left)
	}
	return result.Status
}

const waiting = `
variable "pw" { sensitive = true }
resource "terraform_data" "quick" {}
resource "terraform_data" "slow" {
  input = terraform_data.quick.id
  provisioner "local-exec" { command = "echo $PPID > pid; mv pid waiting; for i in $(seq 2400); do [ -e go ] && break; sleep 0.05; done" }
}`

func TestEngineKilledAfterItsHost(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		f := newFolder(t, e, server.Block()+waiting)
		host := f.command("apply", "-auto-approve", "-var=pw=unused")
		if err := host.Start(); err != nil {
			t.Fatal(err)
		}
		var engine int
		testenv.Eventually(t, "the apply", func() bool {
			text, _ := os.ReadFile(filepath.Join(f.dir, "waiting"))
			_, err := fmt.Sscan(string(text), &engine)
			return err == nil
		})
		_, _ = host.Process.Kill(), host.Wait()
		if listed, _ := f.run("runs"); !strings.Contains(listed, "running") {
			t.Errorf("runs: %s", listed)
		}
		_ = syscall.Kill(engine, syscall.SIGKILL)

		stream, status := f.run("attach", "-json")
		result, err := streamtest.Check(stream)
		if err != nil || status != 1 || result.ErrorKind != "engine_killed" || len(result.Errors.EngineKilled.Unrecorded) != 1 {
			t.Fatalf("%v\n%s", err, stream)
		}
		testenv.Eventually(t, "the orphans to end", func() bool { return processesIn(f.dir) == nil })
		if _, status := f.run("recover", "-unlock"); status != 0 || server.Lock() != nil {
			t.Errorf("recover -unlock: exit status %d, lock %s", status, server.Lock())
		}
	})
}
