//go:build servers && linux

package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/views"
)

// twoReplicas runs a test with two machines on one database.
func twoReplicas(t *testing.T, test func(t *testing.T, a, b replica, gate string)) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		database, gate := testenv.Postgres(t), t.TempDir()
		test(t, newReplica(t, e, database, gate), newReplica(t, e, database, gate), gate)
	})
}

// wantWhole requires the state to have every object, and the first to have been made once.
func wantWhole(t *testing.T, r replica, gate string) {
	t.Helper()
	planned, err := command.Plan{Host: r.host()}.Run(t.Context())
	must(t, err)
	outputs, err := command.Output{Host: r.host()}.Run(t.Context())
	must(t, err)
	var out struct{ First string }
	must(t, outputs.Outputs.Decode(&out))
	made, _ := os.ReadFile(filepath.Join(gate, "made"))
	if planned.Changed || strings.Trim(strings.ReplaceAll(string(made), out.First, ""), "\n") != "" {
		t.Errorf("still to do: %v; the state has %s, and these were made: %q", planned.Planned, out.First, made)
	}
}

func TestOneIDAppliesOnceOnAnyReplica(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, gate string) {
		testenv.Write(t, gate, "go", "")
		results := make([]*command.Result, 2)
		var both sync.WaitGroup
		for i, r := range []replica{a, b} {
			both.Go(func() { results[i], _ = r.apply(t.Context(), "deploy") })
		}
		both.Wait()
		var secrets [2]struct{ Secret string }
		for i, result := range results {
			must(t, result.Err())
			must(t, result.Outputs.Decode(&secrets[i]))
		}
		if results[0].Replayed == results[1].Replayed || len(results[0].Completed) != 3 || len(results[1].Completed) != 3 || secrets[0] != secrets[1] {
			t.Fatalf("%+v\n%+v", results[0].Result, results[1].Result)
		}
		wantWhole(t, b, gate)

		runs, err := command.Runs{Host: a.host()}.Run(t.Context())
		if err != nil || len(runs) != 2 || runs[0].ID != "deploy" || runs[0].Status != views.Succeeded {
			t.Errorf("%+v, %v", runs, err)
		}
		testenv.Write(t, b.Dir, "more.tf", `resource "terraform_data" "more" {}`)
		if _, err := b.apply(t.Context(), "deploy"); err == nil || !strings.Contains(err.Error(), "The run id is taken") {
			t.Errorf("another request under the id: %v", err)
		}

		records, err := a.space().Store.Read(t.Context(), store.Prefix(""))
		must(t, err)
		if slices.ContainsFunc(records, func(r store.Record) bool { return bytes.Contains(r.Value, []byte("random_id")) }) {
			t.Error("a record is not encrypted")
		}
		for _, r := range []replica{a, b} {
			claims, _ := filepath.Glob(filepath.Join(r.RunsDir, ".stored", "claim-*"))
			if states, _ := filepath.Glob(filepath.Join(r.Dir, "terraform.tfstate*")); len(states)+len(claims) > 0 {
				t.Errorf("left on the disk: %q %q", states, claims)
			}
		}
		host := a.host()
		host.Store.Key = bytes.Repeat([]byte{8}, 32)
		if _, err := (command.Plan{Host: host}).Run(t.Context()); !errors.Is(err, store.ErrWrongKey) {
			t.Errorf("with another key: %v", err)
		}
		host.Store.FormerKeys = [][]byte{key}
		if s, err := (command.State{Host: host}).Run(t.Context()); err != nil || len(s.Instances()) != 3 {
			t.Errorf("with a former key: %v", err)
		}
	})
}

func TestAnotherReplicaFollowsAndCancels(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, gate string) {
		owner := a.start(t, gate)
		for _, r := range []replica{a, b} {
			if result, _ := r.apply(t.Context(), "other"); result.Errors.StateLocked == nil || result.Errors.StateLocked.ID != "deploy" {
				t.Fatalf("a second apply: %v", result.Err())
			}
		}
		host, early, late := b.host(), &sequences{}, &sequences{}
		host.View = early
		watching, stop := context.WithTimeout(t.Context(), lease+time.Second)
		defer stop()
		if result, _ := (command.Attach{Host: host, ID: "deploy", Watch: true}).Run(watching); result.Status != views.Running || len(result.Completed) != 1 {
			t.Fatalf("%+v", result.Result)
		}
		host.View = late
		result, _ := command.Attach{Host: host, ID: "deploy", After: slices.Max(early.numbers)}.Run(watching)
		must(t, owner.Wait())
		if result.Status != views.Cancelled || !strings.Contains(owner.output.String(), `"cancelled"`) {
			t.Errorf("%s, and its owner says %s", result.Status, &owner.output)
		}
		for i, number := range slices.Concat(early.numbers, late.numbers) {
			if number != int64(i+1) || len(late.numbers) == 0 {
				t.Fatalf("%v and then %v", early.numbers, late.numbers)
			}
		}
		testenv.Write(t, gate, "go", "")
		_, err := b.apply(t.Context(), "other")
		must(t, err)
		wantWhole(t, a, gate)
	})
}

