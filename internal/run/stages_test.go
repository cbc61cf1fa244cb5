//go:build unix

package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// scripted returns a host whose engine is a shell script. It notes each subcommand
// in the file "calls", and fails once with each summary that a file "fail-N" holds.
func scripted(t *testing.T, mainTF string, failures ...string) Host {
	const script = `#!/bin/sh
case "$*" in *-tfrun-probe*) echo '{"type":"version","terraform":"1.15.5","ui":"1.2"}'; exit 1;; esac
[ "$1" = fmt ] && exit 1
printf '%s ' "$1" >> calls
for file in fail-*; do
  [ "$1" = plan ] && [ -e "$file" ] || break
  printf '{"@level":"error","type":"diagnostic","diagnostic":{"severity":"error","summary":"%s"}}\n' "$(cat "$file")"
  rm "$file"
  exit 1
done`
	dir := testenv.Dir(t, mainTF)
	for i, summary := range failures {
		testenv.Write(t, dir, fmt.Sprint("fail-", i), summary)
	}
	bin := t.TempDir()
	testenv.Write(t, bin, "engine", script)
	host := Host{Folder: project.Folder{Dir: dir, Env: testenv.Env(t)}, Engine: filepath.Join(bin, "engine"), RunsDir: t.TempDir()}
	if err := os.Chmod(host.Engine, 0o700); err != nil {
		t.Fatal(err)
	}
	return host
}

func calls(host Host) string {
	text, _ := os.ReadFile(filepath.Join(host.Dir, "calls"))
	return strings.TrimSpace(string(text))
}

// prepareAndPlan runs those two stages alone.
func prepareAndPlan(t *testing.T, host Host, vars ...arguments.Var) (*report.Result, error) {
	return journaled(t.Context(), host, planOperation, setup{}, nil, func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, setupToChange(nil, vars, arguments.State{}, arguments.Backend{}))
		if err != nil {
			return err
		}
		d := s.drive(p)
		outcome, err := d.step(ctx, d.Plan(nil, ""), goal{})
		if err != nil {
			return err
		}
		return publish(ctx, d, outcome)
	})
}

func TestPrepareReportsEveryProblemBeforeItStartsAnything(t *testing.T) {
	host := scripted(t, `variable "needed" {}`)
	host.Workspace = "../up"
	result, _ := prepareAndPlan(t, host, arguments.Text("other", "1"))
	if len(result.Diagnostics) != 3 || result.Errors.MissingVariable == nil || calls(host) != "" {
		t.Errorf("after %q: %v", calls(host), result.Diagnostics)
	}
}

func TestPrepareAsksForAVariable(t *testing.T) {
	host := scripted(t, `variable "needed" {}`)
	host.AskVariable = func(context.Context, *config.Variable) (string, error) { return "answer", nil }
	if _, err := prepareAndPlan(t, host); err != nil {
		t.Error(err)
	}
}

func TestWhichStepsAreTriedAgain(t *testing.T) {
	const needsInit = "Module source has changed"
	for _, c := range []struct {
		mainTF   string
		failures []string
		calls    string
		fails    bool
	}{
		{calls: "plan"},
		{mainTF: `resource "null_resource" "a" {}`, calls: "init plan"},
		{failures: []string{needsInit}, calls: "plan init plan"},
		{failures: []string{needsInit, needsInit}, calls: "plan init plan", fails: true},
		{failures: []string{"Already locked for workspace creation"}, calls: "plan plan"},
		{failures: []string{"Anything else"}, calls: "plan", fails: true},
	} {
		host := scripted(t, c.mainTF, c.failures...)
		result, err := prepareAndPlan(t, host)
		if calls(host) != c.calls || (err != nil) != c.fails || !c.fails && len(result.Diagnostics) > 0 {
			t.Errorf("%q: %s, and %v", c.failures, calls(host), result.Diagnostics)
		}
	}
}

func TestADoubtedPlanIsMadeAgainWithoutTheBroker(t *testing.T) {
	host := scripted(t, "")
	served := 0
	host.Broker = func(context.Context, ProviderRequest) (*ProviderSession, error) {
		served++
		return &ProviderSession{Close: func(context.Context, bool, diags.Diagnostics) string { return "a doubt" }}, nil
	}
	if _, err := prepareAndPlan(t, host); err != nil || served != 1 || calls(host) != "plan plan" {
		t.Errorf("served %d times for %q: %v", served, calls(host), err)
	}
}

func TestReview(t *testing.T) {
	broken := errors.New("broken")
	answer := func(yes bool, err error) Approver {
		return func(context.Context, *plans.Plan) (bool, error) { return yes, err }
	}
	for name, c := range map[string]struct {
		changed, approved bool
		approve           Approver
		want              error
	}{
		"approved already":   {changed: true, approved: true, approve: answer(false, nil)},
		"nobody to ask":      {want: errDeclined},
		"nothing to ask":     {approve: answer(false, nil)},
		"yes":                {changed: true, approve: answer(true, nil)},
		"no":                 {changed: true, approve: answer(false, nil), want: errDeclined},
		"yes, with an error": {changed: true, approve: answer(true, broken), want: broken},
	} {
		record := report.NewRecorder(t.Context(), applyOperation, nil, time.Second)
		record.Result.Changed = c.changed
		if got := review(t.Context(), record, c.approved, c.approve); !errors.Is(got, c.want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestGraceBeginsAtTheCancel(t *testing.T) {
	// The clock in here is not the real one.
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		s := &session{host: Host{Grace: time.Second}}
		<-s.whenForced(ctx, func() bool { return false })
		if waited := time.Since(began); waited != 61*time.Second {
			t.Errorf("forced after %v", waited)
		}
	})
}

func TestUnrecorded(t *testing.T) {
	saved, err := state.Read(strings.NewReader(`{"version": 4, "resources": [{"mode": "managed", "type": "a", "name": "b", "provider": "provider[\"x/y/a\"]", "instances": [
		{"index_key": 0, "attributes": {"id": "saved"}}, {"index_key": 1, "attributes": {"id": "older"}}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	missing := unrecorded([]views.Operation{
		{Address: "a.b[0]", Action: plans.Create, ID: "saved"},
		{Address: "a.b[1]", Action: plans.Create, ID: "newer"},
		{Address: "a.b[2]", Action: plans.Create},
		{Address: "a.b[3]", Action: plans.Delete},
	}, saved)
	if got := fmt.Sprintf("%q", missing); got != `[{"a.b[1]" "newer" "import {\n  to = a.b[1]\n  id = \"newer\"\n}\n"} {"a.b[2]" "" ""}]` {
		t.Error(got)
	}
}
