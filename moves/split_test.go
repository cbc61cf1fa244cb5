package moves_test

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/moves"
)

const (
	staying = `resource "terraform_data" "app" { input = "app" }` + "\n"
	leaving = `
		resource "terraform_data" "net" {
		  input = "net"
		  lifecycle { prevent_destroy = true }
		}
		resource "terraform_data" "zone" {
		  for_each = toset(["a", "b"])
		  input    = [terraform_data.net.id, each.key, 12345678901234567890123]
		}
`
)

// roots is a split that is about to be made, with each state on a server that has a lock.
type roots struct {
	source, destination project
	from, to            *testenv.HTTPBackend
}

func newRoots(t *testing.T, e testenv.Engine, before func(r *roots)) *roots {
	r := &roots{from: testenv.NewHTTPBackend(t), to: testenv.NewHTTPBackend(t)}
	before(r)
	r.source = applied(t, e, testenv.Dir(t, r.from.Block()+staying+leaving))
	r.source.write("main.tf", r.from.Block()+staying)
	r.destination = project{t, e, testenv.Dir(t, r.to.Block()+strings.ReplaceAll(leaving, `"zone"`, `"subnet"`)), r.source.env}
	return r
}

func (r *roots) split() moves.Split {
	return moves.Split{Host: r.source.host(), Args: moves.SplitArgs{Destination: r.destination.dir, MoveState: true, AutoApprove: true}}
}

func (r *roots) holds(t *testing.T, inSource, inDestination int) {
	t.Helper()
	count := func(b *testenv.HTTPBackend) int { return bytes.Count(b.State(), []byte(`"schema_version"`)) }
	if count(r.from) != inSource || count(r.to) != inDestination || r.from.Lock() != nil || r.to.Lock() != nil {
		t.Errorf("the states hold %d and %d objects, with the locks %s and %s", count(r.from), count(r.to), r.from.Lock(), r.to.Lock())
	}
}

func TestSplitMovesBetweenStatesUnderBothLocks(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var watching atomic.Bool
		var writes atomic.Int32
		r := newRoots(t, e, func(r *roots) {
			r.from.Before = func(method string) {
				if method == http.MethodPost && watching.Load() {
					writes.Add(1)
					if r.from.Lock() == nil || r.to.Lock() == nil {
						t.Error("a state is written without both locks")
					}
				}
			}
			r.to.Before = r.from.Before
		})
		watching.Store(true)
		original := r.from.State()

		// The first attempt stops between the two writes.
		r.from.RefuseWrites.Store(true)
		result, err := r.split().Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), "in both states") || !result.Destination.StateWritten || result.Source.StateWritten {
			t.Fatalf("%+v\n%v", result.SplitReport, err)
		}
		r.holds(t, 4, 3)
		saved, _ := os.ReadFile(result.Source.Backup)
		if bytes.Count(saved, []byte(`"schema_version"`)) != 4 || !bytes.Equal(original, r.from.State()) {
			t.Errorf("the backup holds %s", saved)
		}

		r.from.RefuseWrites.Store(false)
		result, err = r.split().Run(t.Context())
		const want = "terraform_data.net\tterraform_data.net\nterraform_data.zone[\"a\"]\tterraform_data.subnet[\"a\"]\nterraform_data.zone[\"b\"]\tterraform_data.subnet[\"b\"]\n"
		if err != nil || table(result.Moves) != want || !result.Verified || result.Destination.Backup == "" || writes.Load() < 3 {
			t.Fatalf("%+v after %d writes\n%v", result.SplitReport, writes.Load(), err)
		}
		r.holds(t, 1, 3)
		watching.Store(false)
		r.source.plans("No changes.")
		r.destination.plans("No changes.")
	})
}

func TestSplitWritesNothingUnlessAllIsWell(t *testing.T) {
	t.Parallel()
	r := newRoots(t, testenv.OpenTofu, func(*roots) {})
	refused := func(split moves.Split, want string) {
		t.Helper()
		if _, err := split.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	asking := r.split()
	asking.Args.AutoApprove = false
	refused(asking, "not approved")

	for _, backend := range []*testenv.HTTPBackend{r.from, r.to} {
		backend.SetLock([]byte(`{"ID": "a-stranger"}`))
		refused(r.split(), "a-stranger")
		backend.SetLock(nil)
	}

	asking.Approve = func(context.Context, *moves.SplitReport) (bool, error) {
		r.source.engine("apply", "-auto-approve", "-target=terraform_data.app", "-replace=terraform_data.app")
		return true, nil
	}
	refused(asking, "changed during the rehearsal")

	r.destination.write("more.tf", `resource "terraform_data" "more" { input = "more" }`)
	refused(r.split(), "would not be empty")

	r.destination.write("main.tf", r.from.Block()+leaving)
	if err := os.RemoveAll(filepath.Join(r.destination.dir, ".terraform")); err != nil {
		t.Fatal(err)
	}
	refused(r.split(), "the same state")
	r.holds(t, 4, 0)
}

// TestMain lets the test binary be a host that is to be killed.
func TestMain(m *testing.M) {
	if dirs := filepath.SplitList(os.Getenv("SPLIT_TEST_ROOTS")); len(dirs) == 2 {
		result, _ := moves.Split{Host: command.Host{Dir: dirs[0]}, Args: moves.SplitArgs{Destination: dirs[1], MoveState: true, AutoApprove: true}}.Run(context.Background())
		os.Exit(result.ExitCode)
	}
	os.Exit(m.Run())
}

func TestAKilledSplitLosesNoObjectAndLeavesNoLock(t *testing.T) {
	t.Parallel()
	writing, killed := make(chan struct{}), make(chan struct{})
	r := newRoots(t, testenv.Terraform, func(r *roots) {
		r.to.Before = func(method string) {
			if method == http.MethodPost {
				close(writing)
				<-killed
			}
		}
	})
	host := exec.Command(os.Args[0])
	host.Env = append(r.source.env, "TMPDIR="+t.TempDir(), "TFRUN_ENGINE="+testenv.Terraform.Path(t),
		"SPLIT_TEST_ROOTS="+r.source.dir+string(filepath.ListSeparator)+r.destination.dir)
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- host.Wait() }()
	select {
	case <-writing:
	case err := <-ended:
		t.Fatalf("the host ended early: %v", err)
	}
	if err := host.Process.Kill(); err != nil {
		t.Error(err)
	}
	<-ended
	close(killed)
	testenv.Eventually(t, "the locks to be released", func() bool { return r.from.Lock() == nil && r.to.Lock() == nil })
	r.holds(t, 4, 3)
}
