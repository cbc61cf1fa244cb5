package all_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/approve"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// In chain, app takes net's id and name as inputs, and reader reads its name from the state.
const chain = `
-- net/main.tf --
variable "name" { default = "blue" }
resource "terraform_data" "net" { input = var.name }
output "id" { value = terraform_data.net.id }
output "name" { value = var.name }
output "nothing" { value = null }
-- app/main.tf --
variable "id" { type = string }
variable "name" { type = string }
variable "nothing" { type = string }
resource "terraform_data" "app" { input = [var.id, var.name, var.nothing] }
output "seen" { value = var.name }
-- app/tfrun.json --
{"version": 1, "inputs": {
  "id": {"root": "../net", "output": "id"},
  "name": {"root": "../net", "output": "name"},
  "nothing": {"root": "../net", "output": "nothing"}}}
-- reader/main.tf --
data "terraform_remote_state" "net" {
  backend = "local"
  config  = { path = "../net/terraform.tfstate" }
}
resource "terraform_data" "reader" { input = data.terraform_remote_state.net.outputs.name }
output "seen" { value = data.terraform_remote_state.net.outputs.name }
`

func rename(t *testing.T, host command.Host, name string) {
	testenv.Write(t, host.Dir, "net/terraform.tfvars", `name = "`+name+`"`)
}

func TestOnlyAPlanThatCameOutOtherwiseIsAskedAboutAgain(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostWith(t, e, chain)
		once := &recorder{approvals: 1}
		result, err := all.Apply{Host: host, Approve: once.approve}.Run(t.Context())
		expect(t, result, "net=applied app=applied reader=applied")
		once.expect(t, "net=planned app=provisional reader=planned")
		if err != nil || stored(host, "app", "seen") != `"blue"` {
			t.Errorf("the error is %v, and app has %s", err, stored(host, "app", "seen"))
		}

		// A known output reaches the other roots' plans, so one approval covers its whole effect.
		rename(t, host, "green")
		once = &recorder{approvals: 1}
		result, _ = all.Apply{Host: host, Approve: once.approve}.Run(t.Context())
		expect(t, result, "net=applied app=applied reader=applied")
		once.expect(t, "net=planned app=planned reader=planned")
		if got := stored(host, "app", "seen") + stored(host, "reader", "seen"); got != `"green""green"` {
			t.Errorf("the roots have seen %s", got)
		}

		result, err = all.Destroy{Host: host, Approve: all.Each(approve.NoDestroys())}.Run(t.Context())
		expect(t, result, "net=declined app=declined reader=declined")
		if declined, ok := errors.AsType[*views.DeclinedError](err); !ok || !strings.Contains(declined.Reason, "terraform_data.net") {
			t.Errorf("the error is %v", err)
		}
		for _, want := range []string{"net=destroyed app=destroyed reader=destroyed", "net=unchanged app=unchanged reader=unchanged"} {
			result, _ = all.Destroy{Host: host, Args: all.ApplyArgs{AutoApprove: true}}.Run(t.Context())
			expect(t, result, want)
		}
	})
}

