package command_test

import (
	"context"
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
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func summaries(problems diags.Diagnostics) (all []string) {
	for _, d := range problems {
		all = append(all, d.Summary)
	}
	return all
}

func TestARunIDAnswersOnlyItsOwnCommand(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.Terraform, `
variable "size" { type = number }
variable "zone" { default = "a" }
variable "token" { ephemeral = true }
resource "terraform_data" "a" { input = var.size }`)
	testenv.Write(t, host.Dir, "same.tfvars", "size = 1111")
	run := func(host command.Host, args arguments.Apply) (*command.Result, error) {
		args.AutoApprove, args.RunID = true, "deploy"
		args.Vars = slices.Concat(arguments.Vars{arguments.Text("size", "1111"), arguments.Text("token", "first")}, args.Vars)
		return command.Apply{Host: host, Args: args}.Run(t.Context())
	}
	first, err := run(host, arguments.Apply{})
	must(t, err)

	same := arguments.Apply{Vars: arguments.Vars{arguments.File("same.tfvars"), arguments.Text("token", "renewed")}, Operation: arguments.Operation{Parallelism: 2}}
	if again, err := run(host, same); err != nil || !slices.Equal(again.Completed, first.Completed) {
		t.Errorf("the same values, given another way: %v", err)
	}
	ambient := host
	ambient.Env = append(slices.Clip(host.Env), "TF_VAR_zone=planted")
	for want, other := range map[string]func() (*command.Result, error){
		`in: variable "size".`: func() (*command.Result, error) {
			return run(host, arguments.Apply{Vars: arguments.Vars{arguments.Text("size", "2222")}})
		},
		`in: variable "zone".`: func() (*command.Result, error) { return run(ambient, arguments.Apply{}) },
		"in: -target.": func() (*command.Result, error) {
			return run(host, arguments.Apply{Operation: arguments.Operation{Targets: []string{"planted.a"}}})
		},
	} {
		result, err := other()
		_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidArguments)
		if text := err.Error(); !strings.Contains(text, want) || strings.Contains(text, "1111") || strings.Contains(text, "2222") || strings.Contains(text, "planted") {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestARunOfTheFirstReleaseIsFoundInTheFolder(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, halfFailing)
	must(t, os.CopyFS(filepath.Join(host.Dir, ".terraform", "tfrun", "runs"), os.DirFS("testdata/journals/v1")))
	result, _ := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: "finished"}}.Run(t.Context())
	runs, err := command.Runs{Host: host}.Run(t.Context())
	if must(t, err); len(result.Completed) != 1 || exists(host.Dir, "terraform.tfstate") || len(runs) != 2 {
		t.Errorf("%+v, and the runs %+v", result.Result, runs)
	}
}

func TestAnEncryptedRefreshOnlyPlanNeedsApproval(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, `
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "correct-horse-battery-staple"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    plan { method = method.aes_gcm.m }
  }
}
resource "local_file" "a" {
  filename = "made"
  content  = "a"
}`)
	apply(t, host)
	must(t, os.Remove(filepath.Join(host.Dir, "made")))
	refresh := arguments.Operation{RefreshOnly: true}
	plan(t, host, arguments.Plan{Operation: refresh, Out: "saved"})
	for _, args := range []arguments.Apply{{Operation: refresh}, {PlanFile: "saved"}} {
		result, err := command.Apply{Host: host, Args: args, Approve: func(context.Context, *plans.Plan) (bool, error) { return false, nil }}.Run(t.Context())
		if !errors.Is(err, views.ErrDeclined) || !result.Changed || !result.Plan.HasChanges() {
			t.Errorf("%+v: changed %v, %v", args, result.Changed, err)
		}
	}
}

func TestImportsAndForgetsAreCompleted(t *testing.T) {
	t.Parallel()
	const changes = `
import {
  to = terraform_data.new
  id = "found"
}
resource "terraform_data" "new" {}
removed {
  from = terraform_data.old
  lifecycle { destroy = false }
}
`
	const failing = `resource "terraform_data" "bad" {
  input = terraform_data.new.id
  provisioner "local-exec" { command = "exit 1" }
}`
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for _, rest := range []string{"", failing} {
			host := hostFor(t, e, `resource "terraform_data" "old" {}`)
			apply(t, host)
			testenv.Write(t, host.Dir, "main.tf", changes+rest)
			result, err := tryApply(t, host)
			if got := fmt.Sprint(result.Completed); got != "[{terraform_data.new import found} {terraform_data.old forget }]" || (err != nil) != (rest != "") {
				t.Errorf("%s, %v", got, err)
			}
		}
	})
}

func TestAnUnaskedApproverIsWarnedOf(t *testing.T) {
	t.Parallel()
	never := func(context.Context, *plans.Plan) (bool, error) { return false, nil }
	result, err := command.Apply{Host: hostFor(t, testenv.OpenTofu, oneValue), Args: arguments.Apply{AutoApprove: true}, Approve: never}.Run(t.Context())
	if must(t, err); !slices.Equal(summaries(result.Diagnostics), []string{"Approve is not asked"}) {
		t.Error(result.Diagnostics)
	}
}

// checkMistypedWorkspace needs a backend that has workspaces.
func checkMistypedWorkspace(t *testing.T, host command.Host) {
	destroy := func(workspace string, require bool) (*command.Result, error) {
		host.Workspace, host.RequireWorkspace = workspace, require
		return command.Destroy{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
	}
	host.Workspace = "prod"
	apply(t, host)
	// Twice, since the refusal must not create it.
	for range 2 {
		if result, err := destroy("prdo", true); !errors.Is(err, command.ErrNoSuchWorkspace) || result.ErrorKind != diags.KindInvalidArguments {
			t.Errorf("required: %v", err)
		}
	}
	if result, err := destroy("prdo", false); err != nil || !slices.Contains(summaries(result.Diagnostics), "The workspace is new") {
		t.Errorf("destroy: %v, %v", result.Diagnostics, err)
	}
	if result, err := destroy("prod", true); err != nil || len(result.Diagnostics) > 0 || !result.Changed {
		t.Errorf("the right name: %v, %v", result.Diagnostics, err)
	}
	host.Workspace, host.RequireWorkspace = "pord", false
	if result, err := (command.Output{Host: host}).Run(t.Context()); err != nil || !slices.Contains(summaries(result.Diagnostics), "The workspace is new") {
		t.Errorf("output: %v, %v", result.Diagnostics, err)
	}
}

func TestAMistypedWorkspace(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) { checkMistypedWorkspace(t, hostFor(t, e, oneValue)) })
}

func TestInputThatWouldNeverEndIsRefused(t *testing.T) {
	t.Parallel()
	for want, files := range map[string]map[string]string{
		"limit of 10000 operators": {"main.tf": `variable "x" {}`, "terraform.tfvars": "x = " + strings.Repeat("!", 300_000) + "true"},
		"calls itself":             {"main.tf": `module "m" { source = "./m" }`, "m/main.tf": `module "again" { source = "./" }`},
	} {
		host := hostFor(t, testenv.Terraform, "")
		for name, text := range files {
			testenv.Write(t, host.Dir, name, text)
		}
		if _, err := tryApply(t, host); err == nil || !strings.Contains(err.Error(), want) || exists(host.Dir, ".terraform") {
			t.Errorf("want %s before init, got %.300v", want, err)
		}
	}
}
