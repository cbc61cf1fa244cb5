package command_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

// doomedCommand is what a host that is about to be killed runs.
func doomedCommand(host command.Host, id string) runner {
	args := arguments.Edit{RunID: id}
	switch id {
	case "push":
		state, _ := os.ReadFile(filepath.Join(host.Dir, "earlier"))
		return command.StatePush{Host: host, State: state, Force: true, Args: args}
	case "retry":
		return command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: id}, Retry: command.Retry{Times: 1, Transient: func(error) bool { return true }}}
	case "test":
		return command.Test{Host: host, Args: arguments.Test{RunID: id}}
	}
	return command.StateMove{Host: host, From: "terraform_data.a", To: "terraform_data.b", Args: args}
}

func TestCommandsOutliveTheirHost(t *testing.T) {
	if id := os.Getenv("DOOMED_RUN"); id != "" {
		_, _ = doomedCommand(command.Host{}, id).Run(t.Context())
		return
	}
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		backend := testenv.NewHTTPBackend(t)
		var onRequest atomic.Pointer[func(method string)]
		backend.Before = func(method string) {
			if hook := onRequest.Load(); hook != nil {
				(*hook)(method)
			}
		}
		host := hostFor(t, e, backend.Block()+`resource "terraform_data" "a" {}`)
		apply(t, host)
		testenv.Write(t, host.Dir, "earlier", string(backend.State()))
		self, err := os.Executable()
		must(t, err)
		begin := func(id string) (kill func()) {
			cmd := exec.Command(self, "-test.run=^TestCommandsOutliveTheirHost$")
			cmd.Dir = host.Dir
			cmd.Env = append(slices.Clone(host.Env), "DOOMED_RUN="+id, "TFRUN_ENGINE="+host.Engine)
			must(t, cmd.Start())
			return func() {
				_ = cmd.Process.Kill()
				_ = cmd.Wait()
			}
		}
		// orphan kills the host while its engine waits for its nth request of a method, and then runs the same command again.
		orphan := func(id, method string, nth int32, meanwhile func()) (*command.Result, error) {
			var count atomic.Int32
			release := make(chan struct{})
			hook := func(got string) {
				if got == method && count.Add(1) == nth {
					<-release
				}
			}
			onRequest.Store(&hook)
			kill := begin(id)
			testenv.Eventually(t, "the request of "+id, func() bool { return count.Load() >= nth })
			kill()
			meanwhile()
			close(release)
			return doomedCommand(host, id).Run(t.Context())
		}

		result, err := orphan("move", http.MethodPost, 1, func() {})
		if err != nil || !result.Changed || result.StateBefore == "" || !slices.Equal(addresses(t, host), []string{"terraform_data.b"}) {
			t.Errorf("move: %v, %+v", err, result.Result)
		}
		result, err = orphan("wrong-move", "LOCK", 1, func() {})
		_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidArguments)
		result, err = orphan("push", http.MethodPost, 1, func() {})
		if err != nil || !result.Changed || !slices.Equal(addresses(t, host), []string{"terraform_data.a"}) {
			t.Errorf("push: %v, %+v", err, result.Result)
		}
		result, err = orphan("killed-too", http.MethodPost, 1, func() {
			var process struct{ PID int }
			must(t, json.Unmarshal([]byte(read(t, testenv.Journals(host.Env, "killed-too/private/step-1/pid")[0])), &process))
			must(t, syscall.Kill(process.PID, syscall.SIGKILL))
		})
		_ = wantError[*diags.OutcomeUnknownError](t, result, err, diags.KindOutcomeUnknown)
		backend.SetLock(nil)

		// The third lock is that of the second try's plan.
		testenv.Write(t, host.Dir, "more.tf", "resource \"terraform_data\" \"fails\" {\n  provisioner \"local-exec\" { command = \"exit 1\" }\n}")
		result, err = orphan("retry", "LOCK", 3, func() {})
		if err == nil || len(result.Failed) != 1 || !strings.Contains(err.Error(), "between two tries") || strings.Contains(err.Error(), "nothing was changed") {
			t.Errorf("retry: %v, %+v", err, result.Result)
		}

		host = hostFor(t, e, gated)
		testenv.Write(t, host.Dir, "a.tftest.hcl", `run "slow" {}`)
		kill := begin("test")
		testenv.Eventually(t, "the test to reach its gate", func() bool { return exists(host.Dir, "waiting") })
		kill()
		testenv.Write(t, host.Dir, "go", "")
		result, err = doomedCommand(host, "test").Run(t.Context())
		if err != nil || len(result.Tests) != 1 || result.Tests[0].Runs[0].Status != views.TestPassed {
			t.Errorf("test: %v, %+v", err, result.Result)
		}
	})
}