func TestSavedPlans(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostWith(t, e, chain)
		dir := t.TempDir()
		save := func(want string, vars ...arguments.Var) {
			t.Helper()
			result, _ := all.Plan{Host: host, Args: all.PlanArgs{OutDir: dir, Options: all.Options{Vars: vars}}}.Run(t.Context())
			expect(t, result, want)
		}
		apply := func(host command.Host, want string) error {
			t.Helper()
			result, err := all.Apply{Host: host, Args: all.ApplyArgs{PlanDir: dir}}.Run(t.Context())
			expect(t, result, want)
			return err
		}

		save("net=planned app=provisional reader=planned")
		if saved, _ := filepath.Glob(filepath.Join(dir, "*.tfplan")); len(saved) != 1 {
			t.Errorf("only the plan with real inputs may be saved, and there are %v", saved)
		}
		host = hostWith(t, e, chain) // the second job has a checkout of its own
		must(t, apply(host, "net=applied app=applied reader=applied"))

		rename(t, host, "green")
		save("net=planned app=planned reader=planned")
		testenv.Write(t, host.Dir, "net/more.tf", `resource "terraform_data" "more" {}`)
		if err := apply(host, "net=skipped app=skipped reader=skipped"); diags.KindOf(err) != diags.KindStalePlan || !strings.Contains(err.Error(), "other code") {
			t.Errorf("the error is %v", err)
		}
		must(t, os.Remove(filepath.Join(host.Dir, "net", "more.tf")))
		_ = apply(host, "net=applied app=applied reader=applied")
		if got := stored(host, "app", "seen"); got != `"green"` {
			t.Errorf("app has seen %s", got)
		}
		// Now they are stale, and a new plan is not what was approved.
		e.Run(t, filepath.Join(host.Dir, "net"), host.Env, "apply", "-auto-approve", "-var=name=red")
		_ = apply(host, "net=declined app=skipped reader=skipped")

		save("net=planned app=unchanged reader=unchanged")
		saved, _ := filepath.Glob(filepath.Join(dir, "*.tfplan"))
		testenv.Write(t, dir, filepath.Base(saved[0]), "another file")
		if err := apply(host, "net=skipped app=skipped reader=skipped"); !strings.Contains(err.Error(), "is not the file that was saved") {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestARootIsNotPlannedAgainWithOtherValues(t *testing.T) {
	t.Parallel()
	host := hostWith(t, testenv.OpenTofu, chain+"-- app/size.tf --\nvariable \"size\" { default = 1 }\n")
	large := all.Options{Vars: arguments.Vars{arguments.Value("size", 9)}}
	if _, err := (all.Plan{Host: host, Args: all.PlanArgs{OutDir: "plans", Options: large}}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	result, err := all.Apply{Host: host, Args: all.ApplyArgs{PlanDir: "plans", AutoApprove: true}}.Run(t.Context())
	expect(t, result, "net=skipped app=skipped reader=skipped")
	if !strings.Contains(err.Error(), `variable "size"`) {
		t.Errorf("the error is %v", err)
	}
	result, _ = all.Apply{Host: host, Args: all.ApplyArgs{PlanDir: "plans", AutoApprove: true, Options: large}}.Run(t.Context())
	expect(t, result, "net=applied app=applied reader=applied")
}

func TestARootThatIsNotSelectedLendsItsOutputs(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostWith(t, e, chain)
		only := func(dir string) all.Options { return all.Options{Filter: roots.Filter{Dirs: []string{dir}}} }
		result, _ := all.Plan{Host: host, Args: all.PlanArgs{Options: only("app")}}.Run(t.Context())
		expect(t, result, "app=provisional")
		_, err := all.Apply{Host: host, Args: all.ApplyArgs{Options: only("app"), AutoApprove: true}}.Run(t.Context())
		if diags.KindOf(err) != diags.KindMissingVariable {
			t.Errorf("the error is %v", err)
		}
		// The state then lacks only the output that is null.
		for _, dir := range []string{"net", "app"} {
			result, _ = all.Apply{Host: host, Args: all.ApplyArgs{Options: only(dir), AutoApprove: true}}.Run(t.Context())
			expect(t, result, dir+"=applied")
		}
	})
}

func TestAPlanThatNeedsAnEarlierRootIsMadeAfterIt(t *testing.T) {
	t.Parallel()
	host := hostWith(t, testenv.Terraform, `
-- a/main.tf --
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo made > ../made.txt" }
}
-- b/main.tf --
output "made" { value = trimspace(file("../made.txt")) }
-- b/tfrun.json --
{"version": 1, "depends_on": ["../a"]}
-- broken/main.tf --
output "x" { value = var.undeclared }
-- c/main.tf --
output "x" { value = 1 }
-- c/tfrun.json --
{"version": 1, "depends_on": ["../broken"]}
`)
	twice := &recorder{approvals: 2}
	result, err := all.Apply{Host: host, Approve: twice.approve}.Run(t.Context())
	expect(t, result, "a=applied broken=failed b=applied c=skipped")
	twice.expect(t, "a=planned", "b=planned")
	if result.Status != views.Failed || diags.KindOf(err) != diags.KindInvalidConfig || !strings.Contains(result.Roots[3].Note, "broken") {
		t.Errorf("the status is %s, the error is %v, and c's note is %q", result.Status, err, result.Roots[3].Note)
	}
}

func TestPlaceholdersOfTheManifest(t *testing.T) {
	t.Parallel()
	host := hostWith(t, testenv.OpenTofu, chain+`
-- app/check.tf --
output "checked" { value = regex("^[0-9a-f-]+$", var.id) }
`)
	result, _ := all.Plan{Host: host}.Run(t.Context())
	expect(t, result, "net=planned app=failed, provisional reader=planned")
	if note := result.Roots[1].Note; !strings.Contains(note, `"id" of net`) || !strings.Contains(note, `"placeholders"`) {
		t.Errorf("the note is %q", note)
	}
	testenv.Write(t, host.Dir, "net/tfrun.json", `{"version": 1, "placeholders": {"id": "abc-123"}}`)
	result, _ = all.Plan{Host: host}.Run(t.Context())
	expect(t, result, "net=planned app=provisional reader=planned")
	if got := result.Roots[1].Plan.Outputs[0].After.String(); got != `"(known after net is applied)"` {
		t.Errorf("the output is %s", got)
	}
}

func TestARotatedSecretIsShownNowhere(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostWith(t, e, strings.Replace(chain, `output "name" { value = var.name }`, "output \"name\" {\nvalue = var.name\nsensitive = true\n}", 1)+`
-- net/tfrun.json --
{"version": 1, "secrets": {"name": "key"}}
-- reader/plain_override.tf --
output "seen" { sensitive = true }
`)
		var shown bytes.Buffer
		host.View = views.Multi(views.NewHuman(&shown), views.NewJSON(&shown), views.NewMarkdown(&shown))
		lookUp := func(secret string) all.SecretSource {
			return func(context.Context, string) (string, error) { return secret, nil }
		}
		result, _ := all.Apply{Host: host, Args: all.ApplyArgs{AutoApprove: true}, Secret: lookUp("first-secret")}.Run(t.Context())
		expect(t, result, "net=applied app=applied reader=applied")
		if strings.Contains(shown.String(), "first-secret") {
			t.Fatalf("the secret is shown:\n%s", &shown)
		}

		// net's own diff has the old value of its variable, which nothing has told it of.
		shown.Reset()
		human := views.NewHuman(&shown)
		host.View = views.PerRoot(func(e views.RootStarted) views.View {
			if e.Root == "net" {
				return views.Multi()
			}
			return human
		})
		result, _ = all.Apply{Host: host, Args: all.ApplyArgs{Options: all.Options{Jobs: 1}}, Approve: (&recorder{approvals: 1}).approve, Secret: lookUp("second-secret")}.Run(t.Context())
		expect(t, result, "net=applied app=applied reader=applied")
		if text := shown.String(); strings.Contains(text, "-secret") || !strings.Contains(text, "terraform_data.reader will be updated") {
			t.Errorf("a secret is shown, or no diff:\n%s", text)
		}
		if got := stored(host, "app", "seen"); got != `"second-secret"` {
			t.Errorf("app has seen %s", got)
		}
	})
}

func TestMistakesAreFoundBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files string
		args  all.ApplyArgs
		want  string
	}{
		"secret":    {files: "-- net/tfrun.json --\n" + `{"version": 1, "secrets": {"name": "KEY"}}`, want: "TFRUN_SECRET_KEY is not set"},
		"variable":  {args: all.ApplyArgs{Options: all.Options{Vars: arguments.Vars{arguments.Text("colour", "red")}}}, want: `No root declares the variable "colour"`},
		"file":      {args: all.ApplyArgs{Options: all.Options{Vars: arguments.Vars{arguments.File("none.tfvars")}}}, want: "none.tfvars"},
		"plans":     {args: all.ApplyArgs{PlanDir: "net"}, want: "tfrun-plans.json: it does not exist"},
		"new plans": {files: "-- p/tfrun-plans.json --\n" + `{"version": 2}`, args: all.ApplyArgs{PlanDir: "p"}, want: "it has version 2"},
		"selection": {args: all.ApplyArgs{PlanDir: "p", Options: all.Options{Filter: roots.Filter{ChangedSince: "main"}}}, want: "Cannot select roots"},
		"id":        {args: all.ApplyArgs{RunID: "../x"}, want: "Invalid run id"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := hostWith(t, testenv.OpenTofu, chain+c.files)
			c.args.AutoApprove = true
			_, err := all.Apply{Host: host, Args: c.args}.Run(t.Context())
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("the error is %v, want %q in it", err, c.want)
			}
			if _, err := os.Stat(filepath.Join(host.Dir, "net", "terraform.tfstate")); err == nil {
				t.Error("net was applied")
			}
		})
	}
}

