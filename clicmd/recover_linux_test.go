package clicmd_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

// The second object is under way when the run is killed.
const twoInTurn = `
resource "test_thing" "first" {
  name  = "first"
  value = "a planted value"
}
resource "test_thing" "second" { name = test_thing.first.id == "" ? "" : "second" }
`

// startStalled returns an apply that waits for the object "second".
func (s site) startStalled(args ...string) (*exec.Cmd, *output) {
	s.t.Helper()
	must(s.t, s.cloud.Stall(testprovider.Create, "second"))
	host, stream := s.start(args...)
	testenv.Eventually(s.t, "the apply", func() bool {
		_, err := os.Stat(filepath.Join(string(s.cloud), "stalled.create.second"))
		return err == nil || stream.count(`"type":"result"`) > 0
	})
	return host, stream
}

func (s site) killInMidApply(args ...string) {
	s.t.Helper()
	host, _ := s.startStalled(append([]string{"apply", "-auto-approve"}, args...)...)
	s.killAll(host)
	must(s.t, s.cloud.Heal(testprovider.Create, "second"))
}

func (f folder) wantState(want string, args ...string) {
	f.t.Helper()
	if got, _ := f.run(append([]string{"state", "list"}, args...)...); strings.Join(strings.Fields(got), " ") != want {
		f.t.Errorf("the state has %q, and not %q", got, want)
	}
}

func (f folder) wantError(text string, args ...string) {
	f.t.Helper()
	if err := f.result(args...).Err(); err == nil || !strings.Contains(err.Error(), text) {
		f.t.Errorf("tfrun %v should fail with %q: %v", args, text, err)
	}
}

func TestRecover(t *testing.T) {
	t.Parallel()
	mirror := providerMirror(t)
	for name, test := range map[string]func(*testing.T, site, *testenv.HTTPBackend){
		"the engine alone dies":          engineAloneDies,
		"nothing goes ahead over a hole": nothingGoesAhead,
		"there is no log":                withNoLog,
		"somebody else has written":      writtenSince,
		"the repair is killed":           repairIsKilled,
		"in another checkout":            inAnotherCheckout,
		"on another machine":             onAnotherMachine,
		"a saved plan in a workspace":    savedPlanInAWorkspace,
		"a provisioner runs an engine":   provisionerRunsAnEngine,
		"many roots":                     manyRoots,
		"a CI job is cancelled":          jobIsCancelled,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
				server := testenv.NewHTTPBackend(t)
				test(t, newSite(t, e, mirror, server.Block()+twoInTurn), server)
			})
		})
	}
}

func engineAloneDies(t *testing.T, s site, server *testenv.HTTPBackend) {
	host, stream := s.startStalled("apply", "-auto-approve")
	if !killEngine(host) {
		t.Fatal("there is no engine")
	}
	testenv.Eventually(t, "the host to notice", func() bool { return stream.count("Waiting for the changes") > 0 })
	must(t, host.Process.Kill(), s.cloud.Heal(testprovider.Create, "second"))
	_ = host.Wait()
	if repair := s.succeed("recover").Repairs[0]; describe(repair) != "2 restored, tainted [], unknown []" || server.Lock() != nil {
		t.Error(describe(repair), string(server.Lock()))
	}
	if s.succeed("plan").Changed {
		t.Error("the next plan has changes")
	}
}

func nothingGoesAhead(t *testing.T, s site, server *testenv.HTTPBackend) {
	s.killInMidApply()
	s.succeed("recover", "-unlock")
	const summary = "has not been repaired"
	s.wantError(summary, "apply", "-auto-approve")
	s.wantError(summary, "destroy", "-auto-approve")
	for range 2 {
		if planned := s.succeed("plan"); !strings.Contains(fmt.Sprint(planned.Diagnostics), summary) {
			t.Errorf("a plan does not warn: %v", planned.Diagnostics)
		}
	}
	// The same folder may go on with another state, and another folder not with this one.
	other := testenv.NewHTTPBackend(t)
	elsewhere := s
	elsewhere.dir = testenv.Dir(t, testprovider.Required+server.Block()+twoInTurn)
	elsewhere.wantError(summary, "apply", "-auto-approve")
	testenv.Write(t, s.dir, "main.tf", other.Block()+`resource "terraform_data" "a" {}`)
	s.succeed("init", "-reconfigure")
	s.succeed("apply", "-auto-approve")
	s.wantError("another backend", "recover")

	testenv.Write(t, s.dir, "main.tf", testprovider.Required+server.Block()+twoInTurn)
	s.succeed("init", "-reconfigure")
	s.succeed("recover")
	if applied := elsewhere.succeed("apply", "-auto-approve"); len(applied.Completed) != 1 || strings.Contains(fmt.Sprint(applied.Diagnostics), summary) || applied.Unlogged != "" {
		t.Errorf("%+v", applied)
	}
}

