package command_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/modules"
)

const tenantVariables = `
variable "size" {
  type        = number
  description = "How many servers"
  default     = 2
  validation {
    condition     = var.size <= 10
    error_message = "At most ten servers."
  }
}
variable "tier" {
  type = string
  validation {
    condition     = contains(["small", "large"], var.tier)
    error_message = "There is no tier ${var.tier}."
  }
}
variable "network" {
  type = object({
    cidr  = string
    zones = optional(set(string), ["a"])
  })
  default = null
}
variable "password" {
  type      = string
  sensitive = true
  default   = "hunter2-default"
}
`

func TestInspectNeedsNoEngine(t *testing.T) {
	dir := testenv.Dir(t, tenantVariables+`
terraform {
  backend "s3" {}
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}
module "own" { source = "./own" }
module "vpc" { source = "git::https://me:s3cret-token@git.example.com/vpc.git?ref=v1" }
provider "helm" {
  kubernetes = { exec = { command = "sh" } }
}
check "c" {
  data "external" "probe" {}
}
removed {
  from = terraform_data.old
  provisioner "local-exec" { when = destroy }
}
output "url" {
  description = "Where it is"
  value       = "x"
}`)
	testenv.Write(t, dir, "z_override.tf", "\ufeffoutput \"url\" {\r\n  sensitive = true\r\n}\r\n")
	testenv.Write(t, dir, "own/main.tf.json", `{"resource": {"null_resource": {"a": {"provisioner": [{"remote-exec": {}}]}}}}`)
	testenv.Write(t, dir, "terraform.d/plugins/any", "")
	tree, err := command.Inspect{Host: command.Host{Dir: dir, Env: []string{}}}.Run(t.Context())
	must(t, err)

	var got []string
	for _, v := range tree.Variables {
		got = append(got, fmt.Sprintf("%s %.6s %t %s %q %t %q", v.Name, v.Type, v.Required, v.Default, v.Description, v.Sensitive, v.Validations))
	}
	got = append(got, fmt.Sprint(tree.Outputs), tree.Backend)
	for _, p := range tree.Providers {
		got = append(got, fmt.Sprint(p.Address, p.Constraints))
	}
	for _, call := range tree.Calls {
		got = append(got, fmt.Sprintf("%s %s %t", call.Address, call.Source, call.Read))
	}
	for _, p := range tree.Programs {
		got = append(got, strings.Join([]string{p.Kind, p.Type, p.Address}, " "))
	}
	const want = `network object false null "" false []
password string false  "" true []
size number false 2 "How many servers" false ["At most ten servers."]
tier string true  "" false ["There is no tier ${var.tier}."]
[{url Where it is true main.tf:49}]
s3
registry.terraform.io/hashicorp/aws[~> 6.0]
registry.terraform.io/hashicorp/external[]
registry.terraform.io/hashicorp/helm[]
registry.terraform.io/hashicorp/null[]
module.own ./own true
module.vpc git::https://git.example.com/vpc.git?ref=v1 false
plugin terraform.d/plugins the root module
block external data.external.probe
provisioner local-exec removed
credential_command exec provider.helm
provisioner remote-exec module.own.null_resource.a`
	if diff := cmp.Diff(want, strings.Join(got, "\n")); diff != "" {
		t.Error(diff)
	}
	if all, _ := json.Marshal([]any{tree, tree.JSONSchema()}); bytes.Contains(all, []byte("hunter2")) || bytes.Contains(all, []byte("s3cret")) {
		t.Errorf("a secret is in %s", all)
	}

	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(tree.JSONSchema()))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("variables.json", document))
	schema, err := compiler.Compile("variables.json")
	must(t, err)
	for values, valid := range map[string]bool{
		`{"tier": "small"}`: true, `{"tier": "large", "size": 3, "network": {"cidr": "x"}}`: true, `{"tier": "small", "network": null}`: true,
		`{}`: false, `{"tier": "huge"}`: false, `{"tier": "small", "size": "x"}`: false, `{"tier": "small", "network": {}}`: false, `{"tier": "small", "other": 1}`: false,
	} {
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(values))
		if err := schema.Validate(value); (err == nil) != valid {
			t.Errorf("%s: %v", values, err)
		}
	}
}

func TestInspectStaysWithinTop(t *testing.T) {
	neighbour := testenv.Dir(t, `variable "theirs" { default = "neighbours-value" }`)
	for name, prepare := range map[string]func(dir string){
		"a link": func(dir string) { must(t, os.Symlink(filepath.Join(neighbour, "main.tf"), filepath.Join(dir, "x.tf"))) },
		"a source": func(dir string) {
			testenv.Write(t, dir, "x.tf", `module "m" { source = "../`+filepath.Base(neighbour)+`" }`)
		},
	} {
		dir := filepath.Join(filepath.Dir(neighbour), name)
		testenv.Write(t, dir, "main.tf", "")
		prepare(dir)
		tree, err := command.Inspect{Host: command.Host{Dir: dir, Top: dir}}.Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), "leads out") || len(tree.Variables) > 0 {
			t.Errorf("%s: %v, %+v", name, err, tree)
		}
	}
}

