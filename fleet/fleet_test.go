//go:build servers

package fleet

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/worker"
	"google.golang.org/protobuf/proto"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

var auto = Options{AutoApprove: true}

func TestOnTemporal(t *testing.T) {
	temporal := startTemporal(t).Client
	for name, test := range map[string]func(*testing.T, *rig){
		"plan here and apply there": testPlanHereApplyThere,
		"life cycle":                testLifeCycle,
		"preview":                   testPreview,
		"decisions":                 testDecisions,
		"stale plan":                testStalePlan,
		"altered plan":              testAlteredPlan,
		"held lock":                 testHeldLock,
		"failures":                  testFailures,
		"one run for a state":       testOneRunForAState,
		"cancel":                    testCancel,
		"cancel with no worker":     testCancelWithNoWorker,
		"worker stops":              testWorkerStops,
		"workflow is terminated":    testTerminated,
		"machine is gone":           testMachineIsGone,
		"unsaved state":             testUnsavedState,
		"killed engine":             testKilledEngine,
		"encrypted plan":            testEncryptedPlan,
		"large jobs at once":        testLargeJobsAtOnce,
		"schedule":                  testSchedule,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, temporal))
		})
	}
}

func localBackend(path string) string {
	return fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", path)
}

func testPlanHereApplyThere(t *testing.T, r *rig) {
	const planBody = "only-in-the-plan-body"
	states, repository := t.TempDir(), t.TempDir()
	commit := r.commit(repository, map[string]string{
		"modules/m/main.tf": r.ledger.Resource("first"),
		"db/main.tf": localBackend(filepath.Join(states, "db")) + `
			variable "password" { sensitive = true }
			variable "token" { ephemeral = true }
			module "m" { source = "../modules/m" }
			resource "random_password" "key" { length = 24 }
			resource "terraform_data" "note" { input = "` + planBody + `" }
			output "login" {
			  value     = "${var.password}/${random_password.key.result}"
			  sensitive = true
			}
			output "port" { value = 12345678901234567890123 }`,
		"app/main.tf": localBackend(filepath.Join(states, "app")) + `
			variable "login" {}
			variable "port" {}
			resource "terraform_data" "client" { input = "${var.login}@${var.port}" }
			output "echo" { value = var.login }`,
	})
	db := Root{Git: repository, Ref: "main", Dir: "db", Secrets: map[string]string{"password": "db", "token": "db"}, Publish: []string{"login", "port"}}
	app := Root{Git: repository, Ref: commit, Dir: "app", Inputs: map[string]Input{"login": {Root: "db", Output: "login"}, "port": {Root: "db", Output: "port"}}, Publish: []string{"echo"}}

	planner, stop := r.worker(t.TempDir())
	id := r.start(Options{}, app, db)
	planned := r.waiting(db)
	stop()
	// The apply must use the plan's commit, wherever the branch has gone.
	r.commit(repository, map[string]string{"modules/m/main.tf": r.ledger.Resource("second")})
	diff, err := planned.Plan.Diff(t.Context(), r.store)
	if err != nil || !strings.Contains(diff, planBody) || planned.Machine != planner.Machine() || planned.Changes.Add != 3 {
		t.Fatalf("%+v: %v\n%s", planned, err, diff)
	}
	r.approve(planned)
	workDir := t.TempDir()
	applier, _ := r.worker(workDir)
	second := r.waiting(app)
	if diff, err = second.Plan.Diff(t.Context(), r.store); err != nil || strings.Contains(diff, plantedSecret) {
		t.Errorf("%v\n%s", err, diff)
	}
	r.approve(second)
	ended := r.expect(id, Applied, Applied)

	if got := ended[1]; got.Machine != applier.Machine() || got.Machine == planner.Machine() || got.Commit != commit || got.DecidedBy != "tester" {
		t.Errorf("%+v", got)
	}
	r.expectLedger("+first")
	r.expectEmptyStore()
	if left, _ := filepath.Glob(filepath.Join(workDir, "v1", "states", "*", "scratch")); left != nil {
		t.Errorf("the worker kept %v", left)
	}
	var saved struct {
		Outputs struct{ Login struct{ Value string } }
	}
	r.must(json.Unmarshal([]byte(readText(filepath.Join(states, "db"))), &saved))
	login := saved.Outputs.Login.Value
	quoted, _ := json.Marshal(login + "@12345678901234567890123")
	if !strings.HasPrefix(login, plantedSecret) || !strings.Contains(readText(filepath.Join(states, "app")), string(quoted)) {
		t.Errorf("the app's state lacks %s", quoted)
	}
	outputs := r.result(ended[1]).Outputs
	if outputs["port"].Value.String() != "12345678901234567890123" || !outputs["login"].Value.IsSensitive() {
		t.Errorf("the published outputs are %v", outputs)
	}

	// Payloads are plain bytes in this form, where a JSON export has them in base64.
	var exported []byte
	replayer := worker.NewWorkflowReplayer()
	registerWorkflows(replayer)
	for _, run := range []Run{{WorkflowID: id}, ended[0].Run, ended[1].Run} {
		history := historyOf(t, r.Temporal, run.WorkflowID, run.RunID)
		exported, err = proto.MarshalOptions{}.MarshalAppend(exported, history)
		r.must(err)
		r.must(replay(replayer, history, run))
	}
	generated, _ := json.Marshal(strings.TrimPrefix(login, plantedSecret))
	for _, hidden := range []string{plantedSecret, base64.StdEncoding.EncodeToString([]byte(plantedSecret)), strings.Trim(string(generated), `"`), planBody, "terraform_data"} {
		if bytes.Contains(exported, []byte(hidden)) {
			t.Errorf("the history has %q", hidden)
		}
	}
	if !bytes.Contains(exported, []byte(planned.Plan.SHA256)) {
		t.Error("the search cannot see into the history's payloads")
	}
}