func TestAnApplyOutlivesItsHost(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, gate string) {
		owner := a.start(t, gate)
		must(t, owner.Process.Kill())
		time.AfterFunc(lease+2*time.Second, func() { _ = os.WriteFile(filepath.Join(gate, "go"), nil, 0o600) })
		if result, err := b.apply(t.Context(), "deploy"); err != nil || len(result.Completed) != 3 {
			t.Fatalf("%v, %v", result.Completed, err)
		}
		wantWhole(t, b, gate)
	})
}

func TestARunIsRecoveredWithoutItsMachine(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, gate string) {
		owner := a.start(t, gate)
		testenv.KillMarked(owner.mark)
		must(t, errors.Join(os.RemoveAll(a.Dir), os.RemoveAll(a.RunsDir)))
		testenv.Write(t, gate, "go", "")

		host, seen := b.host(), &sequences{}
		host.View = seen
		result, _ := command.Attach{Host: host, ID: "deploy", After: 10_000}.Run(t.Context())
		if result.ErrorKind != diags.KindEngineKilled || len(seen.numbers) == 0 {
			t.Fatalf("%v, with the events %v", result.Err(), seen.numbers)
		}
		if result, _ := b.apply(t.Context(), "next"); result.ErrorKind != diags.KindEngineKilled || len(result.Completed) > 0 {
			t.Fatalf("an apply before the repair: %v", result.Err())
		}
		repaired, err := command.Recover{Host: b.host()}.Run(t.Context())
		if err != nil || len(repaired.Repairs) != 1 || !repaired.Repairs[0].Pushed {
			t.Fatalf("%+v, %v", repaired.Repairs, err)
		}
		if result, _ := b.apply(t.Context(), "deploy"); !result.Replayed {
			t.Errorf("the id ran again: %+v", result.Result)
		}
		_, err = b.apply(t.Context(), "next")
		must(t, err)
		wantWhole(t, b, gate)
	})
}

func TestAPausedReplicaOverwritesNothing(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, gate string) {
		paused := a.start(t, gate)
		must(t, paused.Process.Signal(syscall.SIGSTOP))
		_, err := command.Recover{Host: b.host()}.Run(t.Context())
		must(t, err)
		testenv.Write(t, gate, "go", "")
		_, err = b.apply(t.Context(), "next")
		must(t, err)
		before, err := command.State{Host: b.host()}.Pull(t.Context())
		must(t, err)

		must(t, errors.Join(paused.Process.Signal(syscall.SIGCONT), paused.Wait()))
		var result views.Result
		must(t, json.Unmarshal(paused.output.Bytes(), &result))
		if result.ErrorKind != diags.KindStateNotSaved || !files.Exists(result.Errors.StateNotSaved.Path) || strings.Contains(fmt.Sprint(result.Completed), "random_id.last") {
			t.Errorf("the paused replica says %s", &paused.output)
		}
		for _, r := range []replica{a, b} {
			if after, err := (command.State{Host: r.host()}).Pull(t.Context()); err != nil || !bytes.Equal(before, after) {
				t.Errorf("the state has changed: %v\n%s", err, after)
			}
		}
		wantWhole(t, a, gate)
	})
}

