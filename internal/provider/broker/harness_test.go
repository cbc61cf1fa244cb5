//go:build unix

package broker_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	tfproject "github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

// mirror holds the test provider's binaries.
var mirror string

func TestMain(m *testing.M) {
	if request := os.Getenv(envHost); request != "" {
		beHost(request)
	}
	flag.Parse()
	var err error
	if mirror, err = os.MkdirTemp("", "mirror"); err == nil && !testing.Short() {
		err = testprovider.Build(context.Background(), mirror)
	}
	defer os.RemoveAll(mirror)
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func requiring(version string) string {
	return fmt.Sprintf("terraform {\n  required_providers {\n    test = { source = %q, version = %q }\n  }\n}\n", testprovider.Address, version)
}

// project is a root module, with a broker and a cache of its own.
type project struct {
	*testing.T
	engine  testenv.Engine
	dir     string
	env     []string
	cloud   testprovider.Cloud
	callLog string
	broker  *broker.Broker
	options broker.Options
	// between runs after the broker has opened a session, before the engine starts.
	between func()
}

func newProject(t *testing.T, e testenv.Engine, dir string) *project {
	scratch := t.TempDir()
	p := &project{
		T: t, engine: e, dir: dir, broker: &broker.Broker{},
		cloud:   testprovider.Cloud(filepath.Join(scratch, "cloud")),
		callLog: filepath.Join(scratch, "calls"),
		options: broker.Options{CacheDir: filepath.Join(scratch, "cache"), Key: "this machine's", MaxCacheBytes: 1 << 30, MaxIdle: time.Hour},
	}
	p.env = testenv.Env(t, testprovider.EnvCloud+"="+string(p.cloud), testprovider.EnvCalls+"="+p.callLog)
	t.Cleanup(p.broker.Close)
	return p
}

// testProject is an initialised project on one version of the test provider.
func testProject(t *testing.T, e testenv.Engine, version, mainTF string) *project {
	p := newProject(t, e, testenv.Dir(t, mainTF))
	p.write("versions.tf", requiring(version))
	p.init()
	return p
}

func (p *project) write(name, text string) { testenv.Write(p.T, p.dir, name, text) }

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) run(args ...string) string {
	p.Helper()
	return p.engine.Run(p.T, p.dir, p.env, args...)
}

func (p *project) init() {
	p.Helper()
	p.run("init", "-plugin-dir", mirror, "-plugin-dir", testenv.Mirror())
}

func (p *project) apply() {
	p.Helper()
	p.run("apply", "-auto-approve")
}

func (p *project) request(step engine.Step, planFile string) broker.Request {
	snapshot := tfproject.Open(tfproject.Folder{Dir: p.dir, Env: p.env}).Snapshot(p.engine.Name == "tofu")
	request := broker.Request{Step: step, Project: snapshot, Env: p.env, StateFile: "terraform.tfstate"}
	if step == engine.Show {
		request.Use = engine.ReadsSchemas
	}
	if planFile != "" {
		request.Plan = planfile.Open(files.Resolve(p.dir, planFile))
	}
	return request
}

func reattach(s *broker.Session) string {
	all := map[string]any{}
	for _, e := range s.Endpoints() {
		all[e.Address] = map[string]any{
			"Protocol": "grpc", "ProtocolVersion": e.Protocol, "Pid": os.Getpid(), "Test": true,
			"Addr": map[string]string{"Network": "unix", "String": e.Socket},
		}
	}
	text, _ := json.Marshal(all)
	return "TF_REATTACH_PROVIDERS=" + string(text)
}

// outcome is all that a user gets from a step.
type outcome struct {
	Status      int
	Diagnostics diags.Diagnostics
	Plan        map[string]any
	// Unsure is the broker's reason to discard the step.
	Unsure string
}