func testLifeCycle(t *testing.T, r *rig) {
	r.engine = testenv.OpenTofu
	r.env = append(r.env, "TF_WORKSPACE=ambient")
	r.worker(t.TempDir())
	file := filepath.Join(t.TempDir(), "file")
	base := r.root("base", "terraform {\n  backend \"local\" {}\n}\n"+r.ledger.Resource("base")+fmt.Sprintf("output \"path\" { value = %q }", file))
	base.BackendConfig, base.Publish = []string{"path=base.state"}, []string{"path"}
	top := r.root("top", r.ledger.Resource("top")+`
		variable "path" {}
		variable "text" {}
		variable "more" {}
		resource "local_file" "f" {
		  filename = var.path
		  content  = "${var.text} ${var.more}"
		}`)
	testenv.Write(t, top.Dir, "more.tfvars", `more = "from a file"`)
	top.Inputs, top.Workspace = map[string]Input{"path": {Root: "base", Output: "path"}}, "prod"
	top.Vars, top.VarFiles = map[string]json.RawMessage{"text": []byte(`"${literal}"`)}, []string{"more.tfvars"}

	r.expect(r.start(auto, top, base), Applied, Applied)
	if got := readText(file); got != "${literal} from a file" {
		t.Errorf("the file has %q", got)
	}
	if readText(filepath.Join(base.Dir, "base.state")) == "" || readText(filepath.Join(top.Dir, "terraform.tfstate.d", "prod", "terraform.tfstate")) == "" {
		t.Error("a state is not where its root put it")
	}
	// Nothing to approve, so nothing waits.
	if again := r.result(r.expect(r.start(Options{}, base), Unchanged)[0]); again.Outputs["path"].Value.String() != fmt.Sprintf("%q", file) {
		t.Errorf("the published outputs are %v", again.Outputs)
	}

	r.must(os.Remove(file))
	lender := base
	lender.ReadOnly = true
	if got := r.expect(r.start(Options{Operation: Drift, AutoApprove: true}, top, lender), Drifted)[0]; got.Drift != 1 || got.Changes.Add != 1 || readText(file) != "" {
		t.Errorf("%+v", got)
	}

	destroy := Options{Operation: Destroy, AutoApprove: true}
	r.expect(r.start(destroy, base, top), Applied, Applied)
	r.expect(r.start(destroy, base, top), Unchanged, Unchanged)
	r.expectLedger("+base +top -top -base")
	r.expectEmptyStore()
}