func TestWhileTheDatabaseIsDown(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, gate string) {
		line := newBreaker(t, a.Database)
		a.Database = line.address
		line.cut()
		if _, err := a.apply(t.Context(), "deploy"); !errors.Is(err, store.ErrUnavailable) || files.Exists(filepath.Join(a.Dir, ".terraform")) {
			t.Fatalf("a run must not begin: %v", err)
		}

		line.down.Store(false)
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan *command.Result)
		go func() {
			result, _ := a.apply(ctx, "deploy")
			ended <- result
		}()
		awaitGate(t, gate)
		line.cut()
		testenv.Write(t, gate, "go", "")
		select {
		case result := <-ended:
			t.Fatalf("it made a change that the store does not know of: %+v", result.Result)
		case <-time.After(time.Second):
		}
		cancel()
		if result := <-ended; result.Status != views.Running {
			t.Fatalf("%+v", result.Result)
		}

		line.down.Store(false)
		if result, _ := (command.Attach{Host: b.host(), ID: "deploy"}).Run(t.Context()); result.Status != views.Cancelled || len(result.Completed) != 2 {
			t.Fatalf("%+v", result.Result)
		}
		if result, err := b.apply(t.Context(), "next"); err != nil || len(result.Completed) != 1 {
			t.Fatalf("%v, %v", result.Completed, err)
		}
		wantWhole(t, b, gate)
	})
}

func TestWorkspacesAndEditsInTheStore(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, _ string) {
		var hosts []command.Host
		for _, r := range []replica{a, b} {
			testenv.Write(t, r.Dir, "main.tf", "terraform {\n backend \"local\" {}\n}\nresource \"terraform_data\" \"a\" {}")
			host := r.host()
			host.Workspace = "blue"
			hosts = append(hosts, host)
		}
		check := func(_ *command.Result, err error) {
			t.Helper()
			must(t, err)
		}
		workspaces := func() string {
			list, err := command.Workspaces{Host: hosts[0]}.Run(t.Context())
			must(t, err)
			return fmt.Sprint(list.Names)
		}
		check(command.Plan{Host: hosts[0], Args: arguments.Plan{Out: "plan"}}.Run(t.Context()))
		neighbour := hosts[0]
		neighbour.Store = &store.Space{Store: neighbour.Store.Store, Name: "globex"}
		if result, _ := (command.Apply{Host: neighbour, Args: arguments.Apply{PlanFile: "plan"}}).Run(t.Context()); result.ErrorKind != diags.KindBackendChanged {
			t.Errorf("a plan of another space: %v", result.Err())
		}
		check(command.Apply{Host: hosts[0], Args: arguments.Apply{PlanFile: "plan"}}.Run(t.Context()))
		moved, err := command.StateMove{Host: hosts[1], From: "terraform_data.a", To: "terraform_data.b"}.Run(t.Context())
		must(t, err)
		check(command.WorkspaceNew{Host: hosts[1], Name: "green"}.Run(t.Context()))
		s, err := command.State{Host: hosts[0]}.Run(t.Context())
		if err != nil || s.Instances()[0].Address.String() != "terraform_data.b" || !files.Exists(moved.StateBefore) || workspaces() != "[default blue green]" {
			t.Errorf("%v, %v, %s, %s", s.Instances(), err, moved.StateBefore, workspaces())
		}
		if _, err := (command.WorkspaceDelete{Host: hosts[1], Name: "blue"}).Run(t.Context()); err == nil {
			t.Error("a workspace with resources was deleted")
		}
		if _, err := (command.Exec{Host: hosts[1], Args: []string{"state", "rm", "terraform_data.b"}}).Run(t.Context()); err == nil {
			t.Error("an edit passed the store by")
		}
		check(command.Destroy{Host: hosts[1], Args: arguments.Apply{AutoApprove: true}}.Run(t.Context()))
		check(command.WorkspaceDelete{Host: hosts[0], Name: "blue"}.Run(t.Context()))
		if workspaces() != "[default green]" {
			t.Error(workspaces())
		}

		testenv.Write(t, a.Dir, "terraform.tfstate", `{"version": 4, "lineage": "from before the store"}`)
		if _, err := a.apply(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "a state of its own") {
			t.Errorf("a local state: %v", err)
		}
	})
}

func TestRunsInTheStoreWithAnotherBackend(t *testing.T) {
	twoReplicas(t, func(t *testing.T, a, b replica, gate string) {
		backend := fmt.Sprintf("terraform {\n backend \"pg\" { conn_str = %q }\n}", a.Database)
		testenv.Write(t, a.Dir, "backend.tf", backend)
		testenv.Write(t, b.Dir, "backend.tf", backend)
		testenv.KillMarked(a.start(t, gate).mark)
		testenv.Write(t, gate, "go", "")
		_, err := command.Recover{Host: b.host()}.Run(t.Context())
		must(t, err)
		_, err = b.apply(t.Context(), "next")
		must(t, err)
		wantWhole(t, b, gate)
	})
}
