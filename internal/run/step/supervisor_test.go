package step_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/scripted"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/testkit/scriptedrun"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// plan makes a plan with an engine whose plans first fail with each of the summaries. It returns the commands that ran.
func plan(t *testing.T, mainTF string, broker provider.Source, failures ...string) (calls string, told diags.Diagnostics, err error) {
	script := scripted.Script{Calls: []scripted.Call{{Command: scripted.Identify, Stdout: []string{`{"type":"version","terraform":"1.15.5","ui":"1.2"}`}}}}
	for _, summary := range failures {
		script.Calls = append(script.Calls, scripted.Call{Command: "plan", Stdout: []string{scripted.ErrorLine(summary, "", "")}, Status: 1})
	}
	script.Calls = append(script.Calls, scripted.Call{Command: "plan"}, scripted.Call{Command: "plan"})
	path, err := scripted.Install(t.TempDir(), script)
	if err != nil {
		t.Fatal(err)
	}
	run := scriptedrun.New(t, testenv.Dir(t, mainTF), path)
	prepared, err := run.Prepare(t)
	if err != nil {
		t.Fatal(err)
	}
	steps := run.Steps
	if broker != nil {
		steps = step.NewSupervisor(run.Record, nil, broker)
	}
	ended, err := steps.Step(t.Context(), prepared.Folder, step.Request{Command: prepared.Plan(nil, "")})
	if err == nil {
		err = run.Publish(t.Context(), ended)
	}
	return strings.Join(scripted.Played(path), " "), run.End(t, err), err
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
		calls, told, err := plan(t, c.mainTF, nil, c.failures...)
		if calls != c.calls || (err != nil) != c.fails || !c.fails && len(told) > 0 {
			t.Errorf("%q: %s, and %v", c.failures, calls, told)
		}
	}
}

// doubter is a broker that serves nothing, and doubts every step.
type doubter struct{ served int }

func (d *doubter) Serve(context.Context, provider.Request) (provider.Session, error) {
	d.served++
	return d, nil
}
func (*doubter) Endpoints() []engine.Endpoint                          { return nil }
func (*doubter) Close(context.Context, bool, diags.Diagnostics) string { return "a doubt" }

func TestADoubtedPlanIsMadeAgainWithoutTheBroker(t *testing.T) {
	broker := &doubter{}
	if calls, _, err := plan(t, "", broker); err != nil || broker.served != 1 || calls != "plan plan" {
		t.Errorf("served %d times for %q: %v", broker.served, calls, err)
	}
}
