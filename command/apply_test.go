package command_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

const oneValue = `
variable "v" { default = "one" }
resource "terraform_data" "a" { input = var.v }
output "v" { value = var.v }
`

func TestApproval(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, oneValue)
		refusal := errors.New("ask tomorrow")
		for _, c := range []struct {
			approve command.Approver
			err     error
			status  views.Status
		}{
			{nil, views.ErrDeclined, views.Declined},
			{func(context.Context, *plans.Plan) (bool, error) { return false, nil }, views.ErrDeclined, views.Declined},
			{func(context.Context, *plans.Plan) (bool, error) { return true, refusal }, refusal, views.Failed},
		} {
			result, err := command.Apply{Host: host, Approve: c.approve}.Run(t.Context())
			if !errors.Is(err, c.err) || result.Status != c.status || result.Planned.Add != 1 || exists(host.Dir, "terraform.tfstate") {
				t.Fatalf("got %s and %v, want %s and %v, with no state", result.Status, err, c.status, c.err)
			}
		}

		// What is applied is what was approved, whatever the folder says by then.
		result, err := command.Apply{Host: host, Approve: func(context.Context, *plans.Plan) (bool, error) {
			testenv.Write(t, host.Dir, "late.tf", `resource "terraform_data" "late" {}`)
			return true, nil
		}}.Run(t.Context())
		must(t, err)
		if got := addresses(t, host); !slices.Equal(got, []string{"terraform_data.a"}) || len(result.Completed) != 1 {
			t.Errorf("the state has %v, and the result %v", got, result.Completed)
		}
	})
}

func TestPlanThatGoesStale(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, oneValue)
		result, err := command.Apply{Host: host, Approve: func(context.Context, *plans.Plan) (bool, error) {
			apply(t, host, arguments.Text("v", "rival"))
			return true, nil
		}}.Run(t.Context())
		_ = wantError[*diags.StalePlanError](t, result, err, diags.KindStalePlan)

		// Under AutoApprove it is made again, while the lock timeout lasts.
		racing, raced := host, false
		racing.Providers = hook(func(request provider.Request) {
			if request.Step == "apply" && !raced {
				raced = true
				apply(t, host, arguments.Text("v", "second rival"))
			}
		})
		result, err = command.Apply{Host: racing, Args: arguments.Apply{AutoApprove: true, State: arguments.State{LockTimeout: time.Minute}}}.Run(t.Context())
		must(t, err)
		if before := result.Plan.Changes[0].Before.Get("input").String(); before != `"second rival"` {
			t.Errorf("the applied plan started from %s", before)
		}
	})
}

// hook is called before each start of the engine.
type hook func(provider.Request)

func (h hook) Serve(_ context.Context, request provider.Request) (provider.Session, error) {
	h(request)
	return nil, nil
}

