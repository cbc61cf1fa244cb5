package command_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func applySaved(t *testing.T, host command.Host, args arguments.Apply) (*command.Result, error) {
	return command.Apply{Host: host, Args: args}.Run(t.Context())
}

const withModuleAndSecret = `
variable "v" {}
module "child" { source = "./child" }
output "token" {
  value     = "${var.v}-${module.child.id}"
  sensitive = true
}`

// checkout returns a folder with nothing but sources.
func checkout(t *testing.T, e testenv.Engine, mainTF string) command.Host {
	host := hostFor(t, e, mainTF)
	testenv.Write(t, host.Dir, "child/main.tf", "resource \"random_pet\" \"a\" {}\noutput \"id\" { value = random_pet.a.id }")
	testenv.Write(t, host.Dir, "terraform.tfvars", `v = "overridden"`)
	return host
}

// savedPlanInFreshCheckout plans in one folder and applies in another.
func savedPlanInFreshCheckout(t *testing.T, e testenv.Engine, backendBlock, workspace string, settings ...string) {
	first, second := checkout(t, e, backendBlock+withModuleAndSecret), checkout(t, e, backendBlock+withModuleAndSecret)
	first.Workspace = workspace
	file := filepath.Join(t.TempDir(), "saved.tfplan")
	plan(t, first, arguments.Plan{Out: file, Vars: arguments.Vars{arguments.Text("v", "given")}, Backend: arguments.Backend{Config: settings}})

	result, err := applySaved(t, second, arguments.Apply{PlanFile: file})
	must(t, err)
	var out struct{ Token string }
	if must(t, result.Outputs.Decode(&out)); !strings.HasPrefix(out.Token, "given-") || result.Workspace != workspace {
		t.Errorf("token %q in workspace %q", out.Token, result.Workspace)
	}
	if got := addresses(t, first); !slices.Equal(got, []string{"module.child.random_pet.a"}) {
		t.Errorf("the planning folder sees %v", got)
	}
}

func TestSavedPlanInFreshCheckout(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		savedPlanInFreshCheckout(t, e, "terraform {\n backend \"local\" {}\n}", "staging", "workspace_dir="+t.TempDir())
		savedPlanInFreshCheckout(t, e, testenv.NewHTTPBackend(t).Block(), "default")
	})
}

func TestSavedPlanThatRemovesItsLastProvider(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		block := testenv.NewHTTPBackend(t).Block()
		first := hostFor(t, e, block+`resource "random_pet" "a" {}`)
		apply(t, first)
		testenv.Write(t, first.Dir, "main.tf", block)
		plan(t, first, arguments.Plan{Out: "p"})
		_, err := applySaved(t, hostFor(t, e, block), arguments.Apply{PlanFile: filepath.Join(first.Dir, "p")})
		if must(t, err); addresses(t, first) != nil {
			t.Error("the resource is still there")
		}
	})
}

func TestSavedPlanKeepsItsStateFile(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, oneValue)
		plan(t, host, arguments.Plan{Out: "p", State: arguments.State{Path: "custom.tfstate"}})
		_, err := applySaved(t, host, arguments.Apply{PlanFile: "p"})
		if must(t, err); !exists(host.Dir, "custom.tfstate") || exists(host.Dir, "terraform.tfstate") {
			t.Error("the state went to the wrong file")
		}
	})
}