func testPreview(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	db := r.root("db", `
		variable "password" { sensitive = true }
		resource "terraform_data" "db" {}
		output "id" { value = terraform_data.db.id }
		output "zone" { value = "north" }
		output "login" {
		  value     = "admin:${var.password}"
		  sensitive = true
		}`)
	db.Secrets = map[string]string{"password": "db"}
	app := r.root("app", `
		variable "id" {}
		variable "login" {}
		resource "terraform_data" "app" { input = [var.id, var.login] }`)
	app.Inputs = map[string]Input{"id": {Root: "db", Output: "id"}, "login": {Root: "db", Output: "login"}}
	reader := r.root("reader", fmt.Sprintf(`
		data "terraform_remote_state" "db" {
		  backend = "local"
		  config  = { path = %q }
		}
		output "zone" { value = data.terraform_remote_state.db.outputs.zone }`, filepath.Join(db.Dir, "terraform.tfstate")))
	reader.RemoteStates = []roots.RemoteState{{Root: "db", Module: ".", Name: "db", Outputs: []string{"zone"}}}

	preview := Options{Operation: Preview}
	for i, status := range r.expect(r.start(preview, app, reader, db), Planned, Planned, Planned)[:2] {
		diff, err := status.Preview.Diff(t.Context(), r.store)
		want := []string{`(known after db is applied)`, `zone = "north"`}[i]
		if err != nil || !strings.Contains(diff, want) || strings.Contains(diff, plantedSecret) || status.Provisional != (i == 0) {
			t.Errorf("%+v: %v\n%s", status, err, diff)
		}
	}
	r.expectEmptyStore()

	r.expect(r.start(auto, app, reader, db), Applied, Applied, Applied)
	db.ReadOnly = true
	r.expect(r.start(preview, app, reader, db), Unchanged, Unchanged)
}

func testDecisions(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	root, after := r.root("a", r.ledger.Resource("a")), r.root("b", r.ledger.Resource("b"))
	after.DependsOn = []string{"a"}
	id := r.start(Options{}, root, after)
	status := r.waiting(root)

	wrong := Decision{PlanID: "another", Approve: true}
	if err := r.Decide(t.Context(), status.Run, wrong); !errors.Is(err, ErrNotWaiting) {
		t.Errorf("a decision on another plan gave %v", err)
	}
	for _, signal := range []any{wrong, Decision{Approve: true}, "yes"} {
		r.must(r.Temporal.SignalWorkflow(t.Context(), status.WorkflowID, "", DecisionSignal, signal))
	}
	r.must(r.Decide(t.Context(), status.Run, Decision{PlanID: status.Plan.ID}))
	if err := r.result(r.expect(id, Declined, Skipped)[0]).Err(); !errors.Is(err, views.ErrDeclined) {
		t.Errorf("the error is %v", err)
	}
	r.expectLedger("")
	r.expectEmptyStore()
	if _, err := r.Status(t.Context(), Run{WorkflowID: WorkflowID(after)}); !errors.Is(err, ErrNoRun) {
		t.Errorf("the skipped root's status gave %v", err)
	}
}