func TestTypedPlan(t *testing.T) {
	t.Parallel()
	testenv.Each(t, []testenv.Engine{testenv.Terraform, testenv.OpenTofu, testenv.Terraform15}, func(t *testing.T, e testenv.Engine) {
		const file = `resource "local_file" "f" {
  filename = "f.txt"
  content  = "x"
}
`
		host := hostFor(t, e, file+`
resource "terraform_data" "old" {}
resource "terraform_data" "gone" {}
resource "terraform_data" "edit" { input = { n = 9007199254740993 } }
resource "terraform_data" "swap" { triggers_replace = 1 }`)
		apply(t, host)
		testenv.Write(t, host.Dir, "f.txt", "tampered")
		testenv.Write(t, host.Dir, "main.tf", file+`
resource "terraform_data" "new" {}
moved {
  from = terraform_data.old
  to   = terraform_data.new
}
resource "terraform_data" "adopted" {}
import {
  to = terraform_data.adopted
  id = "outside"
}
resource "terraform_data" "edit" { input = { n = 9007199254740995 } }
resource "terraform_data" "swap" { triggers_replace = 2 }
output "o" { value = terraform_data.swap.id }`)

		p := plan(t, host, arguments.Plan{}).Plan
		if diff := cmp.Diff(plans.Summary{Add: 2, Change: 1, Remove: 2, Import: 1, Move: 1, Outputs: 1}, p.Summary()); diff != "" {
			t.Error(diff)
		}
		changes := map[string]plans.Change{}
		for _, c := range p.Changes {
			changes[strings.TrimPrefix(c.Address, "terraform_data.")] = c
		}
		got := fmt.Sprintln(changes["edit"].Before.Get("input", "n"), changes["edit"].After.Get("input", "n"),
			changes["swap"].Action, changes["swap"].ReplacePaths, changes["swap"].After.Get("id").IsKnown(), changes["gone"].Action,
			p.Moves()[0].PreviousAddress, p.Imports()[0].ImportID, p.Drift[0].Address, p.Header.Mode, p.Header.EngineVersion)
		want := "9007199254740993 9007199254740995 replace [[triggers_replace]] false delete terraform_data.old outside local_file.f normal " + e.Version + "\n"
		if got != want {
			t.Errorf("got  %swant %s", got, want)
		}
		if full, err := p.TerraformJSON(); err != nil || len(full.ResourceChanges) != 6 {
			t.Errorf("TerraformJSON: %v", err)
		}
		refresh := plan(t, host, arguments.Plan{Operation: arguments.Operation{RefreshOnly: true}, DetailedExitCode: true})
		if refresh.ExitCode != 2 || refresh.Plan.Header.Mode != plans.RefreshOnly {
			t.Errorf("a refresh-only plan with drift gave exit code %d in mode %s", refresh.ExitCode, refresh.Plan.Header.Mode)
		}
	})
}

func TestAWSNetwork(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.FullOr(testenv.Both, testenv.OpenTofu), func(t *testing.T, e testenv.Engine) {
		result := plan(t, command.Host{Dir: testenv.Case(t, "aws-network"), Engine: e.Path(t), Env: testenv.Env(t)}, arguments.Plan{})
		if result.Planned.Add != 20 || len(result.Plan.Changes) != 20 {
			t.Errorf("planned %+v", result.Planned)
		}
	})
}

func TestWarnsOnceOfDevelopmentOverrides(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		rc := t.TempDir()
		built, _ := filepath.Glob(testenv.Mirror() + "/registry.terraform.io/hashicorp/null/*/*")
		testenv.Write(t, rc, "rc", fmt.Sprintf("provider_installation {\n dev_overrides {\n \"hashicorp/null\" = %q\n }\n filesystem_mirror { path = %q }\n}\n", built[0], rc))
		result := apply(t, hostFor(t, e, `resource "null_resource" "a" {}`, "TF_CLI_CONFIG_FILE="+rc+"/rc"))
		if len(result.Diagnostics) != 1 || !strings.Contains(result.Diagnostics[0].Summary, "development overrides") {
			t.Errorf("diagnostics: %v", result.Diagnostics)
		}
	})
}

func TestOpenTofuFiles(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, `variable "ignored" {}`)
	testenv.Write(t, host.Dir, "main.tofu", oneValue)
	testenv.Write(t, host.Dir, "backend.tf.json", `{"terraform": {"backend": {"local": {"path": "elsewhere.tfstate"}}}}`)
	apply(t, host, arguments.Value("v", "two"))
	if !strings.Contains(read(t, host.Dir, "elsewhere.tfstate"), `"two"`) {
		t.Error("the state is not where the JSON backend block puts it")
	}
}

func TestEncryptedStateAndPlan(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, `
variable "key" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = var.key
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}
output "token" {
  value     = "inside"
  sensitive = true
}`)
	vars := arguments.Vars{arguments.Secret("key", "a passphrase of good length")}
	if header := plan(t, host, arguments.Plan{Vars: vars, Out: "p"}).Plan.Header; !header.Encrypted {
		t.Errorf("header: %+v", header)
	}
	result, err := command.Apply{Host: host, Args: arguments.Apply{Vars: vars, PlanFile: "p"}}.Run(t.Context())
	must(t, err)
	var out struct{ Token string }
	if must(t, result.Outputs.Decode(&out)); out.Token != "inside" {
		t.Errorf("token = %q", out.Token)
	}
}
