package clicmd_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/views"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// site is a folder with the test provider, and the cloud that holds its objects.
type site struct {
	folder
	engine testenv.Engine
	cloud  testprovider.Cloud
}

// providerMirror returns a function that builds the test provider once for a test and its subtests.
func providerMirror(t *testing.T) func() (string, error) {
	mirror := t.TempDir()
	return sync.OnceValues(func() (string, error) { return mirror, testprovider.Build(t.Context(), mirror) })
}

func newSite(t *testing.T, e testenv.Engine, build func() (string, error), mainTF string) site {
	s := site{newFolder(t, e, testprovider.Required+mainTF), e, testprovider.Cloud(t.TempDir())}
	mirror, err := build()
	must(t, err)
	s.env = append(s.env, testprovider.EnvCloud+"="+string(s.cloud), "TF_CLI_ARGS_init=-plugin-dir="+mirror+" -plugin-dir="+testenv.Mirror())
	return s
}

// result runs a command with -json.
func (f folder) result(args ...string) views.Result {
	f.t.Helper()
	stream, _ := f.run(append(args, "-json")...)
	result, err := streamtest.Check(stream)
	if err != nil {
		f.t.Fatalf("%v\n%s", err, stream)
	}
	return result
}

func (f folder) succeed(args ...string) views.Result {
	f.t.Helper()
	result := f.result(args...)
	if err := result.Err(); err != nil {
		f.t.Fatalf("tfrun %v: %v", args, err)
	}
	return result
}

// output is a command's stream, which a test reads while it grows.
type output struct {
	sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.Lock()
	defer o.Unlock()
	return o.text.Write(p)
}

func (o *output) count(text string) int {
	o.Lock()
	defer o.Unlock()
	return strings.Count(o.text.String(), text)
}

func (f folder) start(args ...string) (*exec.Cmd, *output) {
	f.t.Helper()
	host, stream := f.command(append(args, "-json")...), &output{}
	host.Stdout = stream
	must(f.t, host.Start())
	f.t.Cleanup(func() {
		if host.ProcessState == nil {
			killTree(host.Process.Pid)
			_ = host.Wait()
		}
		if f.t.Failed() {
			f.t.Logf("tfrun %v:\n%s", args, regexp.MustCompile(`(?m)^.*?"@message":"(.*?)","@.*$`).ReplaceAllString(stream.text.String(), "$1"))
		}
	})
	return host, stream
}

// killAll ends the host and all that it has started, as the end of a container does.
func (f folder) killAll(host *exec.Cmd) {
	killTree(host.Process.Pid)
	_ = host.Wait()
	testenv.Eventually(f.t, "the processes to end", func() bool { return processesIn(f.dir) == nil })
}

// killEngine reports false if the host has no engine that applies.
func killEngine(host *exec.Cmd) bool {
	for _, pid := range descendants(host.Process.Pid)[1:] {
		if words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.Contains(words, []byte("\x00apply\x00")) && bytes.Contains(words, []byte(".tfplan")) {
			return syscall.Kill(pid, syscall.SIGKILL) == nil
		}
	}
	return false
}

func describe(repair views.Repair) string {
	return fmt.Sprintf("%d restored, tainted %v, unknown %v", len(repair.Restored), repair.Tainted, repair.Unknown)
}

const beforeTheKill = `
resource "test_thing" "updated" {
  name  = "updated"
  value = "1"
}
resource "test_thing" "update_stalls" {
  name  = "update_stalls"
  value = "1"
}
resource "test_thing" "marked" {
  name  = "marked"
  value = "plain"
}
resource "test_thing" "same" { name = "same" }
resource "test_thing" "deleted" { name = "deleted" }
resource "test_thing" "delete_stalls" { name = "delete_stalls" }
resource "test_thing" "replaced" { name = "replaced-1" }
resource "test_thing" "half_replaced" { name = "half-1" }
resource "test_thing" "overlapped" { name = "overlapped-1" }
resource "test_thing" "deposed" { name = "deposed-1" }
resource "test_thing" "old_name" { name = "moved" }
resource "test_thing" "forgotten" { name = "forgotten" }
resource "terraform_data" "retriggered" { triggers_replace = 1 }
resource "terraform_data" "gone" {}
resource "terraform_data" "waits" { input = 1 }
output "early" { value = "old" }
output "late" { value = "old" }
`