func withNoLog(t *testing.T, s site, server *testenv.HTTPBackend) {
	s.env = append(s.env, "TFRUN_BROKER=off")
	s.killInMidApply()
	if killed := s.result("attach"); killed.Unlogged != "the host has no broker" {
		t.Errorf("%+v", killed)
	}
	s.wantError("has not been repaired", "apply", "-auto-approve")
	s.wantError("to = test_thing.first", "recover")
	s.wantError("has not been repaired", "apply", "-auto-approve")
	repair := s.succeed("recover", "-accept-missing").Repairs[0]
	if len(repair.Missing) != 1 || len(repair.Unknown) != 1 || server.Lock() != nil {
		t.Errorf("%+v", repair)
	}
	s.succeed("apply", "-auto-approve")
}

func writtenSince(t *testing.T, s site, server *testenv.HTTPBackend) {
	s.killInMidApply()
	server.SetLock(nil)
	testenv.Write(t, s.dir, "other.tf", `resource "terraform_data" "theirs" {}`)
	s.engine.Run(t, s.dir, s.env, "apply", "-auto-approve", "-target=terraform_data.theirs")
	theirs := string(server.State())
	s.wantError("somebody else has written the state since the run: it differs in terraform_data.theirs", "recover")
	if string(server.State()) != theirs {
		t.Errorf("their state was changed: %s", server.State())
	}
}

// killAt runs a command, and kills it with all its processes when the backend gets its nth request with the method.
func (f folder) killAt(server *testenv.HTTPBackend, method string, nth int32, args ...string) {
	var count atomic.Int32
	reached, killed := make(chan struct{}), make(chan struct{})
	server.Before = func(asked string) {
		if asked == method && count.Add(1) == nth {
			close(reached)
			<-killed
			panic(http.ErrAbortHandler)
		}
	}
	host := f.command(args...)
	must(f.t, host.Start())
	testenv.Eventually(f.t, fmt.Sprint(method, " from ", args), func() bool { return count.Load() >= nth })
	<-reached
	f.killAll(host)
	close(killed)
}

func repairIsKilled(t *testing.T, s site, server *testenv.HTTPBackend) {
	s.killInMidApply()
	s.killAt(server, http.MethodPost, 1, "recover") // in its push, under a lock of its own
	s.killAt(server, "UNLOCK", 2, "recover")        // once it has released that lock and pushed
	if server.Lock() == nil {
		t.Fatal("the killed repair has left no lock")
	}
	if repair := s.succeed("recover").Repairs[0]; len(repair.Restored) != 1 || server.Lock() != nil {
		t.Error(describe(repair), string(server.Lock()))
	}
	s.wantState("test_thing.first")
	s.succeed("apply", "-auto-approve")
}

func inAnotherCheckout(t *testing.T, s site, server *testenv.HTTPBackend) {
	s.killInMidApply()
	must(t, os.RemoveAll(s.dir))
	s.dir = testenv.Dir(t, testprovider.Required+server.Block()+twoInTurn)
	s.succeed("recover")
	if applied := s.succeed("apply", "-auto-approve"); len(applied.Completed) != 1 {
		t.Errorf("%+v", applied)
	}
}

// The other machine has the journals and the lock, which both name the first, and a fresh checkout.
func onAnotherMachine(t *testing.T, s site, server *testenv.HTTPBackend) {
	s.killInMidApply()
	must(t, os.RemoveAll(filepath.Join(s.dir, ".terraform")))
	cmd := s.command("recover")
	cmd.Args = []string{"unshare", "--user", "--map-root-user", "--uts", "sh", "-c", `hostname elsewhere && exec "$0" recover`, cmd.Path}
	cmd.Path, _ = exec.LookPath("unshare")
	if out, err := cmd.CombinedOutput(); err != nil || server.Lock() != nil {
		t.Errorf("%v: %s", err, out)
	}
	s.wantState("test_thing.first")
}

