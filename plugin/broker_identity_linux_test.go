package plugin_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestAShimKeepsTheBroker(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		f := newFixture(t, e, twoRegions+`
data "test_process" "account" { variable = "ACCOUNT" }
output "account" { value = data.test_process.account.value }`)
		f.InitDefaults.PluginDirs = []string{providerMirror(t)}
		f.Env = append(f.Env, "ACCOUNT=default")
		f.Engine = e.Wrapper(t, "export ACCOUNT=project")
		broker := &spy{ProviderSource: &plugin.Broker{CacheDir: t.TempDir(), Helper: helper}}
		f.Broker = broker
		result, err := command.Apply{Host: f.Host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		must(t, err)
		equal(t, "the account", result.Outputs["account"].Value.String(), `"project"`)
		equal(t, "brokered steps", broker.steps, []string{"plan", "apply", "show"})
		equal(t, "skips", f.events.skips(), []string(nil))
	})
}

// A backup changes a file's time of change, and not its content.
func TestATouchedProviderStillStarts(t *testing.T) {
	t.Parallel()
	c := newCheckouts(t, testenv.OpenTofu)
	f := c.next()
	f.Broker = &plugin.Broker{CacheDir: c.cache, Helper: helper}
	f.View = views.Multi(f.events, views.Func(func(_ context.Context, event views.Event) error {
		if started, ok := event.(views.StepStarted); ok && started.Step == "apply" {
			return os.Chtimes(installedProgram(f), time.Now(), time.Time{})
		}
		return nil
	}))
	result, err := command.Apply{Host: f.Host, Approve: func(context.Context, *plans.Plan) (bool, error) { return true, nil }}.Run(t.Context())
	must(t, err)
	equal(t, "regions", regions(t, result), "north south")
	equal(t, "skips", f.events.skips(), []string(nil))
}

func TestMinimalRefreshReadsWhatRunsOutWithTime(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		due := time.Now().Add(4 * time.Second).Truncate(time.Second)
		f := newFixture(t, e, `resource "time_rotating" "key" { rotation_rfc3339 = "`+due.UTC().Format(time.RFC3339)+`" }`)
		f.Broker = &plugin.Broker{CacheDir: t.TempDir()}
		_, err := command.Apply{Host: f.Host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		must(t, err)
		time.Sleep(time.Until(due.Add(time.Second)))
		result, err := command.Plan{Host: f.Host, Args: arguments.Plan{Operation: arguments.Operation{MinimalRefresh: true}}}.Run(t.Context())
		must(t, err)
		equal(t, "to add", result.Planned.Add, 1)
	})
}