func TestVariantsWithBackendsOfTheirOwn(t *testing.T) {
	t.Parallel()
	host := hostWith(t, testenv.Terraform, `
-- main.tf --
terraform {
  backend "local" {}
}
variable "size" {}
output "size" { value = var.size }
-- tfrun.json --
{"version": 1, "variants": {
  "a": {"backend_config": ["path=a/terraform.tfstate"], "vars": {"size": 1}},
  "b": {"backend_config": ["path=b/terraform.tfstate"], "vars": {"size": 2}}}}
`)
	applyAll(t, host)
	if got := stored(host, "a", "size") + stored(host, "b", "size"); got != "12" {
		t.Errorf("the states have %s", got)
	}
	result, _ := all.Plan{Host: host, Args: all.PlanArgs{DetailedExitCode: true}}.Run(t.Context())
	expect(t, result, ".@a=unchanged .@b=unchanged")
	if result.ExitCode != 0 || result.Roots[0].Dir != "." {
		t.Errorf("the exit code is %d, and the dir is %q", result.ExitCode, result.Roots[0].Dir)
	}
}

func TestAnApprovedApplyCarriesOnUnderItsID(t *testing.T) {
	t.Parallel()
	// Only a real id gives this object, so app needs a second approval.
	host := hostWith(t, testenv.OpenTofu, chain+"-- app/more.tf --\n"+`resource "terraform_data" "more" { count = length(var.id) == 36 ? 1 : 0 }`)
	args := all.ApplyArgs{RunID: "release-7"}
	result, _ := all.Apply{Host: host, Args: args, Approve: (&recorder{approvals: 1}).approve}.Run(t.Context())
	expect(t, result, "net=applied app=declined reader=applied")

	rename(t, host, "green")
	result, err := all.Apply{Host: host, Args: args, Approve: (&recorder{approvals: 1}).approve}.Run(t.Context())
	if expect(t, result, "net=skipped app=skipped reader=skipped"); !strings.Contains(err.Error(), `variable "name" of net`) {
		t.Errorf("the error is %v", err)
	}
	if _, err := (all.Destroy{Host: host, Args: args}).Run(t.Context()); !strings.Contains(err.Error(), "whether it destroys") {
		t.Errorf("the error is %v", err)
	}

	testenv.Write(t, host.Dir, "net/terraform.tfvars", "")
	again := &recorder{approvals: 1}
	result, _ = all.Apply{Host: host, Args: args, Approve: again.approve}.Run(t.Context())
	expect(t, result, "net=applied app=applied reader=applied")
	again.expect(t, "app=planned")
}