func testStalePlan(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	root := r.root("a", r.ledger.Resource("a")+r.ledger.Resource("b"))
	id := r.start(Options{}, root)
	first := r.waiting(root)
	r.engine.Run(t, root.Dir, r.env, "apply", "-auto-approve", "-target=terraform_data.a")
	r.approve(first)

	second := r.waiting(root, first.Plan.ID)
	r.expectLedger("+a")
	if second.Changes.Add != 1 {
		t.Errorf("%+v", second)
	}
	r.approve(second)
	r.expect(id, Applied)
	r.expectLedger("+a +b")
	r.expectEmptyStore()
}

func testAlteredPlan(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	root := r.root("a", r.ledger.Resource("a"))
	id := r.start(Options{}, root)
	status := r.waiting(root)
	// A plan that the engine would accept, but not the one that was approved.
	r.engine.Run(t, root.Dir, r.env, "plan", "-out=other")
	r.must(r.store.WriteAll(t.Context(), status.Plan.Key, []byte(readText(filepath.Join(root.Dir, "other"))), nil))
	r.approve(status)
	if got := r.expect(id, Failed)[0]; !strings.Contains(got.Error, "has been altered") {
		t.Errorf("%+v", got)
	}
	r.expectLedger("")
	r.expectEmptyStore()
}

func testHeldLock(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	server := testenv.NewHTTPBackend(t)
	root := r.root("a", server.Block()+r.ledger.Resource("a"))
	lock := []byte(`{"ID":"theirs","Who":"stranger"}`)
	blocked := func() {
		r.until(root, "the lock to be met", func(s Status) bool { return s.Phase == WaitingForLock && s.ErrorKind == diags.KindStateLocked })
		server.SetLock(nil)
	}

	server.SetLock(lock)
	id := r.start(Options{}, root)
	blocked()
	status := r.waiting(root)
	server.SetLock(lock)
	r.approve(status)
	blocked()
	r.expect(id, Applied)
	r.expectLedger("+a")

	server.SetLock(lock)
	err := r.result(r.expect(r.start(Options{LockTimeout: time.Second}, root), Failed)[0]).Err()
	if held, ok := errors.AsType[*diags.StateLockedError](err); !ok || held.ID != "theirs" {
		t.Errorf("the error is %v", err)
	}
}

func testFailures(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	repository := t.TempDir()
	r.commit(filepath.Join(repository, "modules", "submodule"), map[string]string{"main.tf": ""})
	r.commit(repository, map[string]string{"local/main.tf": r.ledger.Resource("local"), "caller/main.tf": `module "m" { source = "../modules/submodule" }`})
	leaky := r.root("leaky", `
		variable "password" {}
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "echo ${var.password}; echo +leaky >> '`+string(r.ledger)+`/log'; exit 1" }
		}`)
	leaky.Secrets = map[string]string{"password": "db"}
	lender, borrower := r.root("lender", ""), r.root("borrower", `variable "x" {}`)
	lender.ReadOnly, borrower.Inputs = true, map[string]Input{"x": {Root: "lender", Output: "x"}}
	cases := []struct {
		root Root
		kind diags.Kind
		text string
	}{
		{r.root("syntax", `locals { a = "`+plantedSecret+`" b }`), diags.KindInvalidConfig, "main.tf:1"},
		{leaky, diags.KindResourceFailed, "local-exec"},
		{borrower, diags.KindMissingVariable, `the output "x" of "lender"`},
		{Root{Dir: filepath.Join(t.TempDir(), "absent")}, diags.KindInvalidArguments, "No such folder"},
		{Root{Git: repository, Ref: "main", Dir: "absent"}, diags.KindInvalidArguments, "No such folder"},
		{Root{Git: repository, Ref: "absent", Dir: "."}, diags.KindInvalidArguments, "No such ref"},
		{Root{Git: repository, Ref: "main", Dir: "caller"}, diags.KindInvalidConfig, "Unreadable module directory"},
		{Root{Git: repository, Ref: "main", Dir: "local"}, diags.KindInvalidConfig, "The state would be lost"},
	}
	roots, phases := []Root{lender}, []Phase{}
	for _, c := range cases {
		roots, phases = append(roots, c.root), append(phases, Failed)
	}
	for i, status := range r.expect(r.start(auto, roots...), phases...) {
		if err := r.result(status).Err(); diags.KindOf(err) != cases[i].kind || status.ErrorKind != cases[i].kind || !strings.Contains(status.Error, cases[i].text) {
			t.Errorf("%+v: %v", status, err)
		}
		history, plans := historyOf(t, r.Temporal, status.WorkflowID, ""), 0
		for _, event := range history.Events {
			if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == planActivity {
				plans++
			}
			if event.GetEventType() == enums.EVENT_TYPE_ACTIVITY_TASK_STARTED && event.GetActivityTaskStartedEventAttributes().GetAttempt() > 1 || plans > 1 {
				t.Errorf("%s was retried", status.Root)
			}
		}
		if exported, _ := proto.Marshal(history); bytes.Contains(exported, []byte(plantedSecret)) {
			t.Errorf("the history of %s has the secret", status.Root)
		}
	}
	r.expectLedger("+leaky")
	r.expectEmptyStore()
}