// The state is local, and the engine dies while it writes that file.
func savedPlanInAWorkspace(t *testing.T, s site, _ *testenv.HTTPBackend) {
	testenv.Write(t, s.dir, "main.tf", testprovider.Required+twoInTurn+`
variable "token" { ephemeral = true }
ephemeral "test_token" "a" { name = var.token }
provider "test" {
  alias = "late"
  token = ephemeral.test_token.a.value
}
resource "random_password" "kept" { length = 20 }
resource "test_thing" "varies" {
  provider = test.late
  count    = 2
  name     = "${terraform.workspace}-${count.index}-${uuid()}"
  value    = random_password.kept.result
  lifecycle { ignore_changes = [name] }
}
resource "terraform_data" "barrier" { depends_on = [test_thing.varies] }`)
	text, _ := os.ReadFile(filepath.Join(s.dir, "main.tf"))
	testenv.Write(t, s.dir, "main.tf", strings.Replace(string(text), `test_thing.first.id == ""`, `terraform_data.barrier.id == test_thing.first.id`, 1))
	s.env = append(s.env, "TF_WORKSPACE=prod")
	const token = "-var=token=an-ephemeral-secret"
	s.succeed("plan", "-out=saved", token)
	host, _ := s.startStalled("apply", token, "saved")
	s.killAll(host)
	must(t, s.cloud.Heal(testprovider.Create, "second"))
	testenv.Write(t, s.dir, "terraform.tfstate.d/prod/terraform.tfstate", `{"version": 4, "terra`)
	s.wantError("token", "recover")
	s.wantNowhere("an-ephemeral-secret")
	s.succeed("recover", token)
	if planned := s.succeed("plan", token).Planned; planned.Add != 1 || planned.Change+planned.Remove != 0 {
		t.Errorf("the next plan: %+v", planned)
	}
}

// wantNowhere looks for a text in the journals, as it is and inside a log's entries.
func (s site) wantNowhere(secret string) {
	s.t.Helper()
	for _, dir := range testenv.Journals(s.env, "*") {
		must(s.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			text, _ := os.ReadFile(path)
			for line := range strings.Lines(string(text)) {
				var logged struct{ Answer []byte }
				if _ = json.Unmarshal([]byte(line), &logged); strings.Contains(line+string(logged.Answer), secret) {
					s.t.Errorf("%s has the secret", path)
				}
			}
			if info, _ := entry.Info(); info != nil && info.Mode().Perm()&0o077 != 0 {
				s.t.Errorf("%s has mode %s", path, info.Mode())
			}
			return err
		}))
	}
}

func provisionerRunsAnEngine(t *testing.T, s site, server *testenv.HTTPBackend) {
	testenv.Write(t, s.dir, "inner/main.tf", testprovider.Required+`resource "test_widget" "inner" { name = "inner-${terraform.workspace}" }`)
	inner := fmt.Sprintf("cd inner && %[1]s init && %[1]s workspace new $NAME && %[1]s apply -auto-approve", s.engine.Path(t))
	testenv.Write(t, s.dir, "run.sh", "NAME=${NAME:-$1}; "+inner)
	testenv.Write(t, s.dir, "more.tf.json", `{"resource": {"terraform_data": {"json": {"depends_on": ["terraform_data.own"], "provisioner": [{"local-exec": {"command": "sh run.sh c"}}]}}}}`)
	testenv.Write(t, s.dir, "more.tf", `resource "terraform_data" "own" {
  provisioner "local-exec" { command = "sh run.sh a" }
  provisioner "local-exec" {
    command     = "sh run.sh"
    environment = { NAME = "b" }
  }
}
resource "terraform_data" "fails" {
  depends_on = [terraform_data.json]
  provisioner "local-exec" { command = "false" }
}`)
	s.succeed("init")
	result := s.result("apply", "-auto-approve")
	for _, name := range []string{"a", "b", "c"} {
		if _, err := s.cloud.Get("inner-" + name); err != nil {
			t.Error(err)
		}
	}
	if problems := result.Diagnostics; len(problems) != 1 || problems[0].Range.Start.Line != 10 || problems[0].Snippet.StartLine != 10 || result.Unlogged != "" {
		t.Errorf("unlogged: %q, %v", result.Unlogged, problems)
	}
	if !strings.Contains(string(server.State()), "second") {
		t.Errorf("the state: %s", server.State())
	}
}