func TestRefusalsLeaveStateUntouched(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, "variable \"v\" { default = 1 }\nresource \"null_resource\" \"a\" { triggers = { v = var.v } }")
		plan(t, host, arguments.Plan{Out: "stale"})
		apply(t, host)
		// Made by the plain engine, so nothing rests on what tfrun adds to a plan.
		e.Run(t, host.Dir, host.Env, "plan", "-out=p", "-var=v=2")
		before := read(t, host.Dir, "terraform.tfstate")
		testenv.Write(t, host.Dir, "cut", read(t, host.Dir, "p")[:300])
		testenv.Write(t, host.Dir, "v.tfvars", "v = 2")
		other := testenv.Terraform
		if e == other {
			other = testenv.OpenTofu
		}
		withPlan := func(o arguments.Operation, vars ...arguments.Var) arguments.Apply {
			return arguments.Apply{PlanFile: "p", Operation: o, Vars: vars}
		}
		for name, c := range map[string]struct {
			args   arguments.Apply
			change func(*command.Host)
			kind   diags.Kind
			advice string
		}{
			"directory": {args: arguments.Apply{PlanFile: ".terraform"}, advice: "-chdir=.terraform"},
			"absent":    {args: arguments.Apply{PlanFile: "absent"}, advice: "no such file"},
			"no plan":   {args: arguments.Apply{PlanFile: "main.tf"}, advice: "not a saved plan"},
			"state":     {args: arguments.Apply{PlanFile: "terraform.tfstate"}, advice: "it is a state file"},
			"truncated": {args: arguments.Apply{PlanFile: "cut"}, advice: "truncated"},
			"var":       {args: withPlan(arguments.Operation{}, arguments.Text("v", "3")), advice: "not ephemeral"},
			"var-file":  {args: withPlan(arguments.Operation{}, arguments.File("v.tfvars")), advice: "not ephemeral"},
			"target":    {args: withPlan(arguments.Operation{Targets: []string{"a.b"}}), advice: "Give -target=a.b to `plan"},
			"replace":   {args: withPlan(arguments.Operation{Replace: []string{"a.b"}}), advice: "Give -replace=a.b to `plan"},
			"destroy":   {args: withPlan(arguments.Operation{Destroy: true}), advice: "plan -destroy -out"},
			"workspace": {args: arguments.Apply{PlanFile: "p"}, change: func(h *command.Host) { h.Workspace = "prod" }, kind: diags.KindWrongWorkspace, advice: "TF_WORKSPACE=default"},
			"engine":    {args: arguments.Apply{PlanFile: "p"}, change: func(h *command.Host) { h.Engine = other.Path(t) }, kind: diags.KindEngineVersion, advice: e.Version},
			"stale":     {args: arguments.Apply{PlanFile: "stale"}, kind: diags.KindStalePlan, advice: "lan again"},
		} {
			h := host
			if c.change != nil {
				c.change(&h)
			}
			if c.kind == "" {
				c.kind = diags.KindInvalidArguments
			}
			result, err := applySaved(t, h, c.args)
			if err == nil || result.ErrorKind != c.kind || !strings.Contains(err.Error(), c.advice) {
				t.Errorf("%s: want %s with %q, got %s: %v", name, c.kind, c.advice, result.ErrorKind, err)
			}
		}
		result, err := command.Destroy{Host: host, Args: arguments.Apply{PlanFile: "p"}}.Run(t.Context())
		_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidArguments)

		lock := read(t, host.Dir, ".terraform.lock.hcl")
		testenv.Write(t, host.Dir, ".terraform.lock.hcl", strings.Replace(lock, `"3.3.0"`, `"3.2.0"`, 1))
		result, err = applySaved(t, host, arguments.Apply{PlanFile: "p"})
		_ = wantError[*diags.StalePlanError](t, result, err, diags.KindStalePlan)
		must(t, os.Remove(filepath.Join(host.Dir, ".terraform.lock.hcl")))

		if read(t, host.Dir, "terraform.tfstate") != before || exists(host.Dir, "terraform.tfstate.d") {
			t.Fatal("a refusal changed the state")
		}
		_, err = applySaved(t, host, arguments.Apply{PlanFile: "p"})
		must(t, err)
	})
}

func TestEphemeralVariables(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `
variable "token" {
  ephemeral = true
  default   = "the default"
}
variable "unset" {
  ephemeral = true
  default   = null
}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo ${var.token} >> seen" }
}`)
		plan(t, host, arguments.Plan{Out: "p", Vars: arguments.Vars{arguments.Value("token", "at-plan")}})
		result, err := applySaved(t, host, arguments.Apply{PlanFile: "p"})
		if missing := wantError[*diags.MissingVariableError](t, result, err, diags.KindMissingVariable); !slices.Equal(missing.Names, []string{"token"}) {
			t.Errorf("missing: %v", missing.Names)
		}
		_, err = applySaved(t, host, arguments.Apply{PlanFile: "p", Vars: arguments.Vars{arguments.Value("token", "at-apply")}})
		must(t, err)
		_, err = applySaved(t, host, arguments.Apply{
			AutoApprove: true, Operation: arguments.Operation{Replace: []string{"terraform_data.a"}},
			Vars: arguments.Vars{arguments.Value("token", "two-steps")},
		})
		if must(t, err); read(t, host.Dir, "seen") != "at-apply\ntwo-steps\n" {
			t.Errorf("the applies saw %q", read(t, host.Dir, "seen"))
		}
	})
}
