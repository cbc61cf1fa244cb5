//go:build unix

package command_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func pidIn(t *testing.T, dir, name string) int {
	pid, err := strconv.Atoi(strings.TrimSpace(read(t, dir, name)))
	must(t, err)
	return pid
}

func waitGone(t *testing.T, pid int) {
	testenv.Eventually(t, "a process to end", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || bytes.Contains(stat, []byte(") Z "))
	})
}

func TestCancelIsGraceful(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		host, events := hostFor(t, e, server.Block()+gated), &recorder{}
		host.View = events
		ctx, cancel := context.WithCancel(t.Context())
		finish := start(ctx, t, host, "")
		cancel()
		result, err := finish()
		if !errors.Is(err, context.Canceled) || result.Status != views.Cancelled || result.Errors.EngineKilled != nil {
			t.Fatalf("%s: %v", result.Status, err)
		}
		if got := addresses(t, host); !slices.Contains(got, "terraform_data.first") || slices.Contains(got, "terraform_data.third") || server.Lock() != nil {
			t.Errorf("state %v, lock %s", got, server.Lock())
		}
		var logs string
		for _, log := range eventsOf[views.Log](events) {
			logs += log.Message
		}
		if strings.Count(logs, "Interrupt received") != 1 || strings.Contains(logs, "Two interrupts") {
			t.Errorf("want exactly one interrupt: %s", logs)
		}
	})
}

func TestCancelAsTheRunSucceeds(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, server.Block()+oneValue)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		// The apply's work is done by the time that it releases its lock.
		server.Before = func(method string) {
			if method == "UNLOCK" && server.State() != nil {
				cancel()
				time.Sleep(200 * time.Millisecond)
			}
		}
		result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(ctx)
		if err != nil || ctx.Err() == nil || result.Status != views.Succeeded || result.Outputs["v"].Value.String() != `"one"` {
			t.Errorf("%s: %v", result.Status, err)
		}
	})
}

func TestGraceForcesTheStop(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		// A provider's operation, unlike a provisioner, is waited for.
		server := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, server.Block()+`resource "local_file" "stuck" {
  filename = "out"
  source   = "pipe"
}`)
		must(t, syscall.Mkfifo(filepath.Join(host.Dir, "pipe"), 0o600))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			// Opening returns once the provider reads, and it then waits for an end that never comes.
			if pipe, err := os.OpenFile(filepath.Join(host.Dir, "pipe"), os.O_WRONLY, 0); err == nil {
				t.Cleanup(func() { pipe.Close() })
			}
			cancel()
		}()
		host.Grace = 200 * time.Millisecond
		result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(ctx)
		killed := wantError[*diags.EngineKilledError](t, result, err, diags.KindEngineKilled)
		if result.Status != views.Cancelled || !strings.Contains(err.Error(), "forced to stop") {
			t.Errorf("%s, %+v: %v", result.Status, killed, err)
		}
	})
}

func TestBrokenViewsHarmNothing(t *testing.T) {
	t.Parallel()
	blocked := make(chan struct{})
	t.Cleanup(func() { close(blocked) })
	for name, view := range map[string]views.Func{
		"fails":  func(context.Context, views.Event) error { return errors.New("disk full") },
		"panics": func(context.Context, views.Event) error { panic("oops") },
		"blocks": func(context.Context, views.Event) error { <-blocked; return nil },
	} {
		host := hostFor(t, testenv.Terraform, oneValue)
		host.View, host.ViewTimeout = view, 100*time.Millisecond
		if result := apply(t, host); len(result.Diagnostics) != 1 || result.Diagnostics[0].Summary != "The view failed" || len(addresses(t, host)) != 1 {
			t.Errorf("a view that %s: %v", name, result.Diagnostics)
		}
	}
}

// killEngine kills an apply of gated at its gate.
func killEngine(t *testing.T, host command.Host) (*command.Result, *diags.EngineKilledError) {
	finish := start(t.Context(), t, host, "")
	must(t, syscall.Kill(pidIn(t, host.Dir, "waiting"), syscall.SIGKILL))
	result, err := finish()
	waitGone(t, pidIn(t, host.Dir, "child"))
	return result, wantError[*diags.EngineKilledError](t, result, err, diags.KindEngineKilled)
}

func TestEngineKilled(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, server.Block()+gated)
		result, killed := killEngine(t, host)
		if len(killed.Unrecorded) != 1 || killed.Unrecorded[0].ID != result.Completed[0].ID || !slices.Equal(killed.InFlight, []string{"terraform_data.second"}) {
			t.Fatalf("%+v", killed)
		}

		// The lock stays until it is asked for, and a stranger's stays for good.
		own := server.Lock()
		machine, _ := os.Hostname()
		server.SetLock(fmt.Appendf(nil, `{"ID":"later","Who":"someone@%s","Operation":"OperationTypeApply","Created":%q}`, machine, time.Now().Format(time.RFC3339Nano)))
		refused, err := command.Unlock{Host: host}.Run(t.Context())
		if _ = wantError[*diags.StateLockedError](t, refused, err, diags.KindStateLocked); own == nil || server.Lock() == nil {
			t.Fatal("a lock was released that should not have been")
		}
		server.SetLock(own)
		for range 2 {
			_, err = command.Unlock{Host: host, ID: result.RunID}.Run(t.Context())
			if must(t, err); server.Lock() != nil {
				t.Fatal("the run's own lock is still held")
			}
		}

		testenv.Write(t, host.Dir, "imports.tf", killed.Unrecorded[0].ImportBlock)
		if planned := plan(t, host, arguments.Plan{}).Planned; planned.Import != 1 || planned.Add != 2 {
			t.Errorf("with the import block: %+v", planned)
		}
	})
}