func testOneRunForAState(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	root := r.root("a", r.ledger.Resource("a"))
	first := r.start(Options{}, root)
	status := r.waiting(root)

	alias := Root{Name: "alias", Dir: root.Dir + "/.", Workspace: "default"}
	patient := r.start(auto, alias)
	r.expect(r.start(Options{Operation: Drift}, alias), Skipped)
	if got := r.expect(r.start(Options{AutoApprove: true, LockTimeout: time.Second}, alias), Failed)[0]; got.ErrorKind != diags.KindStateLocked {
		t.Errorf("%+v", got)
	}
	r.expectLedger("")
	r.approve(status)
	r.expect(first, Applied)
	r.expect(patient, Unchanged)
	r.expectLedger("+a")
}

// heldApply starts an apply of two resources, and returns while the first is being created.
func (r *rig) heldApply(options Options) (id string, root Root, server *testenv.HTTPBackend, release func()) {
	server = testenv.NewHTTPBackend(r.t)
	second := strings.Replace(r.ledger.Resource("b"), "{", "{\n  depends_on = [terraform_data.a]", 1)
	root, release = r.root("a", server.Block()+r.ledger.Resource("a")+second), r.ledger.Hold(r.t, "a")
	id = r.start(options, root)
	r.ledger.Await(r.t, "+a")
	r.until(root, "a heartbeat", func(s Status) bool { return s.Progress != nil && *s.Progress == Progress{Step: "apply", Started: 1} })
	return id, root, server, release
}

func (r *rig) expectCancelled(id string, server *testenv.HTTPBackend) {
	r.t.Helper()
	if err := r.result(r.expect(id, Cancelled)[0]).Err(); !errors.Is(err, context.Canceled) {
		r.t.Errorf("the error is %v", err)
	}
	if server.Lock() != nil || !bytes.Contains(server.State(), []byte(`"name": "a"`)) {
		r.t.Errorf("the lock is %s and the state %s", server.Lock(), server.State())
	}
	r.expectLedger("+a")
	r.expectEmptyStore()
}

func testCancel(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	id, _, server, _ := r.heldApply(auto)
	r.must(r.Cancel(t.Context(), id))
	r.expectCancelled(id, server)

	root := r.root("waits", r.ledger.Resource("waits"))
	id = r.start(Options{}, root)
	r.must(r.Cancel(t.Context(), r.waiting(root).WorkflowID))
	r.expect(id, Cancelled)
	r.expectEmptyStore()
}

func testCancelWithNoWorker(t *testing.T, r *rig) {
	workDir := t.TempDir()
	_, stop := r.worker(workDir)
	id, _, server, _ := r.heldApply(auto)
	stop()
	r.must(r.Cancel(t.Context(), id))
	r.worker(workDir)
	r.expectCancelled(id, server)
}