const killedApply = `
variable "password" { sensitive = true }
provider "test" {
  alias  = "north"
  region = "north"
}
resource "test_thing" "updated" {
  name  = "updated"
  value = test_thing.created.id
}
resource "test_thing" "update_stalls" {
  name  = "update_stalls"
  value = "2"
}
resource "test_thing" "marked" {
  name  = "marked"
  value = sensitive("plain")
}
resource "test_thing" "same" {
  name  = "same"
  value = test_thing.created.id == "" ? "never" : null
}
resource "test_thing" "replaced" { name = "replaced-2" }
resource "test_thing" "half_replaced" { name = "half-2" }
resource "test_thing" "overlapped" {
  name = "overlapped-2"
  lifecycle { create_before_destroy = true }
}
resource "test_thing" "deposed" {
  name = "deposed-2"
  lifecycle { create_before_destroy = true }
}
resource "test_thing" "new_name" { name = "moved" }
moved {
  from = test_thing.old_name
  to   = test_thing.new_name
}
removed {
  from = test_thing.forgotten
  lifecycle { destroy = false }
}
import {
  to = test_thing.imported
  id = "imported"
}
resource "test_thing" "imported" {
  name  = "imported"
  value = "there"
}
resource "test_thing" "created" {
  name   = "created"
  value  = var.password
  secret = "in the schema"
}
resource "test_thing" "spoilt" { name = "spoilt" }
resource "test_thing" "refused" { name = "refused" }
resource "test_thing" "create_stalls" { name = "create_stalls" }
resource "test_thing" "never" {
  name  = "never"
  value = test_thing.create_stalls.id
}
data "test_lookup" "deferred" { name = test_thing.updated.id == "" ? "" : test_thing.created.id }
module "nested" {
  for_each  = toset(["a", "b \"quoted\" $${x}"])
  source    = "./nested"
  providers = { test = test.north }
  # Nothing in the plan tells these apart.
  name = "${test_thing.created.id}-${length(each.key)}"
}
resource "test_thing" "provisioned" {
  name = "provisioned"
  provisioner "local-exec" { command = "echo ${test_thing.replaced.id} >> ran" }
}
resource "test_thing" "provisioning" {
  name = "provisioning"
  provisioner "local-exec" { command = "sh gate thing" }
}
resource "terraform_data" "provisioning" {
  provisioner "local-exec" {
    command     = "sh gate data"
    environment = { AFTER = test_thing.provisioned.id }
  }
}
resource "terraform_data" "retriggered" {
  triggers_replace = test_thing.created.id
  input            = length(data.test_lookup.deferred.value)
}
resource "terraform_data" "chained" { input = "${terraform_data.retriggered.id}" }
resource "terraform_data" "waits" { input = test_thing.create_stalls.id }
resource "terraform_data" "never" { input = test_thing.create_stalls.id }
output "early" { value = test_thing.created.id }
output "late" { value = terraform_data.never.output }
`

const nestedModule = testprovider.Required + `
variable "name" {}
resource "test_thing" "it" {
  count = 3
  name  = "${var.name}-${count.index}"
}`

