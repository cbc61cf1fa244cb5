//go:build servers

package clicmd_test

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Each object leaves a witness on another disk. The two runs of a folder have the
// same addresses, and wait at a gate until the round's faults have struck.
const tenantConfig = `
terraform {
  backend "http" { retry_max = 0 }
}
variable "tenant" {}
variable "witnesses" {}
resource "terraform_data" "a" {
  count = 3
  input = "${var.tenant}:${join("", [for n in range(300) : "padding..."])}"
  provisioner "local-exec" {
    command = "cd ${var.witnesses}; touch '${var.tenant}.terraform_data.a[${count.index}]'; flock -s gate true"
  }
}
output "tenant" { value = var.tenant }`

// tenant is one run, with a data directory and a backend of its own.
type tenant struct {
	folder
	name, witnesses string
	server          *testenv.HTTPBackend
	host            *exec.Cmd
	stdout          *bufio.Reader
	// stream is what the host printed.
	stream string
}

func startTenant(t *testing.T, e testenv.Engine, disk smallDisk, name, witnesses string, refuse bool) *tenant {
	r := &tenant{name: name, witnesses: witnesses, server: testenv.NewHTTPBackend(t)}
	r.server.RefuseWrites.Store(refuse)
	r.folder = folder{t, filepath.Join(disk.Dir, "root"), testenv.Env(t, "TFRUN_ENGINE="+e.Path(t), "TF_DATA_DIR=data-"+name, "TFRUN_STATE_DIR="+filepath.Join(disk.Dir, "state"))}
	r.host = r.command("apply", "-auto-approve", "-json", "-run-id="+name, "-var=tenant="+name, "-var=witnesses="+witnesses, "-backend-config=address="+r.server.URL)
	stdout, err := r.host.StdoutPipe()
	if err = errors.Join(err, r.host.Start()); err != nil {
		t.Fatal(err)
	}
	r.stdout = bufio.NewReader(stdout)
	return r
}

// read reads so many lines, or until the engine's apply is at work.
func (r *tenant) read(lines int) {
	for ; lines > 0 && !strings.Contains(r.stream, `"provision_start"`); lines-- {
		line, _ := r.stdout.ReadString('\n')
		r.stream += line
	}
}

func (r *tenant) wait() {
	rest, _ := io.ReadAll(r.stdout)
	r.stream += string(rest)
	_ = r.host.Wait()
}

// missing lists the objects that have a witness, and that the backend's state lacks.
func (r *tenant) missing() (made int, missing []string) {
	witnesses, _ := filepath.Glob(filepath.Join(r.witnesses, r.name+".*"))
	for _, path := range witnesses {
		missing = append(missing, strings.TrimPrefix(filepath.Base(path), r.name+"."))
	}
	if s, err := state.Read(bytes.NewReader(r.server.State())); err == nil {
		for _, instance := range s.Instances() {
			if !strings.Contains(instance.Attributes.String(), `"`+r.name+":") {
				r.t.Errorf("the backend of %s has another run's state: %.200s", r.name, instance.Attributes)
			}
			missing = slices.DeleteFunc(missing, func(address string) bool { return address == instance.Address.String() })
		}
	}
	return len(witnesses), missing
}

// judge holds a result to the witnesses.
func (r *tenant) judge(stream string) views.Result {
	result, err := streamtest.Check(stream)
	if err != nil {
		r.t.Fatalf("%v\n%s", err, stream)
	}
	made, missing := r.missing()
	e := result.Errors
	warned := e.StateNotSaved != nil || e.OutcomeUnknown != nil || e.EngineKilled != nil
	switch {
	case result.Status == views.Succeeded && (made != 3 || len(missing) > 0 || result.Outputs["tenant"].Value.String() != `"`+r.name+`"`):
		r.t.Errorf("a false success, with %d made and %v missing:\n%s", made, missing, stream)
	case result.Status != views.Succeeded && !warned && made > 0:
		r.t.Errorf("%d objects were made, and the result does not warn of it:\n%s", made, stream)
	case made > 0 && strings.Contains(strings.ToLower(stream), "nothing was changed"):
		r.t.Errorf("%d objects were made:\n%s", made, stream)
	case e.StateNotSaved != nil && len(missing) == 0 && made > 0, len(result.Completed) > made:
		r.t.Errorf("it tells of what did not happen:\n%s", stream)
	}
	return result
}

// damage harms one file of a journal, as a disk or a careless person would.
func damage(random *rand.Rand, journal string) string {
	var paths []string
	_ = filepath.WalkDir(journal, func(path string, entry fs.DirEntry, _ error) error {
		if info, _ := os.Stat(path); info != nil && !entry.IsDir() && info.Size() > 0 {
			paths = append(paths, path)
		}
		return nil
	})
	if paths == nil {
		return "nothing"
	}
	path := paths[random.IntN(len(paths))]
	text, _ := os.ReadFile(path)
	at := random.IntN(len(text))
	how := []string{"removed", "cut", "cut at a line", "zeroed"}[random.IntN(4)]
	switch how {
	case "cut":
		text = text[:at]
	case "cut at a line":
		text = text[:bytes.LastIndexByte(text[:at], '\n')+1]
	case "zeroed":
		clear(text[at:min(at+512, len(text))])
	}
	_ = os.WriteFile(path, text, 0o600)
	if how == "removed" {
		_ = os.Remove(path)
	}
	return fmt.Sprintf("%s %s, byte %d", strings.TrimPrefix(path, journal), how, at)
}