func testWorkerStops(t *testing.T, r *rig) {
	workDir := t.TempDir()
	first, stop := r.worker(workDir)
	id, root, server, release := r.heldApply(auto)
	stop()
	r.worker(t.TempDir()) // another machine must leave the apply alone
	r.worker(workDir)
	r.until(root, "the successor to attach", func(s Status) bool {
		described, err := r.Temporal.DescribeWorkflow(t.Context(), s.WorkflowID, "")
		r.must(err)
		pending := described.RawResponse.GetPendingActivities()
		return len(pending) == 1 && pending[0].GetActivityType().GetName() == attachActivity && pending[0].GetHeartbeatDetails() != nil
	})
	release()
	if got := r.expect(id, Applied)[0]; got.Machine != first.Machine() || got.Lost != nil || server.Lock() != nil {
		t.Errorf("%+v", got)
	}
	r.expectLedger("+a +b")
}

// The activity's context ends here too, and that must not reach the engine.
func testTerminated(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	id, root, _, release := r.heldApply(auto)
	r.must(r.Temporal.TerminateWorkflow(t.Context(), WorkflowID(root), "", "test"))
	r.expect(id, Failed)
	r.until(root, "the status to tell", func(s Status) bool { return s.Phase == Failed })

	id = r.start(auto, root)
	// Some heartbeats must be refused while the apply is held.
	r.until(root, "a wait for the running apply", func(s Status) bool { return s.Phase == WaitingForLock || s.Phase == Applied })
	time.Sleep(time.Second)
	release()
	r.expect(id, Unchanged)
	r.expectLedger("+a +b")
}

func testMachineIsGone(t *testing.T, r *rig) {
	gone, stop := r.worker(t.TempDir())
	id, root, _, release := r.heldApply(Options{AutoApprove: true, MachineTimeout: time.Second})
	stop()
	r.worker(t.TempDir())
	// The lost engine is in fact alive, and keeps the new plan waiting.
	status := r.until(root, "the loss", func(s Status) bool { return s.Phase == WaitingForLock })
	if len(status.Lost) != 1 || status.Lost[0].Machine != gone.Machine() || status.Lost[0].Progress.Started != 1 {
		t.Errorf("%+v", status)
	}
	testenv.Write(t, root.Dir, "more.tf", r.ledger.Resource("c"))
	release()
	status = r.waiting(root)
	r.expectLedger("+a +b")
	r.approve(status)
	if got := r.expect(id, Applied)[0]; len(got.Lost) != 1 {
		t.Errorf("%+v", got)
	}
	r.expectLedger("+a +b +c")
	r.expectEmptyStore()
}

func testUnsavedState(t *testing.T, r *rig) {
	r.engine = testenv.OpenTofu
	w, _ := r.worker(t.TempDir())
	server, repository := testenv.NewHTTPBackend(t), t.TempDir()
	root := Root{Git: repository, Dir: ".", Ref: r.commit(repository, map[string]string{"main.tf": server.Block() + r.ledger.Resource("a")})}
	server.RefuseWrites.Store(true)
	// The second run must not clear away the checkout that has the only copy.
	for range 2 {
		err := r.result(r.expect(r.start(auto, root), Failed)[0]).Err()
		if unsaved, ok := errors.AsType[*diags.StateNotSavedError](err); !ok || !strings.Contains(readText(unsaved.Path), "terraform_data") {
			t.Fatalf("the error is %v", err)
		}
		server.RefuseWrites.Store(false)
	}
	s, err := newSite(w, root, nil)
	r.must(err)
	// As the error advises.
	_, err = command.PushState{Host: command.Host{Dir: s.host.Dir, Env: append(r.env, "TF_DATA_DIR="+s.dir)}}.Run(t.Context())
	r.must(err)
	r.expect(r.start(auto, root), Unchanged)
	r.expectLedger("+a")
}

