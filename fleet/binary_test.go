//go:build servers

package fleet

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

const manifestName = "tfrun-fleet.json"

// shell runs the binary as a user would, in a folder of roots.
type shell struct {
	t      *testing.T
	binary string
	dir    string
	env    []string
	common []string
	ledger ledger
}

type process struct {
	*exec.Cmd
	stdout, stderr string
}

func (s *shell) start(args ...string) *process {
	s.t.Helper()
	p := &process{Cmd: exec.CommandContext(s.t.Context(), s.binary, append(args, s.common...)...)}
	file := func() (*os.File, string) {
		f, err := os.Create(filepath.Join(s.t.TempDir(), "output"))
		if err != nil {
			s.t.Fatal(err)
		}
		s.t.Cleanup(func() { f.Close() })
		return f, f.Name()
	}
	p.Stdout, p.stdout = file()
	p.Stderr, p.stderr = file()
	p.Dir, p.Env = s.dir, s.env
	if err := p.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = p.Wait()
		if text := readText(p.stderr); s.t.Failed() && text != "" {
			s.t.Logf("the end of the errors of %s:\n%s", args[0], text[max(len(text)-3000, 0):])
		}
	})
	return p
}

// end waits for a process, and checks its exit status and what it printed.
func (s *shell) end(p *process, status int, patterns ...string) (stdout string) {
	s.t.Helper()
	_ = p.Wait()
	stdout = readText(p.stdout)
	all := stdout + readText(p.stderr)
	for _, pattern := range append(patterns, "") {
		if p.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).MatchString(all) {
			s.t.Fatalf("%v: want status %d and %q, got %s:\n%s", p.Args[1:], status, pattern, p.ProcessState, all)
		}
	}
	return stdout
}

func (s *shell) run(args string, status int, patterns ...string) string {
	s.t.Helper()
	return s.end(s.start(strings.Fields(args)...), status, patterns...)
}

// await returns the groups of a pattern once a file matches it.
func (s *shell) await(path, pattern string) (groups []string) {
	s.t.Helper()
	testenv.Eventually(s.t, pattern, func() bool {
		groups = regexp.MustCompile(pattern).FindStringSubmatch(readText(path))
		return groups != nil
	})
	return groups
}

func lastLine[T any](t *testing.T, text string) (value T) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &value); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return value
}

func TestBinary(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "tfrun-fleet")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/tfrun-fleet").CombinedOutput(); err != nil {
		t.Fatalf("building tfrun-fleet: %v\n%s", err, out)
	}
	server := startTemporal(t)
	for name, test := range map[string]func(*testing.T, *shell){
		"fifty roots and a killed worker": testFiftyRoots,
		"killed before the engine starts": testKilledEarly,
		"a session with plans on S3":      testSession,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, &shell{
				t: t, binary: binary, dir: t.TempDir(), ledger: newLedger(t),
				env:    testenv.Env(t, "TFRUN_ENGINE="+testenv.Terraform.Path(t)),
				common: []string{"-address=" + server.Address, "-task-queue=" + name},
			})
		})
	}
}

