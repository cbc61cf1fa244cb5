package clicmd_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

var helperRounds = flag.Int("helper-rounds", 7, "rounds of TestRandomFaultsWithTheHelper on each engine")

// Each object is a file in the provider's cloud, as a witness that does not depend on
// tfrun. They are made one after another, and the last needs a provider that starts late.
const chain = testprovider.Required + `
resource "test_thing" "t0" { name = "t0" }
resource "test_thing" "t1" {
  name  = "t1"
  value = test_thing.t0.id
}
resource "test_thing" "t2" {
  name  = "t2"
  value = test_thing.t1.id
}
provider "test" {
  alias = "late"
  token = test_thing.t2.id
}
resource "test_thing" "t3" {
  provider = test.late
  name     = "t3"
}`

const chainLength = 4

// helperIn returns the process id of the helper that works in dir, or zero.
func helperIn(dir string) int {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		target, _ := os.Readlink(link)
		if target != dir {
			continue
		}
		if words, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline")); bytes.Contains(words, []byte("-tfrun-provider-helper")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			return pid
		}
	}
	return 0
}

func TestRandomFaultsWithTheHelper(t *testing.T) {
	t.Parallel()
	mirror := t.TempDir()
	if err := testprovider.Build(t.Context(), mirror); err != nil {
		t.Fatal(err)
	}
	faults := []string{"kill host", "kill helper", "kill host, kill helper", "hang up host", "interrupt host", "terminate helper", "kill host, linger"}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		random := rand.New(rand.NewPCG(*faultSeed, uint64(len(e.Name))))
		for round := range *helperRounds {
			// The fault comes while one object is being made, or a moment after that goes on.
			r := helperRound{fault: faults[round%len(faults)], at: fmt.Sprint("t", random.IntN(chainLength-1))}
			if round >= len(faults) {
				r.after = time.Duration(random.IntN(40_000)) * time.Microsecond
			}
			t.Run(fmt.Sprintf("%d %s at %s", round, r.fault, r.at), func(t *testing.T) { r.run(t, e, mirror) })
		}
	})
}

type helperRound struct {
	fault, at string
	after     time.Duration
}

func (r helperRound) run(t *testing.T, e testenv.Engine, mirror string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := testenv.NewHTTPBackend(t)
	cloud := testprovider.Cloud(t.TempDir())
	f := newFolder(t, e, server.Block()+chain)
	f.env = append(f.env, testprovider.EnvCloud+"="+string(cloud), "TF_CLI_ARGS_init=-plugin-dir="+mirror)
	must(cloud.Stall(testprovider.Create, r.at))
	host := f.command("apply", "-auto-approve", "-json")
	host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // signals go to the group, as a terminal's do
	must(host.Start())
	testenv.Eventually(t, "the apply", func() bool {
		_, err := os.Stat(filepath.Join(string(cloud), "stalled.create."+r.at))
		return err == nil
	})
	helper := helperIn(f.dir)
	if helper == 0 {
		t.Fatal("the apply has no helper")
	}
	if r.after > 0 {
		must(cloud.Heal(testprovider.Create, r.at))
		time.Sleep(r.after)
	}
	for fault := range strings.SplitSeq(r.fault, ", ") {
		switch fault {
		case "kill host":
			_ = syscall.Kill(-host.Process.Pid, syscall.SIGKILL)
		case "hang up host":
			_ = syscall.Kill(-host.Process.Pid, syscall.SIGHUP)
		case "interrupt host":
			_ = syscall.Kill(-host.Process.Pid, syscall.SIGINT)
		case "kill helper":
			_ = syscall.Kill(helper, syscall.SIGKILL)
		case "terminate helper":
			_ = syscall.Kill(helper, syscall.SIGTERM)
		case "linger":
			// The engine looks once a second whether the process that serves its providers lives.
			_ = host.Wait()
			time.Sleep(1500 * time.Millisecond)
		}
	}
	helperKilled := strings.Contains(r.fault, "kill helper")
	if !helperKilled {
		must(cloud.Heal(testprovider.Create, r.at))
	}
	_ = host.Wait()
	// Nobody attaches yet, so the engine and the helper must end by themselves.
	testenv.Eventually(t, "the run's processes to end", func() bool { return processesIn(f.dir) == nil })
	if server.Lock() != nil {
		t.Errorf("the lock is held: %s", server.Lock())
	}

	stream, _ := f.run("attach", "-json")
	result, err := streamtest.Check(stream)
	must(err)
	var recorded []string
	if s, err := state.Read(bytes.NewReader(server.State())); err == nil {
		for _, instance := range s.Instances() {
			recorded = append(recorded, instance.Address.String())
		}
	}
	for i := range chainLength {
		name := fmt.Sprint("t", i)
		_, err := cloud.Get(name)
		// Only the provider knew of an object that it made as it died.
		reportedAsFailed := slices.ContainsFunc(result.Failed, func(o views.Operation) bool { return o.Address == "test_thing."+name })
		if made := err == nil; made != slices.Contains(recorded, "test_thing."+name) && (!helperKilled || !reportedAsFailed) {
			t.Errorf("%s was made: %v, and the state has %v:\n%s", name, made, recorded, stream)
		}
	}
	whole := len(recorded) == chainLength
	mayStopShort := helperKilled || r.fault == "interrupt host"
	switch {
	case result.Status == views.Succeeded && !whole, len(result.Completed) != len(recorded), result.Errors.EngineKilled != nil:
		t.Errorf("the result is not what happened. The state has %v:\n%s", recorded, stream)
	case !mayStopShort && result.Status != views.Succeeded:
		t.Errorf("the apply did not outlive the fault:\n%s", stream)
	case r.fault == "kill helper" && !whole && !strings.Contains(stream, "The helper that ran the providers ended early"):
		t.Errorf("the result does not name the cause:\n%s", stream)
	}
}
