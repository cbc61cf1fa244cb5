package plugin_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

func inProcess(t *testing.T, e testenv.Engine, mainTF string) fixture {
	f := newFixture(t, e, mainTF)
	f.Providers = plugin.Providers{testprovider.Address: plugin.Framework(testprovider.New)}
	return f
}

func (f fixture) apply(ctx context.Context) (*command.Result, error) {
	return command.Apply{Host: f.Host, Args: arguments.Apply{AutoApprove: true}}.Run(ctx)
}

func TestProvidersInProcess(t *testing.T) {
	t.Parallel()
	for name, served := range map[string]plugin.Provider{
		"framework":  plugin.Framework(testprovider.New),
		"protocol 5": plugin.Protocol5(func() tfprotov5.ProviderServer { return providerserver.NewProtocol5(testprovider.New())() }),
		"protocol 6": plugin.Protocol6(func() tfprotov6.ProviderServer { return providerserver.NewProtocol6(testprovider.New())() }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engines := testenv.Both
			if name == "framework" {
				engines = testenv.Engines
			}
			testenv.Each(t, engines, func(t *testing.T, e testenv.Engine) {
				f := newFixture(t, e, twoRegions)
				f.Providers = plugin.Providers{"Example.com/tfrun/test": served}
				result, err := f.apply(t.Context())
				must(t, err)
				equal(t, "regions", regions(t, result), "north south")
				equal(t, "diagnostics", len(result.Diagnostics), 0)
				if lock, _ := os.ReadFile(filepath.Join(f.Dir, ".terraform.lock.hcl")); strings.Contains(string(lock), "tfrun") {
					t.Errorf("it has a lock entry:\n%s", lock)
				}
			})
		})
	}
}

func TestTestProviderFailsStallsAndDrifts(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		// A locked provider goes through the broker beside the one in process.
		f := inProcess(t, e, twoRegions+`resource "random_pet" "a" {}`)
		f.Broker = &plugin.Broker{CacheDir: t.TempDir()}

		must(t, f.cloud.Fail(testprovider.Create, "b", "out of quota"))
		_, err := f.apply(t.Context())
		var failed *diags.ResourceFailedError
		if !errors.As(err, &failed) || !strings.Contains(err.Error(), "out of quota") {
			t.Fatalf("got %v", err)
		}
		equal(t, "failed", failed.Addresses, []string{"test_thing.b"})

		must(t, errors.Join(f.cloud.Heal(testprovider.Create, "b"), f.cloud.Stall(testprovider.Create, "b")))
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_ = f.cloud.AwaitStall(ctx, testprovider.Create, "b")
			cancel()
		}()
		result, _ := f.apply(ctx)
		equal(t, "status", result.Status, views.Cancelled)
		if _, err := f.cloud.Get("b"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the stalled object was made: %v", err)
		}

		must(t, errors.Join(f.cloud.Heal(testprovider.Create, "b"), f.cloud.Put("a", "drifted")))
		result, err = f.apply(t.Context())
		must(t, err)
		equal(t, "drift", len(result.Plan.Drift), 1)
		equal(t, "summary", result.Plan.Summary().Add+result.Plan.Summary().Change, 2)
		value, _ := f.cloud.Get("a")
		equal(t, "the object", value, "one")

		must(t, f.cloud.Remove("a"))
		result, err = command.Plan{Host: f.Host}.Run(t.Context())
		must(t, err)
		equal(t, "after a removal", result.Plan.Changes[0].Action, plans.Create)
		equal(t, "skips", f.events.skips(), []string(nil))
	})
}

func TestProviderThatPanicsSparesTheHost(t *testing.T) {
	t.Parallel()
	f := inProcess(t, testenv.Terraform, twoRegions)
	must(t, f.cloud.Crash(testprovider.Create, "b"))
	result, err := f.apply(t.Context())
	if err == nil || !strings.Contains(err.Error(), "told to crash") || len(result.Completed) != 1 {
		t.Errorf("got %v, after %v", err, result.Completed)
	}
}

func TestProviderMistakes(t *testing.T) {
	t.Parallel()
	good, shared := plugin.Framework(testprovider.New), testprovider.New()
	for want, providers := range map[string]plugin.Providers{
		"the same instance twice": {testprovider.Address: plugin.Framework(func() provider.Provider { return shared })},
		"panicked: no provider":   {testprovider.Address: plugin.Framework(func() provider.Provider { panic("no provider") })},
		"has no function":         {testprovider.Address: plugin.Protocol6(nil)},
		"not a source address":    {"a/b/c/d": good},
		"a second name":           {"acme/x": good, "registry.terraform.io/acme/x": good},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, testenv.Terraform, twoRegions)
			f.Providers = providers
			if _, err := f.apply(t.Context()); err == nil || !strings.Contains(strings.Join(strings.Fields(err.Error()), " "), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestProvidersKeepOffTheHostsStderr(t *testing.T) {
	testenv.NotShort(t)
	t.Parallel()
	out, err := exec.Command(os.Args[0], "-test.run=^TestProviderThatPanicsSparesTheHost$").CombinedOutput()
	if must(t, err); strings.Contains(string(out), "tf_rpc") {
		t.Errorf("the provider's log reached the host's output:\n%.1000s", out)
	}
}