func testFiftyRoots(t *testing.T, s *shell) {
	const count, held = 50, "r04"
	database := testenv.Postgres(t)
	s.env = append(s.env, "PG_CONN_STR="+database)
	query := func(sql string) string {
		out, err := exec.Command(testenv.Server(t, "psql"), "-X", "-At", "-c", sql, database).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", sql, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	const locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"

	// A tree, in which each root adds its name to its parent's output.
	name := func(i int) string { return fmt.Sprintf("r%02d", i) }
	args := []string{"apply", "-auto-approve", "-json", "-concurrency=6", "-heartbeat-timeout=8s"}
	for i := count - 1; i >= 0; i-- {
		testenv.Write(t, s.dir, name(i)+"/main.tf", s.ledger.Resource(name(i))+fmt.Sprintf(`
			terraform {
			  backend "pg" { schema_name = %q }
			}
			variable "parent" { default = "" }
			output "path" { value = "${var.parent}/%[1]s" }`, name(i)))
		if i > 0 {
			testenv.Write(t, s.dir, name(i)+"/"+manifestName, fmt.Sprintf(`{"version": 1, "inputs": {"parent": {"root": "../%s", "output": "path"}}}`, name((i-1)/3)))
		}
		args = append(args, name(i))
	}
	workers := map[string]*process{}
	for range 2 {
		worker := s.start("worker", "-concurrency=3", "-work-dir="+t.TempDir())
		workers[s.await(worker.stderr, `machine=(\S+) `)[1]] = worker
	}
	release := s.ledger.Hold(t, held)
	apply := s.start(args...)

	s.ledger.Await(t, "+"+held)
	machine := lastLine[Status](t, s.run("status -json "+held, 0)).Machine
	victim := workers[machine]
	if err := victim.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = victim.Wait()
	if query(locks) == "0" {
		t.Error("the apply's lock went with its worker")
	}
	successor := s.start(victim.Args[1:4]...)
	s.await(successor.stderr, `Creating.* root=`+held)
	release()

	result := lastLine[Report](t, s.end(apply, 0))
	machines := map[string]int{}
	for _, root := range result.Roots {
		if machines[root.Machine]++; root.Phase != Applied || root.Lost != nil || root.Root == held && root.Machine != machine {
			t.Errorf("%+v", root)
		}
	}
	entries := s.ledger.Entries()
	if len(result.Roots) != count || len(entries) != count || len(machines) != 2 {
		t.Errorf("%d roots on %v made %v", len(result.Roots), machines, entries)
	}
	var states []string
	for i := range count {
		if at := slices.Index(entries, "+"+name(i)); at < 0 || at < slices.Index(entries, "+"+name((i-1)/3)) {
			t.Errorf("%s is missing or early in %v", name(i), entries)
		}
		states = append(states, fmt.Sprintf("SELECT data::json FROM %s.states", name(i)))
	}
	whole := "SELECT count(*) FROM (" + strings.Join(states, " UNION ALL ") + ") s WHERE json_array_length(data->'resources') = 1 AND data::text NOT LIKE '%tainted%'"
	if got := query(whole); got != fmt.Sprint(count) {
		t.Errorf("%s states are whole", got)
	}
	if got := query("SELECT data::json#>>'{outputs,path,value}' FROM r49.states"); got != "/r00/r01/r05/r16/r49" {
		t.Errorf("the last output is %q", got)
	}
	if got := query(locks); got != "0" {
		t.Errorf("%s locks are left", got)
	}
}

func testKilledEarly(t *testing.T, s *shell) {
	// This engine stalls where an apply reads its saved plan.
	release := s.ledger.Hold(t, "show")
	script := fmt.Sprintf(`case "$*" in show*saved.tfplan) echo show >> '%[1]s/log'; while [ -e '%[1]s/show.hold' ]; do sleep 0.1; done;; esac`, string(s.ledger))
	engine := testenv.Terraform.Wrapper(t, script)
	testenv.Write(t, s.dir, "a/main.tf", s.ledger.Resource("a"))
	worker := s.start("worker", "-engine="+engine)
	apply := s.start("apply", "-auto-approve", "-heartbeat-timeout=5s", "a")
	s.ledger.Await(t, "show")
	_ = worker.Process.Kill()
	release()
	s.start("worker", "-engine="+engine)
	s.end(apply, 0, `a +applied`)
	if got := s.ledger.String(); got != "show show +a" {
		t.Errorf("the ledger has %q", got)
	}
}

func testSession(t *testing.T, s *shell) {
	endpoint := testenv.S3(t)
	store := "-store=s3://state?region=us-east-1&use_path_style=true&endpoint=" + endpoint
	stored := func() bool {
		response, err := http.Get(endpoint + "/state?list-type=2&prefix=plans-v1/")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		listing, _ := io.ReadAll(response.Body)
		return strings.Contains(string(listing), "<Key>")
	}
	const secret = "planted-s3cret"
	s.env = append(s.env, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test-secret", "TFRUN_SECRET_db="+secret)
	testenv.Write(t, s.dir, "db/main.tf", `
		variable "password" {}
		resource "terraform_data" "db" {
		  input = [var.password, "plain"]
		  provisioner "local-exec" { command = "test -z \"$TFRUN_SECRET_db\"" }
		}`)
	testenv.Write(t, s.dir, "db/"+manifestName, `{"version": 1, "secrets": {"password": "db"}}`)
	testenv.Write(t, s.dir, "bad/main.tf", "")
	testenv.Write(t, s.dir, "bad/"+manifestName, `{"version": 1, "secrets": {"password": "absent"}}`)

	s.run("status db", 1, "db: no such run")
	apply := s.start("apply", store, "db")
	s.await(apply.stderr, "No worker polls")
	planner := s.start("worker", store, "-work-dir="+t.TempDir())
	approval := s.await(apply.stdout, `(?s)"plain".*To apply it: tfrun-fleet (approve .*?)\n`)[1]
	_ = planner.Process.Signal(syscall.SIGTERM)
	s.end(planner, 0)

	// All of this works with no worker.
	shown := s.run("status -diff db "+store, 0, `db +awaiting_approval .*1 to add`, `\(sensitive value\)`)
	if strings.Contains(shown, secret) || !stored() {
		t.Errorf("the plan is not on S3, or its diff is not masked:\n%s", shown)
	}
	s.run("approve -plan=another db", 1, "no such plan awaits approval")
	s.run(approval, 0, "Approved plan")

	s.start("worker", store, "-work-dir="+t.TempDir())
	s.end(apply, 0, `db +applied`)
	if stored() || !strings.Contains(readText(filepath.Join(s.dir, "db", "terraform.tfstate")), secret) {
		t.Error("the plan is still on S3, or the state lacks the secret")
	}
	s.run("approve db", 1, "it is applied")
	s.run("drift db", 0, `db +unchanged`)
	testenv.Write(t, s.dir, "db/more.tf", `resource "terraform_data" "more" {}`)
	s.run("drift -json db bad", 1, `"phase":"drifted"`, "Set TFRUN_SECRET_absent")
	s.run("drift db", 2, `db +drifted`)
	s.run("plan -detailed-exitcode db "+store, 2, `terraform_data.more will be created`, `db +planned .*1 to add`)
	s.run("drift -every=1000h -name=rare db", 0, "schedule rare")
	s.run("drift -stop -name=rare", 0, "Deleted")

	rollout := lastLine[map[string]string](t, s.run("apply -destroy -detach -json db", 0))["rollout"]
	listed := func(args, text string) {
		testenv.Eventually(t, text, func() bool {
			time.Sleep(200 * time.Millisecond)
			return regexp.MustCompile(text).MatchString(s.run(args, 0))
		})
	}
	listed("status "+rollout, `db +awaiting_approval .*1 to destroy`)
	s.run("cancel "+rollout, 0)
	listed("status", `db +cancelled`)
}