func testKilledEngine(t *testing.T, r *rig) {
	w, _ := r.worker(t.TempDir())
	repository, once := t.TempDir(), filepath.Join(t.TempDir(), "once")
	root := Root{Git: repository, Dir: ".", Ref: r.commit(repository, map[string]string{"main.tf": testenv.NewHTTPBackend(t).Block() + `
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "! mkdir '` + once + `' || kill -9 $PPID" }
		}`})}
	// The second run must not clear away the journal, nor apply.
	for _, kind := range []diags.Kind{diags.KindEngineKilled, diags.KindStateNotSaved} {
		if err := r.result(r.expect(r.start(auto, root), Failed)[0]).Err(); diags.KindOf(err) != kind {
			t.Fatalf("the error is %v, and not %s", err, kind)
		}
	}
	s, err := newSite(w, root, nil)
	r.must(err)
	_, err = command.Recover{Host: command.Host{Dir: s.host.Dir, Env: append(r.env, "TF_DATA_DIR="+s.dir)}, AcceptMissing: true}.Run(t.Context())
	r.must(err)
	r.expect(r.start(auto, root), Applied)
}

func testEncryptedPlan(t *testing.T, r *rig) {
	r.engine = testenv.OpenTofu
	r.worker(t.TempDir())
	repository, state := t.TempDir(), filepath.Join(t.TempDir(), "state")
	root := Root{Git: repository, Dir: ".", Secrets: map[string]string{"key": "key"}, BackendConfig: []string{"path=" + state}}
	root.Ref = r.commit(repository, map[string]string{"main.tf": r.ledger.Resource("a") + `
		variable "key" { sensitive = true }
		terraform {
		  backend "local" {}
		  encryption {
		    key_provider "pbkdf2" "k" {
		      passphrase = var.key
		      iterations = 200000
		    }
		    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
		    plan { method = method.aes_gcm.m }
		  }
		}`})
	id := r.start(Options{}, root)
	r.approve(r.waiting(root))
	r.expect(id, Applied)
	if !strings.Contains(readText(state), "terraform_data") {
		t.Error("the state is not where the root put it")
	}
}

func testSchedule(t *testing.T, r *rig) {
	r.worker(t.TempDir())
	root := r.root("a", r.ledger.Resource("a"))
	request := Request{Roots: []Root{root}, Options: auto}
	r.must(r.ScheduleDrift(t.Context(), "nightly", 1000*time.Hour, request))
	r.must(r.ScheduleDrift(t.Context(), "nightly", 2*time.Second, request))
	first := r.until(root, "a check", func(s Status) bool { return s.Phase == Drifted })
	r.until(root, "another check", func(s Status) bool { return s.Phase == Drifted && s.RunID != first.RunID })
	r.must(r.UnscheduleDrift(t.Context(), "nightly"))
	if r.UnscheduleDrift(t.Context(), "nightly") == nil {
		t.Error("a schedule was deleted twice")
	}
	r.expectLedger("")
}

// Each borrower's job has a copy of its lender, so together they are several times the request.
func testLargeJobsAtOnce(t *testing.T, r *rig) {
	absent := filepath.Join(t.TempDir(), "absent")
	large := json.RawMessage(`"` + strings.Repeat("x", maxRequestBytes*9/10) + `"`)
	roots := []Root{{Name: "lender", Dir: absent, ReadOnly: true, Vars: map[string]json.RawMessage{"large": large}}}
	var want []Phase
	for n := range 6 {
		roots = append(roots, Root{Dir: fmt.Sprint(absent, n), Inputs: map[string]Input{"a": {Root: "lender", Output: "a"}}})
		want = append(want, Failed)
	}
	r.worker(t.TempDir())
	// Each gets as far as a worker, which finds no folder.
	for _, status := range r.expect(r.start(auto, roots...), want...) {
		if status.Machine == "" {
			t.Errorf("%+v", status)
		}
	}
}
