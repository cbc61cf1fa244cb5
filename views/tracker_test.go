package views_test

import (
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestASavedPlansOperationsCountOnce(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		tracker := &views.Tracker{}
		host := command.Host{Dir: testenv.Dir(t, `resource "terraform_data" "a" { count = 2 }`), Env: testenv.Env(t), Engine: e.Path(t), View: tracker}
		if _, err := (command.Plan{Host: host, Args: arguments.Plan{Out: "plan"}}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		_, err := command.Apply{Host: host, Args: arguments.Apply{PlanFile: "plan"}}.Run(t.Context())
		if got := tracker.Totals(); err != nil || got != (views.Totals{All: 2, Done: 2}) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