// withoutRandom gives a state without what is random in it.
func withoutRandom(t *testing.T, text []byte) (state map[string]any) {
	t.Helper()
	text = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`).ReplaceAll(text, []byte("uuid"))
	text = regexp.MustCompile(`"deposed": ?"\w+"`).ReplaceAll(text, []byte(`"deposed": "key"`))
	must(t, json.Unmarshal(text, &state))
	state["resources"] = slices.DeleteFunc(state["resources"].([]any), func(resource any) bool {
		return len(resource.(map[string]any)["instances"].([]any)) == 0 // what is left of a create that failed
	})
	for _, resource := range state["resources"].([]any) {
		for _, instance := range resource.(map[string]any)["instances"].([]any) {
			// A delete that fails clears this flag, and one that is only under way does not.
			if object := instance.(map[string]any); object["deposed"] != nil {
				delete(object, "create_before_destroy")
			}
		}
	}
	delete(state, "serial")
	return state
}

// The oracle is the plain engine's state for an apply in which all that was under way at the kill has failed.
func TestARebuiltStateIsTheEngines(t *testing.T) {
	t.Parallel()
	mirror := providerMirror(t)
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		underWay := map[string]testprovider.Op{
			"create_stalls": testprovider.Create, "half-2": testprovider.Create, "update_stalls": testprovider.Update,
			"delete_stalls": testprovider.Delete, "deposed-1": testprovider.Delete,
		}
		prepare := func(gate string) (site, *testenv.HTTPBackend) {
			server := testenv.NewHTTPBackend(t)
			s := newSite(t, e, mirror, server.Block()+beforeTheKill)
			s.env = append(s.env, "TF_VAR_password=overruled")
			s.succeed("apply", "-auto-approve")
			testenv.Write(t, s.dir, "main.tf", testprovider.Required+server.Block()+killedApply)
			testenv.Write(t, s.dir, "nested/main.tf", nestedModule)
			testenv.Write(t, s.dir, "gate", gate)
			must(t, s.cloud.Put("imported", "there"), s.cloud.Spoil(testprovider.Create, "spoilt"), s.cloud.Fail(testprovider.Create, "refused", "no"))
			s.succeed("init")
			return s, server
		}
		plain, plainServer := prepare("exit 1")
		for name, op := range underWay {
			must(t, plain.cloud.Fail(op, name, "under way"))
		}
		printed, _, _ := e.Try(t, plain.dir, plain.env, "apply", "-auto-approve", "-json", "-parallelism=20", "-var=password=hunter2-hunter2")

		killed, server := prepare("touch waiting-$1; sleep 600")
		for name, op := range underWay {
			must(t, killed.cloud.Stall(op, name))
		}
		host, stream := killed.start("apply", "-auto-approve", "-parallelism=20", "-var=password=hunter2-hunter2")
		testenv.Eventually(t, "all that can finish", func() bool {
			waiting, _ := filepath.Glob(filepath.Join(killed.dir, "waiting-*"))
			stalled, _ := filepath.Glob(filepath.Join(string(killed.cloud), "stalled.*"))
			return stream.count(`"type":"result"`) > 0 || len(waiting) == 2 && len(stalled) == len(underWay) && stream.count(`"apply_errored"`) == 2 &&
				stream.count(`"apply_complete"`) == strings.Count(printed, `"apply_complete"`)
		})
		killed.killAll(host)

		if refused := killed.result("apply", "-auto-approve", "-var=password=x"); refused.Errors.EngineKilled == nil || !strings.Contains(refused.Err().Error(), "`tfrun recover`") {
			t.Errorf("an apply over the hole: %v", refused.Err())
		}
		calls := filepath.Join(t.TempDir(), "calls")
		killed.env = append(killed.env, testprovider.EnvCalls+"="+calls)
		repaired := killed.succeed("recover")
		if diff := cmp.Diff(withoutRandom(t, plainServer.State()), withoutRandom(t, server.State())); diff != "" {
			t.Errorf("the state differs from the plain engine's (-):\n%s", diff)
		}
		repair := repaired.Repairs[0]
		if len(repair.Tainted) != 3 || len(repair.Unknown) != len(underWay) || !repair.Unlocked || server.Lock() != nil ||
			!strings.Contains(describe(repair), `{test_thing.create_stalls create name = "create_stalls"}`) {
			t.Errorf("%s, and the lock is %s", describe(repair), server.Lock())
		}
		ran, _ := os.ReadFile(filepath.Join(killed.dir, "ran"))
		made, _ := os.ReadFile(calls)
		if string(ran) != "replaced-2\n" || len(made) == 0 || regexp.MustCompile(`Apply|Configure|Read`).Match(made) {
			t.Errorf("the provisioner wrote %q, and the provider got:\n%s", ran, made)
		}
		backup, _ := os.ReadFile(repair.StateBefore)
		if !strings.Contains(string(backup), "replaced-1") || testenv.Journals(killed.env, "*/*/operations*") != nil {
			t.Errorf("the backup is %.100q, and left behind are %v", backup, testenv.Journals(killed.env, "*/*/operations*"))
		}
		for _, done := range killed.result("attach", repair.RunID).Completed {
			if !strings.Contains(string(server.State()), done.ID) && done.Action == "create" {
				t.Errorf("%s has lost its id", done.Address)
			}
		}
		if again := killed.succeed("recover"); again.Repairs != nil {
			t.Errorf("a second repair: %+v", again.Repairs)
		}
	})
}
