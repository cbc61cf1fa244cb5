package fleet

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/sdk/testsuite"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

// The fixture has the store while a plan of the state "app" awaited approval, and
// the work folder after its apply and after one fetch from a repository.
func TestStoreAndWorkFolderOfVersion1(t *testing.T) {
	const (
		runID  = "fleet-01a2b1a7-dc3e-7e6e-844e-af2cfd67fd71-1"
		commit = "cb3fc4509a423761d3cbeebab537c38c32122ac1"
	)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, env := t.TempDir(), testenv.Env(t)
	must(os.CopyFS(dir, os.DirFS("testdata/disk-v1")))
	store, err := OpenStore(t.Context(), filepath.Join(dir, "store"))
	must(err)
	defer store.Close()
	w := &Worker{options: WorkerOptions{WorkDir: filepath.Join(dir, "work", "v1"), Store: store, Configure: func(_ Root, host *command.Host) {
		host.Env = env
	}}}
	w.machine, err = identify(w.options.WorkDir)
	must(err)
	if !strings.HasPrefix(w.machine.queue(), "tfrun-machine-28c773") {
		t.Errorf("the machine's queue is %s", w.machine.queue())
	}

	task := applyTask{job: job{Root: Root{Dir: dir, State: "app", Engine: testenv.Terraform.Path(t), Publish: []string{"a"}}}, RunID: runID}
	var suite testsuite.WorkflowTestSuite
	activities := suite.NewTestActivityEnvironment()
	activities.RegisterActivity(w.attach)
	answer, err := activities.ExecuteActivity(w.attach, task)
	must(err)
	var out outcome
	must(answer.Get(&out))
	if out.Status != views.Succeeded || !out.Touched || out.Outputs["a"].Value.String() != `"one"` {
		t.Errorf("attaching to the recorded apply gave %+v", out)
	}

	text, err := os.ReadFile(filepath.Join(dir, "plan.json"))
	must(err)
	must(json.Unmarshal(text, &task.Plan))
	if diff, err := task.Plan.Diff(t.Context(), store); !strings.Contains(diff, "terraform_data.a will be created") {
		t.Errorf("got the diff %q, %v", diff, err)
	}
	s, err := newSite(w, task.Root, nil)
	must(err)
	defer s.lock.Close()
	task.RunID = "again"
	args, err := s.prepareApply(t.Context(), task)
	must(err)
	if result, err := (command.Apply{Host: s.host, Args: args}).Run(t.Context()); err != nil || len(result.Completed) != 1 {
		t.Errorf("applying the stored plan gave %+v, %v", result.Result, err)
	}

	// The advice for `tfrun recover` rests on this.
	runs, err := command.Runs{Host: command.Host{Dir: dir, Env: []string{"TF_DATA_DIR=" + s.dir}}}.Run(t.Context())
	if err != nil || len(runs) != 3 {
		t.Errorf("with the environment that site.advice gives, tfrun finds %+v, %v", runs, err)
	}

	// The repository does not exist, so the commit can come only from the machine's clone.
	checkout := filepath.Join(t.TempDir(), "checkout")
	_, err = checkOut(t.Context(), w, Root{Git: "/absent/infra.git", Ref: commit}, env, checkout)
	must(err)
	_, err = os.Stat(filepath.Join(checkout, "main.tf"))
	must(err)
}
