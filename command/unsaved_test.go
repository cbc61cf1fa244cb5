//go:build unix

package command_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

const tenantGate = `
terraform {
  backend "http" { retry_max = 0 }
}
variable "tenant" {}
resource "terraform_data" "a" {
  input = "of-${var.tenant}"
  provisioner "local-exec" { command = "touch ${var.tenant}.waiting; for i in $(seq 2400); do [ -e ${var.tenant}.go ] && break; sleep 0.05; done" }
}`

// startTenant begins an apply whose backend will refuse its state, and returns the function that lets it end.
func startTenant(t *testing.T, host command.Host, name string, server *testenv.HTTPBackend) (own command.Host, finish func() (*command.Result, error)) {
	server.RefuseWrites.Store(true)
	host.Env = append(host.Env[:len(host.Env):len(host.Env)], "TF_DATA_DIR=data-"+name)
	args := arguments.Apply{AutoApprove: true, Vars: arguments.Vars{arguments.Text("tenant", name)}, Backend: arguments.Backend{Config: []string{"address=" + server.URL}}}
	var result *command.Result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = command.Apply{Host: host, Args: args}.Run(t.Context())
	}()
	testenv.Eventually(t, "the apply", func() bool { return exists(host.Dir, name+".waiting") })
	return host, func() (*command.Result, error) {
		testenv.Write(t, host.Dir, name+".go", "")
		<-done
		return result, err
	}
}

func TestOverlappingAppliesKeepTheirOwnStates(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		shared := hostFor(t, e, tenantGate)
		servers := []*testenv.HTTPBackend{testenv.NewHTTPBackend(t), testenv.NewHTTPBackend(t)}
		first, finishFirst := startTenant(t, shared, "t0", servers[0])
		second, finishSecond := startTenant(t, shared, "t1", servers[1])
		for _, finish := range []func() (*command.Result, error){finishFirst, finishSecond} {
			result, err := finish()
			_ = wantError[*diags.StateNotSavedError](t, result, err, diags.KindStateNotSaved)
		}

		// An init has since led the first run's folder to the second's backend.
		reinit := func(server *testenv.HTTPBackend) {
			server.RefuseWrites.Store(false)
			_, err := command.Init{Host: first, Args: arguments.Init{Backend: arguments.Backend{Reconfigure: true, Config: []string{"address=" + server.URL}}}}.Run(t.Context())
			must(t, err)
		}
		reinit(servers[1])
		result, err := command.PushState{Host: first}.Run(t.Context())
		_ = wantError[*diags.BackendChangedError](t, result, err, diags.KindBackendChanged)
		reinit(servers[0])

		for i, host := range []command.Host{first, second} {
			_, err := command.PushState{Host: host}.Run(t.Context())
			if must(t, err); !strings.Contains(string(servers[i].State()), fmt.Sprint("of-t", i)) {
				t.Errorf("backend %d has %s", i, servers[i].State())
			}
		}
		if left, _ := filepath.Glob(filepath.Join(shared.Dir, "*errored*")); left != nil {
			t.Errorf("left behind: %v", left)
		}
	})
}

// orphan leaves in a new RunsDir what a host would that died during the apply step.
func orphan(t *testing.T, host command.Host) (command.Host, string) {
	host.RunsDir = t.TempDir()
	live, kept := filepath.Join(host.RunsDir, "id"), filepath.Join(t.TempDir(), "id")
	host.Providers = afterApply(func() { must(t, os.CopyFS(kept, os.DirFS(live))) })
	_, _ = command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: "id"}}.Run(t.Context())
	host.RunsDir, host.Providers = filepath.Dir(kept), nil
	return host, kept
}

// The host is dead when its engine leaves the state, and a plain engine then writes over it.
func TestAnotherRunsStateIsNeverPushed(t *testing.T) {
	t.Parallel()
	server := testenv.NewHTTPBackend(t)
	server.RefuseWrites.Store(true)
	host, journal := orphan(t, hostFor(t, testenv.OpenTofu, server.Block()+`resource "terraform_data" "a" {}`))
	must(t, os.Remove(filepath.Join(journal, "errored.tfstate")))
	server.RefuseWrites.Store(false)
	path := filepath.Join(host.Dir, "errored.tfstate")
	own := read(t, path)
	written, err := os.Stat(path)
	must(t, err)

	// The cases share a backend, so the one that gives it the state comes last.
	for _, c := range []struct {
		name   string
		state  string
		later  time.Duration
		pushed bool
	}{
		{name: "written later", state: own, later: time.Second},
		{name: "other objects", state: regexp.MustCompile(`"id": ?"`).ReplaceAllString(own, "${0}other")},
		{name: "untouched", state: own, pushed: true},
	} {
		host.RunsDir = t.TempDir()
		must(t, os.CopyFS(filepath.Join(host.RunsDir, "id"), os.DirFS(journal)))
		testenv.Write(t, host.Dir, "errored.tfstate", c.state)
		must(t, os.Chtimes(path, time.Time{}, written.ModTime().Add(c.later)))
		before := string(server.State())
		_, err := command.PushState{Host: host}.Run(t.Context())
		if changed := string(server.State()) != before; changed != c.pushed || (err == nil) != c.pushed {
			t.Errorf("%s: pushed %v: %v", c.name, changed, err)
		}
		if _, err := (command.Attach{Host: host}).Run(t.Context()); !c.pushed && !strings.Contains(err.Error(), "to = terraform_data.a") {
			t.Errorf("%s: what was created is not told: %v", c.name, err)
		}
	}
}

func TestADamagedJournalGivesNoFalseAnswer(t *testing.T) {
	t.Parallel()
	host, journal := orphan(t, hostFor(t, testenv.Terraform, `resource "terraform_data" "a" {}`+"\n"+`output "o" { value = 1 }`))
	const stdout, exit = "private/step-2/stdout", "private/step-2/exit"
	stream := read(t, journal, stdout)
	for name, c := range map[string]struct {
		files map[string]string
		kind  diags.Kind
	}{
		"no output":            {map[string]string{stdout: "", exit: ""}, diags.KindOutcomeUnknown},
		"output cut in a line": {map[string]string{stdout: stream[:len(stream)/2], exit: ""}, diags.KindOutcomeUnknown},
		"no checkpoint":        {map[string]string{"private/memo.json": "{}"}, diags.KindOutcomeUnknown},
		"no description":       {map[string]string{"run.json": "{"}, diags.KindOutcomeUnknown},
		"no outputs":           {files: map[string]string{stdout: stream[:strings.LastIndex(stream, `{"@level"`)], exit: ""}},
		"no events":            {files: map[string]string{"events.jsonl": "\x00\n"}},
		"a damaged result":     {files: map[string]string{"result.json": "{"}},
	} {
		host.RunsDir = t.TempDir()
		must(t, os.CopyFS(filepath.Join(host.RunsDir, "id"), os.DirFS(journal)))
		for file, text := range c.files {
			testenv.Write(t, host.RunsDir, "id/"+file, text)
		}
		result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: "id"}}.Run(t.Context())
		whole := err == nil && len(result.Completed) == 1 && result.Outputs["o"].Value.String() == "1" && result.Plan != nil
		if result.ErrorKind != c.kind || whole != (c.kind == "") || err != nil && !strings.Contains(err.Error(), "Do not take it that nothing changed") {
			t.Errorf("%s: %+v, %v", name, result.Result, err)
		}
		if runs, _ := (command.Runs{Host: host}).Run(t.Context()); len(runs) > 0 && runs[0].Status == views.Running {
			t.Errorf("%s: it never ends", name)
		}
	}
}