var lossRounds = flag.Int("loss-rounds", 8, "rounds of TestRandomFaultsOfStorage on each engine")

// lossFaults is what goes wrong in one round. Any of them can come together.
type lossFaults struct{ refuse, overlap, kill, fill, damage bool }

func lossRound(t *testing.T, e testenv.Engine, random *rand.Rand, faults lossFaults) (outcomes []string) {
	disk, witnesses := newSmallDisk(t), t.TempDir()
	testenv.Write(t, disk.Dir, "root/main.tf", tenantConfig)
	gate := flock.New(filepath.Join(witnesses, "gate"))
	if err := gate.Lock(); err != nil {
		t.Fatal(err)
	}
	defer gate.Close()
	tenants := []*tenant{startTenant(t, e, disk, "one", witnesses, faults.refuse)}
	if faults.overlap {
		tenants = append(tenants, startTenant(t, e, disk, "two", witnesses, faults.refuse))
	}
	// Most rounds get as far as the apply, which is where there is something to lose.
	for _, r := range tenants {
		r.read(1 + random.IntN(40))
	}
	if faults.fill {
		disk.Fill()
	}
	for _, r := range tenants {
		if faults.kill {
			_ = r.host.Process.Kill()
		}
	}
	gate.Close()
	for _, r := range tenants {
		r.wait()
	}
	testenv.Eventually(t, "the engines to end", func() bool {
		time.Sleep(100 * time.Millisecond) // looking is costly
		return processesIn(tenants[0].dir) == nil
	})

	for _, r := range tenants {
		if !faults.kill {
			r.judge(r.stream)
		}
		if faults.fill && random.IntN(2) == 0 {
			disk.Fill()
			stream, _ := r.run("attach", "-json", r.name)
			r.judge(stream)
		}
	}
	disk.Free()
	for _, r := range tenants {
		if journals := testenv.Journals(r.env, r.name); faults.damage && journals != nil {
			t.Log(r.name, damage(random, journals[0]))
		}
		stream, _ := r.run("attach", "-json", r.name)
		result := r.judge(stream)
		if listed, _ := r.run("runs"); strings.Contains(listed, "running") {
			t.Errorf("it never ends: %s", listed)
		}
		outcome := strings.TrimSpace(string(result.Status) + " " + string(result.ErrorKind))
		if result.Errors.StateNotSaved != nil {
			r.server.RefuseWrites.Store(false)
			if _, status := r.run("recover", "-push", r.name); status == 0 {
				outcome += ", pushed"
			}
		}
		// Only harm to the journal itself can put a state beyond tfrun's reach.
		if _, missing := r.missing(); len(missing) > 0 && (!faults.damage || strings.HasSuffix(outcome, "pushed")) {
			t.Errorf("after %s, the state lacks %v:\n%s", outcome, missing, stream)
		}
		outcomes = append(outcomes, outcome)
	}
	if info, err := os.Stat(filepath.Join(tenants[0].dir, "errored.tfstate")); err == nil && info.IsDir() && !faults.damage {
		t.Error("the folder that keeps applies apart is left behind")
	}
	return outcomes
}

// TestRandomFaultsOfStorage is TestRandomFaults for a backend that refuses the state,
// applies that overlap in one folder, a full disk and a damaged journal.
func TestRandomFaultsOfStorage(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	var mu sync.Mutex
	tally := map[string]int{}
	t.Cleanup(func() { t.Log(tally) })
	for round := range 2 * *lossRounds {
		e := testenv.Both[round%2]
		// Every mixture comes once in 64 rounds, and the early ones have the most faults.
		mix := (round/2*13 + 31) % 32
		faults := lossFaults{mix&1 > 0, mix&2 > 0, mix&4 > 0, mix&8 > 0, mix&16 > 0}
		t.Run(fmt.Sprintf("%d %s %+v", round, e, faults), func(t *testing.T) {
			t.Parallel()
			outcomes := lossRound(t, e, rand.New(rand.NewPCG(*faultSeed, uint64(round))), faults)
			mu.Lock()
			defer mu.Unlock()
			for _, outcome := range outcomes {
				tally[outcome]++
			}
		})
	}
}

func TestAnApplyDoesNotBeginWithoutRoom(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	disk, witnesses := newSmallDisk(t), t.TempDir()
	testenv.Write(t, disk.Dir, "root/main.tf", tenantConfig)
	testenv.Write(t, disk.Dir, "most", strings.Repeat("x", 11<<20))
	r := startTenant(t, testenv.OpenTofu, disk, "one", witnesses, false)
	r.wait()
	if made, _ := r.missing(); r.judge(r.stream).Status != views.Failed || made > 0 || !strings.Contains(r.stream, "No room to record the run") {
		t.Errorf("%d objects were made:\n%s", made, r.stream)
	}
}
