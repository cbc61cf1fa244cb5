package tfruntest_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/tfruntest"
	"github.com/tfrun-sdk/tfrun/views"
)

// chainScript is the fixture of the format's first version. Never record it again.
const chainScript = "testdata/chain-1.json"

func applyWith(t *testing.T, dir, engine string) (command.Host, *command.Result, error) {
	host := command.Host{Dir: dir, Engine: engine, Env: testenv.Env(t)}
	result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
	return host, result, err
}

func addresses(operations []views.Operation) string {
	var all []string
	for _, operation := range operations {
		all = append(all, strings.TrimPrefix(operation.Address, "terraform_data."))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func inState(t *testing.T, host command.Host) string {
	t.Helper()
	saved, err := command.State{Host: host}.Run(t.Context())
	must(t, err)
	var all []views.Operation
	for _, instance := range saved.Instances() {
		all = append(all, views.Operation{Address: instance.Address.String()})
	}
	return addresses(all)
}

func TestAScriptPlaysAnApply(t *testing.T) {
	host, result, err := applyWith(t, testenv.Case(t, "chain"), tfruntest.Engine(t, chainScript))
	must(t, err)
	var outputs struct{ Third []string }
	must(t, result.Outputs.Decode(&outputs))
	const all = "first second[0] second[1] third"
	if addresses(result.Completed) != all || inState(t, host) != all || len(result.Plan.Changes) != 4 || fmt.Sprint(outputs.Third) != "[one one]" || len(result.Diagnostics) > 0 {
		t.Errorf("%+v", result)
	}
	if _, _, err := applyWith(t, host.Dir, host.Engine); err == nil || !strings.Contains(err.Error(), `the script has no further "plan"`) {
		t.Errorf("past the script's end: %v", err)
	}
}

func TestAHeldLockIsPlayedOnce(t *testing.T) {
	host, _, err := applyWith(t, testenv.Case(t, "chain"), tfruntest.Engine(t, chainScript, tfruntest.HeldLock("17", "ci@runner")))
	if lock, ok := errors.AsType[*diags.StateLockedError](err); !ok || lock.ID != "17" || lock.Who != "ci@runner" {
		t.Fatal(err)
	}
	_, _, err = applyWith(t, host.Dir, host.Engine)
	must(t, err)
}

func TestAFailureAndAKillArePlayed(t *testing.T) {
	host, result, err := applyWith(t, testenv.Case(t, "chain"), tfruntest.Engine(t, chainScript, tfruntest.FailedResource("terraform_data.third", "No quota")))
	const rest = "first second[0] second[1]"
	if addresses(result.Completed) != rest || addresses(result.Failed) != "third" || inState(t, host) != rest {
		t.Errorf("completed %v, failed %v, saved %s", result.Completed, result.Failed, inState(t, host))
	}
	if causes := diags.CausesOf(err); causes.ResourceFailed == nil || causes.OutcomeUnknown != nil || !strings.Contains(err.Error(), "No quota") {
		t.Error(err)
	}

	_, _, err = applyWith(t, testenv.Case(t, "chain"), tfruntest.Engine(t, chainScript, tfruntest.KilledAfter("terraform_data.first")))
	if killed, ok := errors.AsType[*diags.EngineKilledError](err); !ok || len(killed.Unrecorded) != 1 || killed.Unrecorded[0].Address != "terraform_data.first" {
		t.Error(err)
	}
}

func TestAScriptThatCannotBePlayedSaysWhy(t *testing.T) {
	later := filepath.Join(t.TempDir(), "later.json")
	must(t, os.WriteFile(later, []byte(`{"version": 2}`), 0o600))
	for want, test := range map[string]func(testing.TB){
		"TFRUN_RECORD=tofu":         func(t testing.TB) { tfruntest.Engine(t, "testdata/absent.json") },
		"its version is 2":          func(t testing.TB) { tfruntest.Engine(t, later) },
		"no apply that changes a.b": func(t testing.TB) { tfruntest.Engine(t, chainScript, tfruntest.KilledAfter("a.b")) },
	} {
		if got := failuresOf(t, test); !strings.Contains(got, want) {
			t.Errorf("wanted %q: %s", want, got)
		}
	}
}

// With a provider and a remote backend, neither of which the played runs may need.
func TestWhatIsRecordedIsPlayed(t *testing.T) {
	for _, e := range testenv.Both {
		t.Run(e.String(), func(t *testing.T) {
			backend, script := testenv.NewHTTPBackend(t), filepath.Join(t.TempDir(), "new", "script.json")
			dir := func() string {
				dir := testenv.Case(t, "chain")
				testenv.Write(t, dir, "more.tf", backend.Block()+`data "null_data_source" "a" {}`)
				return dir
			}
			live := func(t *testing.T) string {
				host, applied, err := applyWith(t, dir(), tfruntest.Engine(t, script))
				must(t, err)
				saved := inState(t, host)
				destroyed, err := command.Destroy{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
				must(t, err)
				return fmt.Sprint(applied.Completed, applied.Outputs, len(applied.Plan.Changes), saved, destroyed.Completed, inState(t, host))
			}
			var recorded string
			program := e.Path(t)
			t.Run("record", func(t *testing.T) {
				t.Setenv("TFRUN_RECORD", program)
				recorded = live(t)
			})
			backend.SetLock([]byte(`{"ID": "nothing real can run now"}`))
			if played := live(t); played != recorded || !strings.Contains(played, "terraform_data.third") {
				t.Errorf("played   %s\nrecorded %s", played, recorded)
			}
			host, _, err := applyWith(t, dir(), tfruntest.Engine(t, script, tfruntest.FailedResource("terraform_data.third", "No quota")))
			if causes := diags.CausesOf(err); causes.ResourceFailed == nil || causes.OutcomeUnknown != nil || inState(t, host) != "data.null_data_source.a first second[0] second[1]" {
				t.Errorf("with %s: %v", inState(t, host), err)
			}
		})
	}
}