func TestStateNotSaved(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		for _, dump := range []bool{false, true} {
			server := testenv.NewHTTPBackend(t)
			host := hostFor(t, e, server.Block()+"variable \"pw\" { sensitive = true }\nresource \"null_resource\" \"a\" { triggers = { pw = var.pw } }")
			if dump {
				must(t, os.Mkdir(filepath.Join(host.Dir, "errored.tfstate"), 0o700)) // so the engine cannot write it
			}
			var stream bytes.Buffer
			host.View = views.NewJSON(&stream)
			password := arguments.Text("pw", "planted-password")
			server.RefuseWrites.Store(true)
			result, err := tryApply(t, host, password)
			kept := wantError[*diags.StateNotSavedError](t, result, err, diags.KindStateNotSaved).Path
			info, err := os.Stat(kept)
			if must(t, err); info.Mode().Perm() != 0o600 || !strings.Contains(read(t, kept), "planted-password") || strings.Contains(stream.String(), "planted") {
				t.Fatalf("the copy has mode %v, or lacks the state, or the stream has it:\n%s", info.Mode(), &stream)
			}

			_, err = command.PushState{Host: host}.Run(t.Context())
			if err == nil || !exists(kept) {
				t.Fatalf("a push that failed must keep the copy: %v", err)
			}
			server.RefuseWrites.Store(false)
			result, err = tryApply(t, host, password)
			_ = wantError[*diags.StateNotSavedError](t, result, err, diags.KindStateNotSaved)
			if warned := plan(t, host, arguments.Plan{Vars: arguments.Vars{password}}).Diagnostics; len(warned) != 1 || !strings.Contains(warned[0].Detail, kept) {
				t.Errorf("a plan does not mention the copy: %v", warned)
			}
			_, err = command.PushState{Host: host}.Run(t.Context())
			if must(t, err); apply(t, host, password).Changed || exists(kept) {
				t.Error("after the push there is still something to do")
			}
		}
	})
}

func TestAttachToARunningApply(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, gated)
		finish := start(t.Context(), t, host, "deploy")
		runs, err := command.Runs{Host: host}.Run(t.Context())
		if must(t, err); len(runs) != 1 || runs[0].Status != views.Running {
			t.Fatalf("%+v", runs)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if watched, err := (command.Attach{Host: host, Watch: true}).Run(ended); watched.Status != views.Running || !errors.Is(err, context.Canceled) {
			t.Fatalf("a watcher that leaves: %s, %v", watched.Status, err)
		}
		attached, _ := command.Attach{Host: host, ID: "deploy"}.Run(ended)
		if result, _ := finish(); result.Status != views.Cancelled || attached.Status != views.Cancelled {
			t.Errorf("cancelled through attach: %s and %s", result.Status, attached.Status)
		}
	})
}

func TestAttachGivesSensitiveOutputsOnlyWhileTheyHold(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.Terraform, "variable \"v\" {}\noutput \"token\" {\n value = var.v\n sensitive = true\n}")
	id := apply(t, host, arguments.Value("v", "first")).RunID
	var out struct{ Token string }
	attached, err := command.Attach{Host: host, ID: id}.Run(t.Context())
	if must(t, errors.Join(err, attached.Outputs.Decode(&out))); out.Token != "first" || strings.Contains(fmt.Sprint(attached.Outputs), "first") {
		t.Errorf("token = %q, printed as %v", out.Token, attached.Outputs)
	}
	apply(t, host, arguments.Value("v", "second"))
	attached, err = command.Attach{Host: host, ID: id}.Run(t.Context())
	if must(t, err); attached.Outputs.Decode(&out) == nil {
		t.Errorf("a later run's value was given as this one's: %q", out.Token)
	}
}

// A signal to the host's process group can reach a new process before it has a session of its own.
func TestSignalBeforeTheEngineBegins(t *testing.T) {
	// If the tests were started with SIGINT ignored, the wrapper would ignore it too.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt)
	defer signal.Stop(caught)

	for _, c := range []struct {
		step, script string
		want         views.Status
		killed       bool
	}{
		{step: "plan", script: "kill -INT $$", want: views.Cancelled},
		{step: "apply", script: "kill -INT $$", want: views.Cancelled},
		{step: "apply", script: "kill -TERM $$", want: views.Cancelled},
		{step: "apply", script: "kill -KILL $$", want: views.Failed, killed: true},
		{step: "apply", script: "echo begun; kill -TERM $$", want: views.Failed, killed: true},
	} {
		host := hostFor(t, testenv.OpenTofu, `resource "terraform_data" "a" {}`)
		host.Engine = testenv.OpenTofu.Wrapper(t, fmt.Sprintf("case $* in %s*-input=false*) %s;; esac", c.step, c.script))
		result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		if killed := result.Errors.EngineKilled != nil; result.Status != c.want || killed != c.killed {
			t.Errorf("%q in %s: %s, engine killed %v: %v", c.script, c.step, result.Status, killed, err)
		}
	}
}

func TestHugeLinesAndPlainText(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, `variable "v" {}`+"\n"+`output "v" { value = var.v }`)
	wrapper := testenv.OpenTofu.Wrapper(t, "case $1 in plan|apply) echo 'plain text'; echo '{broken';; esac")
	events := &recorder{}
	host.Engine, host.View = wrapper, events
	huge := strings.Repeat("0123456789abcdef", 1<<18)
	var out struct{ V string }
	if must(t, apply(t, host, arguments.Value("v", huge)).Outputs.Decode(&out)); out.V != huge {
		t.Errorf("an output of %d bytes came back with %d", len(huge), len(out.V))
	}
	if logs := eventsOf[views.Log](events); len(logs) != 4 || logs[0].Message != "plain text" || logs[1].Message != "{broken" {
		t.Errorf("logs: %v", logs)
	}
}
