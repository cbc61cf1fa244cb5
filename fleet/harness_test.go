//go:build servers

package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"gocloud.dev/blob"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

const plantedSecret = "planted-s3cret-7f3a9c"

// rig is a fleet with a task queue and a store of its own.
type rig struct {
	Client
	t      testing.TB
	store  *blob.Bucket
	ledger ledger
	engine testenv.Engine
	env    []string
}

func newRig(t testing.TB, temporal client.Client) *rig {
	store, err := OpenStore(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return &rig{
		Client: Client{Temporal: temporal, TaskQueue: rand.Text()},
		t:      t, store: store, ledger: newLedger(t), engine: testenv.Terraform, env: testenv.Env(t),
	}
}

// worker starts a worker for the machine that has the folder.
func (r *rig) worker(workDir string) (w *Worker, stop func()) {
	host := worker.New(r.Temporal, r.TaskQueue, worker.Options{MaxHeartbeatThrottleInterval: 200 * time.Millisecond, WorkerStopTimeout: 10 * time.Second})
	engine := r.engine.Path(r.t)
	w, err := Register(host, r.Temporal, WorkerOptions{
		WorkDir: workDir, Store: r.store,
		Secret:    func(context.Context, string) (string, error) { return plantedSecret, nil },
		Configure: func(_ Root, host *command.Host) { host.Env, host.Engine = r.env, engine },
	})
	if err == nil {
		err = host.Start()
	}
	r.must(err)
	stop = sync.OnceFunc(func() { host.Stop(); w.Close() })
	r.t.Cleanup(stop)
	return w, stop
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) root(name, mainTF string) Root { return Root{Name: name, Dir: testenv.Dir(r.t, mainTF)} }

func (r *rig) start(options Options, roots ...Root) string {
	r.t.Helper()
	id, err := r.Start(r.t.Context(), Request{Roots: roots, Options: options})
	r.must(err)
	return id
}

// expect waits for a rollout, and checks how each of its roots ended.
func (r *rig) expect(id string, want ...Phase) []Status {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	report, err := r.Wait(ctx, id)
	r.must(err)
	if !slices.EqualFunc(report.Roots, want, func(s Status, p Phase) bool { return s.Phase == p }) {
		r.t.Fatalf("want %v, got %+v", want, report.Roots)
	}
	return report.Roots
}

func (r *rig) result(status Status) Result {
	r.t.Helper()
	result, err := r.Result(r.t.Context(), status.Run)
	r.must(err)
	return result
}

func (r *rig) until(root Root, what string, reached func(Status) bool) (status Status) {
	r.t.Helper()
	testenv.Eventually(r.t, what, func() bool {
		time.Sleep(50 * time.Millisecond)
		status, _ = r.Status(r.t.Context(), Run{WorkflowID: WorkflowID(root)})
		return reached(status)
	})
	return status
}

// waiting returns when a plan awaits approval, other than those seen before.
func (r *rig) waiting(root Root, seen ...string) Status {
	r.t.Helper()
	return r.until(root, "a plan to approve", func(s Status) bool {
		if s.Phase == Failed {
			r.t.Fatalf("%+v", s)
		}
		return s.Plan != nil && !slices.Contains(seen, s.Plan.ID)
	})
}

func (r *rig) approve(status Status) {
	r.t.Helper()
	r.must(r.Decide(r.t.Context(), status.Run, Decision{PlanID: status.Plan.ID, Approve: true, By: "tester"}))
}

func (r *rig) expectLedger(want string) {
	r.t.Helper()
	if got := r.ledger.String(); got != want {
		r.t.Errorf("the ledger has %q, want %q", got, want)
	}
}

func (r *rig) expectEmptyStore() {
	r.t.Helper()
	if object, err := r.store.List(&blob.ListOptions{Prefix: "plans-"}).Next(r.t.Context()); !errors.Is(err, io.EOF) {
		r.t.Errorf("the store still has %+v (%v)", object, err)
	}
}

// commit writes files into a repository, and returns the new commit.
func (r *rig) commit(repository string, files map[string]string) (hash string) {
	r.t.Helper()
	for name, text := range files {
		testenv.Write(r.t, repository, name, text)
	}
	for _, args := range []string{"init -q -b main", "add .", "-c user.name=test -c user.email=test@example.invalid commit -q -m test", "rev-parse HEAD"} {
		cmd := exec.Command("git", strings.Fields(args)...)
		cmd.Dir, cmd.Env = repository, r.env
		out, err := cmd.CombinedOutput()
		if hash = strings.TrimSpace(string(out)); err != nil {
			r.t.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	return hash
}