func manyRoots(t *testing.T, s site, server *testenv.HTTPBackend) {
	must(t, os.Remove(filepath.Join(s.dir, "main.tf")))
	testenv.Write(t, s.dir, "base/main.tf", `resource "terraform_data" "a" {}`)
	testenv.Write(t, s.dir, "app/main.tf", testprovider.Required+server.Block()+twoInTurn)
	testenv.Write(t, s.dir, "app/tfrun.json", `{"version": 1, "depends_on": ["../base"]}`)
	host, _ := s.startStalled("all", "apply", "-auto-approve")
	s.killAll(host)
	must(t, s.cloud.Heal(testprovider.Create, "second"))
	if _, status := s.run("all", "apply", "-auto-approve"); status == 0 {
		t.Error("an apply went ahead")
	}
	if out, status := s.run("all", "recover"); status != 0 || !strings.Contains(out, "Repaired: 1 restored, 1 unknown") {
		t.Errorf("exit status %d:\n%s", status, out)
	}
	if out, status := s.run("all", "apply", "-auto-approve"); status != 0 || strings.Contains(out, "test_thing.first: Creating") {
		t.Errorf("exit status %d:\n%s", status, out)
	}
}

// A CI service interrupts the step, terminates it, and kills what it started. The manual's job then runs its last step.
func jobIsCancelled(t *testing.T, s site, server *testenv.HTTPBackend) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "repository.md"))
	must(t, err)
	steps := regexp.MustCompile(`run: tfrun (all apply.*)\n(?s:.*?)run: tfrun (all recover.*)`).FindStringSubmatch(string(manual))
	s.succeed("all", "plan", "-out-dir=plans")
	host, stream := s.startStalled(strings.Fields(steps[1])...)
	must(t, host.Process.Signal(os.Interrupt))
	testenv.Eventually(t, "the interrupt", func() bool { return stream.count("nterrupt") > 0 })
	must(t, host.Process.Signal(syscall.SIGTERM))
	s.killAll(host)
	must(t, s.cloud.Heal(testprovider.Create, "second"))
	s.succeed(strings.Fields(steps[2])...)
	if s.wantState("test_thing.first"); server.Lock() != nil {
		t.Errorf("the lock is left: %s", server.Lock())
	}
}

func TestTheLogOfAnEncryptedStateIsEncrypted(t *testing.T) {
	t.Parallel()
	mirror := providerMirror(t)
	for _, what := range []string{"state", "state and plan"} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			plan := map[bool]string{true: "plan { method = method.aes_gcm.it }"}[what != "state"]
			server := testenv.NewHTTPBackend(t)
			s := newSite(t, testenv.OpenTofu, mirror, server.Block()+twoInTurn+`
variable "passphrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "it" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
    state {
      method   = method.aes_gcm.it
      enforced = true
    }
    `+plan+`
  }
}`)
			const passphrase = "-var=passphrase=correct-horse-battery-staple"
			s.killInMidApply(passphrase)
			if plan != "" {
				s.wantError("because the plan is encrypted", "recover", passphrase)
				return
			}
			logs := testenv.Journals(s.env, "*/private/operations-*.log")
			if len(logs) != 1 {
				t.Fatalf("the logs: %v", logs)
			}
			if text, _ := os.ReadFile(logs[0]); strings.Contains(string(text), "test_thing") || strings.Contains(string(text), `"plan"`) {
				t.Errorf("the log is in the clear: %.300s", text)
			}
			s.wantError("cannot be rebuilt", "recover", "-var=passphrase=another-passphrase-altogether")
			s.wantNowhere("correct-horse")
			s.succeed("recover", passphrase)
			if saved := string(server.State()); !strings.Contains(saved, "encrypted_data") || server.Lock() != nil {
				t.Errorf("the state is %.200s, and the lock %s", saved, server.Lock())
			}
			if planned := s.succeed("plan", passphrase).Planned; planned.Add != 1 || planned.Change != 0 {
				t.Errorf("the next plan: %+v", planned)
			}
		})
	}
}