// step runs the engine once. The broker must take the step on if it is asked to.
func (p *project) step(brokered bool, step engine.Step, planFile string, args ...string) (o outcome, stdout string) {
	p.Helper()
	env := p.env
	var session *broker.Session
	if brokered {
		var err error
		session, err = p.broker.Open(p.Context(), p.request(step, planFile), p.options)
		p.must(err)
		env = append(slices.Clip(env), reattach(session))
		if between := p.between; between != nil {
			p.between = nil
			between()
		}
	}
	stdout, stderr, status := p.engine.Try(p.T, p.dir, env, args...)
	o.Status = status
	for dec := json.NewDecoder(strings.NewReader(stdout)); ; {
		var message struct {
			Diagnostic  *diags.Diagnostic
			Diagnostics diags.Diagnostics
		}
		if dec.Decode(&message) != nil {
			break
		}
		if o.Diagnostics.Add(message.Diagnostics...); message.Diagnostic != nil {
			o.Diagnostics.Add(*message.Diagnostic)
		}
	}
	if stderr != "" {
		o.Diagnostics.Fail(nil, "stderr", stderr)
	}
	slices.SortFunc(o.Diagnostics, func(a, b diags.Diagnostic) int { return strings.Compare(a.String(), b.String()) })
	if brokered {
		o.Unsure = session.Close(p.Context(), status == 0, o.Diagnostics)
	}
	return o, stdout
}

// plan makes the plan "saved.plan" and reads it back.
func (p *project) plan(brokered bool, args ...string) outcome {
	p.Helper()
	const file = "saved.plan"
	_ = os.Remove(filepath.Join(p.dir, file))
	o, _ := p.step(brokered, engine.Plan, file, append([]string{"plan", "-json", "-input=false", "-out", file}, args...)...)
	if o.Status != 0 || o.Unsure != "" {
		return o
	}
	shown, text := p.step(brokered, engine.Show, file, "show", "-json", file)
	if shown.Status != 0 || shown.Unsure != "" {
		p.Fatalf("show: %+v", shown)
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	p.must(dec.Decode(&o.Plan))
	// These two differ between any two plain runs: the time, and a list in the order of a Go map.
	delete(o.Plan, "timestamp")
	if list, ok := o.Plan["relevant_attributes"].([]any); ok {
		slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	return o
}

// agree plans the plain way and then twice through the broker, which must give the same result unaided.
func (p *project) agree(args ...string) outcome {
	p.Helper()
	plain := p.plan(false, args...)
	for _, round := range []string{"first", "second"} {
		if diff := cmp.Diff(plain, p.plan(true, args...)); diff != "" {
			p.Fatalf("the %s brokered plan differs (-plain +brokered):\n%s", round, diff)
		}
	}
	return plain
}

// changes gives "ADDRESS ACTIONS REGION" for each resource change.
func (o outcome) changes() (all []string) {
	list, _ := o.Plan["resource_changes"].([]any)
	for _, item := range list {
		resource := item.(map[string]any)
		change := resource["change"].(map[string]any)
		if resource["mode"] == "ephemeral" {
			continue
		}
		line := fmt.Sprint(resource["address"], " ", change["actions"])
		if after, _ := change["after"].(map[string]any); after["region"] != nil {
			line += fmt.Sprint(" ", after["region"])
		}
		all = append(all, line)
	}
	slices.Sort(all)
	return all
}

func (o outcome) summaries() (all []string) {
	for _, d := range o.Diagnostics {
		all = append(all, d.Summary)
	}
	return slices.Compact(all)
}

func (p *project) equal(what string, got, want any) {
	p.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		p.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// calls is what the test provider's processes did.
type calls map[int][]string

// drainCalls returns the calls since it was last used.
func (p *project) drainCalls() calls {
	p.Helper()
	all := p.peekCalls()
	p.must(os.RemoveAll(p.callLog))
	return all
}

func (p *project) peekCalls() calls {
	text, _ := os.ReadFile(p.callLog)
	all := calls{}
	for line := range strings.Lines(string(text)) {
		pid, method, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.Atoi(pid)
		all[n] = append(all[n], method)
	}
	return all
}

func (c calls) count(methods ...string) (n int) {
	for _, made := range c {
		for _, method := range made {
			if slices.Contains(methods, method) {
				n++
			}
		}
	}
	return n
}

func (c calls) alive() (pids []int) {
	for pid := range c {
		// An orphan that has died stays a zombie for as long as init leaves it.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (p *project) eventually(what string, holds func() bool) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting until %s", what)
		}
	}
}

const oneThing = `
provider "test" { region = "north" }
resource "test_thing" "a" { name = "a" }
`
