//go:build unix

package plugin_test

import (
	"bytes"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/views"
)

// asHost prepares this program to run in the fixture's folder.
func (f fixture) asHost(t *testing.T, kind string, args ...string) *exec.Cmd {
	cmd := exec.Command(helper, args...)
	cmd.Dir = f.Dir
	cmd.Env = append(slices.Clone(f.Env), envHost+"="+kind, "TFRUN_ENGINE="+f.Engine, "TFRUN_CACHE_DIR="+t.TempDir())
	return cmd
}

func TestTheBrokerServesEditsAndOtherCommands(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		f, s := withHelper(t, e, helper)
		_, err := f.apply(t.Context())
		must(t, err)
		s.steps = nil
		_, err = command.StateRemove{Host: f.Host, Addresses: []string{"test_thing.b"}}.Run(t.Context())
		must(t, err)
		_, err = command.Import{Host: f.Host, Address: "test_thing.b", ID: "b"}.Run(t.Context())
		must(t, err)
		shown, err := command.Exec{Host: f.Host, Args: []string{"state", "show", "test_thing.b"}}.Run(t.Context())
		must(t, err)
		schemas, err := command.ProviderSchemas{Host: f.Host}.Run(t.Context())
		must(t, err)
		equal(t, "what is shown", shown.Stdout, e.Run(t, f.Dir, f.Env, "state", "show", "test_thing.b"))
		equal(t, "a type that is not in use", schemas.Schemas[testprovider.Address].ResourceSchemas["test_widget"] != nil, true)
		equal(t, "steps", s.steps, []string{"edit", "edit", "other", "other"})
		equal(t, "skips", f.events.skips(), []string(nil))
	})
}

func TestTestsCleanUpAfterTheirHostHasDied(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		f, _ := withHelper(t, e, helper)
		testenv.Write(t, f.Dir, "a.tftest.hcl", `run "creates" {}`)
		must(t, f.cloud.Stall(testprovider.Create, "b"))
		host := f.asHost(t, "go")
		must(t, host.Start())
		must(t, f.cloud.AwaitStall(t.Context(), testprovider.Create, "b"))
		_, err := f.cloud.Get("a")
		must(t, errors.Join(err, host.Process.Kill()))
		_ = host.Wait()
		must(t, f.cloud.Heal(testprovider.Create, "b"))

		result, err := command.Attach{Host: f.Host, ID: "doomed"}.Run(t.Context())
		must(t, err)
		equal(t, "status", result.Tests[0].Runs[0].Status, views.TestPassed)
		equal(t, "skips", f.events.skips(), []string(nil))
		for _, name := range []string{"a", "b"} {
			if _, err := f.cloud.Get(name); err == nil {
				t.Errorf("%s is left", name)
			}
		}
	})
}

func TestTheCLIHandsTheBrokersProvidersToTheEngine(t *testing.T) {
	t.Parallel()
	f, _ := withHelper(t, testenv.OpenTofu, helper)
	calls := filepath.Join(t.TempDir(), "calls")
	f.Env = append(f.Env, testprovider.EnvCalls+"="+calls)
	testenv.Write(t, f.Dir, "a.tftest.hcl", `run "creates" {}`)
	cli := f.asHost(t, "cli", "test")
	if out, err := cli.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	equal(t, "schemas asked for", strings.Count(written(filepath.Split(calls)), "GetProviderSchema"), 1)

	must(t, f.cloud.Crash(testprovider.Create, "a"))
	out, err := f.asHost(t, "cli", "test").CombinedOutput()
	if err == nil || !bytes.Contains(out, []byte("Stack trace from "+testprovider.Address)) {
		t.Errorf("a provider that crashes: %v\n%s", err, out)
	}
}