func TestWrongValuesAreNamed(t *testing.T) {
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, tenantVariables)
		testenv.Write(t, host.Dir, "more.tf.json", `{"variable": {"zone": {"default": "a", "validation": [{"condition": "${regex(\"^[a-c]$\", var.zone) != \"\"}", "error_message": "No such zone."}]}}}`)
		broken := arguments.Vars{arguments.Value("size", 11), arguments.Secret("tier", "secret-tier"), arguments.Value("zone", "z")}
		mistyped := arguments.Vars{arguments.Value("size", "many"), arguments.Value("tier", "small"), arguments.Value("network", map[string]int{})}
		for name, run := range map[string]func(arguments.Vars) (*command.Result, error){
			"plan": func(vars arguments.Vars) (*command.Result, error) {
				return command.Plan{Host: host, Args: arguments.Plan{Vars: vars}}.Run(t.Context())
			},
			"validate": func(vars arguments.Vars) (*command.Result, error) {
				return command.Validate{Host: host, Args: arguments.Validate{Vars: vars}}.Run(t.Context())
			},
			"check": func(vars arguments.Vars) (*command.Result, error) {
				return command.CheckVariables{Host: host, Vars: vars}.Run(t.Context())
			},
		} {
			result, err := run(broken)
			invalid := wantError[*diags.InvalidVariableError](t, result, err, diags.KindInvalidVariable)
			if got := fmt.Sprint(invalid.Names, invalid.Reasons["size"]); got != "[size tier zone] [At most ten servers.]" || strings.Contains(fmt.Sprint(invalid.Reasons), "secret-tier") {
				t.Errorf("%s: %v", name, invalid.Reasons)
			}
			result, err = run(mistyped)
			if invalid := wantError[*diags.InvalidVariableError](t, result, err, diags.KindInvalidVariable); fmt.Sprint(invalid.Names) != "[network size]" {
				t.Errorf("%s: %v", name, err)
			}
			if !errors.As(err, new(*diags.InvalidArgumentsError)) {
				t.Errorf("%s: the wider cause is missing", name)
			}
		}
	})
}

func TestCheckVariablesNeedsNoInit(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `
terraform {
  backend "s3" {}
}
module "absent" { source = "git::https://127.0.0.1:1/absent.git" }
data "nowhere_zones" "all" {}
locals {
  limit = tonumber(file("${path.module}/limit.txt"))
  zones = data.nowhere_zones.all.names
}
variable "name" {}
variable "size" {
  validation {
    condition     = var.size <= local.limit
    error_message = "Too large."
  }
  validation {
    condition     = var.size <= length(local.zones)
    error_message = "Too few zones."
  }
}`)
		testenv.Write(t, host.Dir, "limit.txt", "5")
		result, err := command.CheckVariables{Host: host, Vars: arguments.Vars{arguments.Value("size", 5), arguments.Value("name", "a")}}.Run(t.Context())
		if must(t, err); len(result.Diagnostics) != 1 || !strings.Contains(result.Diagnostics[0].Detail, "Rules of size") {
			t.Errorf("want a warning of the rule that needs a provider: %v", result.Diagnostics)
		}
		result, err = command.CheckVariables{Host: host, Vars: arguments.Vars{arguments.Value("size", 6)}}.Run(t.Context())
		invalid := wantError[*diags.InvalidVariableError](t, result, err, diags.KindInvalidVariable)
		if got := fmt.Sprint(invalid.Reasons, result.Errors.MissingVariable); got != "map[size:[Too large.]] no value for name" || exists(host.Dir, ".terraform") {
			t.Error(got)
		}
	})
}

func TestAdmit(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		ran := filepath.Join(t.TempDir(), "ran")
		module := testenv.Dir(t, fmt.Sprintf(`
resource "null_resource" "a" {
  provisioner "local-exec" { command = "touch %s" }
}`, ran))
		host := hostFor(t, e, fmt.Sprintf(`module "m" { source = "file://%s" }`, module))
		refused := func(allow modules.Allow, args arguments.Apply, want string) {
			t.Helper()
			strict := host
			strict.Admit = allow.Admit
			args.AutoApprove = true
			result, err := command.Apply{Host: strict, Args: args}.Run(t.Context())
			refusal := wantError[*diags.NotAdmittedError](t, result, err, diags.KindNotAdmitted)
			if len(refusal.Refused) != 1 || !strings.Contains(refusal.Refused[0], want) || result.Durations.Plan != 0 || exists(ran) {
				t.Fatalf("want %s refused: %v", want, err)
			}
		}
		refused(modules.Allow{}, arguments.Apply{}, "the source")
		if exists(host.Dir, ".terraform") {
			t.Error("a source that is not allowed was fetched")
		}
		// Only the fetched module shows these: first to the run that fetches it, and then to a later one.
		allow := modules.Allow{Sources: []string{"file://" + module}, Providers: []string{"hashicorp/null"}}
		refused(allow, arguments.Apply{}, `"local-exec" in module.m.null_resource.a`)
		refused(modules.Allow{Sources: allow.Sources, Provisioners: []string{"local-exec"}}, arguments.Apply{}, "hashicorp/null")

		// A saved plan runs its own configuration, whatever the folder has.
		plan(t, host, arguments.Plan{Out: "saved"})
		testenv.Write(t, host.Dir, "main.tf", "")
		refused(allow, arguments.Apply{PlanFile: "saved"}, "local-exec")

		testenv.Write(t, host.Dir, "main.tf", fmt.Sprintf(`module "m" { source = "file://%s" }`, module))
		allow.Provisioners = []string{"local-exec"}
		host.Admit = allow.Admit
		if apply(t, host); !exists(ran) {
			t.Error("the admitted configuration did not run")
		}
	})
}
