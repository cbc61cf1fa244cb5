//go:build unix

package plugin_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plugin"
)

func withHelper(t *testing.T, e testenv.Engine, program string) (fixture, *spy) {
	f := newFixture(t, e, twoRegions)
	e.Run(t, f.Dir, f.Env, "init", "-plugin-dir", providerMirror(t))
	s := &spy{ProviderSource: &plugin.Broker{CacheDir: t.TempDir(), Helper: program}}
	f.Broker = s
	return f, s
}

func TestHelperServesTheApply(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		f, s := withHelper(t, e, helper)
		calls := filepath.Join(t.TempDir(), "calls")
		f.Env = append(f.Env, testprovider.EnvCalls+"="+calls)
		result, err := f.apply(t.Context())
		must(t, err)
		equal(t, "regions", regions(t, result), "north south")
		equal(t, "steps", slices.Sorted(slices.Values(s.steps)), []string{"apply", "plan", "show"})
		equal(t, "skips", f.events.skips(), []string(nil))

		must(t, os.Remove(calls))
		_, err = f.apply(t.Context())
		must(t, err)
		// With nothing to change, no provider starts but for the engine to configure it.
		made := written(filepath.Split(calls))
		equal(t, "providers started", strings.Count(made, " start\n"), strings.Count(made, " ConfigureProvider\n"))
		equal(t, "schemas and verdicts asked for", strings.Count(made, "GetProviderSchema")+strings.Count(made, "ValidateProviderConfig"), 0)
		e.Run(t, f.Dir, f.Env, "plan", "-detailed-exitcode")
	})
}

func TestApplyRunsThePlainWayWithoutAWorkingHelper(t *testing.T) {
	t.Parallel()
	for program, reason := range map[string]string{"/no/such/program": "did not start", testenv.Terraform.Binary(): "did not answer"} {
		f, _ := withHelper(t, testenv.Terraform, program)
		result, err := f.apply(t.Context())
		must(t, err)
		equal(t, "regions", regions(t, result), "north south")
		if skips := f.events.skips(); len(skips) != 1 || !strings.Contains(skips[0], "apply: the helper "+reason) {
			t.Errorf("got %q", skips)
		}
	}
}

// sourceFunc adapts a function to a source of providers.
type sourceFunc func(context.Context, provider.Request) (provider.Session, error)

func (f sourceFunc) Serve(ctx context.Context, request provider.Request) (provider.Session, error) {
	return f(ctx, request)
}

func TestHelperRefusesAProviderThatChangedAfterThePlan(t *testing.T) {
	t.Parallel()
	f, s := withHelper(t, testenv.OpenTofu, helper)
	f.Broker = sourceFunc(func(ctx context.Context, request provider.Request) (provider.Session, error) {
		if request.Step == "apply" {
			program := testprovider.Binary(filepath.Join(f.Dir, ".terraform", "providers"), testprovider.Protocol6)
			must(t, os.Remove(filepath.Dir(program)))
			testenv.Write(t, filepath.Dir(program), filepath.Base(program), "#!/bin/sh\n")
		}
		return s.Serve(ctx, request)
	})
	if _, err := f.apply(t.Context()); !errors.As(err, new(*diags.ProviderInstallError)) {
		t.Errorf("got %v", err)
	}
}
