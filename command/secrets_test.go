//go:build unix

package command_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

const leaky = `
terraform {
  backend "http" {}
}
variable "undeclared_as_sensitive" {}
variable "by_flag" { sensitive = true }
variable "by_file" {
  sensitive = true
  type      = object({ password = string })
}
variable "by_env" { sensitive = true }
variable "by_auto" { sensitive = true }
variable "number" {
  type    = number
  default = 0
}
variable "fail" { default = 0 }
locals {
  all = join(" ", [var.undeclared_as_sensitive, nonsensitive(var.by_flag), nonsensitive(var.by_file.password), nonsensitive(var.by_env), nonsensitive(var.by_auto)])
}
resource "null_resource" "a" {
  for_each = toset([var.undeclared_as_sensitive])
  triggers = { all = local.all, marked = var.by_flag, encoded = base64encode(var.undeclared_as_sensitive), fail = var.fail }
  provisioner "local-exec" {
    command     = "echo \"$ALL\"; exit ${var.fail}"
    environment = { ALL = local.all }
  }
}
output "unmarked" { value = local.all }
output "marked" {
  value     = var.by_flag
  sensitive = true
}`

// Every secret has "PLANTED" in it, and everything that leaves a run is searched.
func TestPlantedSecrets(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		argv := filepath.Join(t.TempDir(), "argv")
		host := hostFor(t, e, leaky, "TF_VAR_by_env=PLANTED in the environment")
		journals := environ.Env(host.Env).Get("TFRUN_STATE_DIR")
		host.Engine = e.Wrapper(t, fmt.Sprintf(`echo "$@" >> %q`, argv))
		testenv.Write(t, host.Dir, "given.tfvars", "by_file = { password = \"PLANTED\\u0020\\\"file\\\"\\nPLANTED-line-two\" }\n")
		testenv.Write(t, host.Dir, "a.auto.tfvars.json", `{"by_auto": "PLANTED<auto>", "number": 1}`)
		testenv.Write(t, host.Dir, "wrong.tfvars.json", `{"by_auto": "\u0050LANTED-escaped", "number": "x"}`)
		testenv.Write(t, host.Dir, "broken.tfvars.json", `{"by_auto": PLANTEDbare}`)

		var seen, human, stream, markdown, logs bytes.Buffer
		note := func(values ...any) {
			for _, v := range values {
				text, _ := json.Marshal(v)
				fmt.Fprintf(&seen, "%v %+v %#v %s %s\n", v, v, v, v, text)
			}
		}
		events := &recorder{}
		host.View = views.Multi(events, views.NewHuman(&human), views.NewJSON(&stream), views.NewMarkdown(&markdown),
			views.NewSlog(slog.New(slog.NewJSONHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))))
		vars := arguments.Vars{arguments.Secret("undeclared_as_sensitive", "PLANTED-go"), arguments.Text("by_flag", "PLANTED-flag"), arguments.File("given.tfvars")}
		backend := arguments.Backend{Config: []string{"address=" + testenv.NewHTTPBackend(t).URL, "username=u", "password=PLANTED-backend"}}

		planned, err := command.Plan{Host: host, Args: arguments.Plan{Vars: vars, Backend: backend, Out: "saved.tfplan"}}.Run(t.Context())
		must(t, err)
		applied, err := command.Apply{Host: host, Args: arguments.Apply{PlanFile: "saved.tfplan"}, Approve: func(_ context.Context, p *plans.Plan) (bool, error) {
			note(p, *p)
			requirePrivate(t, journals)
			return true, nil
		}}.Run(t.Context())
		must(t, err)
		note(vars, arguments.Apply{Vars: vars}, fmt.Sprint(backend), planned, *planned, applied, *applied)
		var out struct{ Marked, Unmarked string }
		if must(t, applied.Outputs.Decode(&out)); out.Marked != "PLANTED-flag" || !strings.HasPrefix(out.Unmarked, "PLANTED-go PLANTED-flag") {
			t.Errorf("outputs asked for by name: %+v", out)
		}
		for _, extra := range []arguments.Vars{
			{arguments.File("wrong.tfvars.json")},
			{arguments.File("broken.tfvars.json")},
			{arguments.Secret("number", "PLANTED-number")},
			{arguments.Text("by_file", `{password = PLANTED}`)},
			{arguments.Text("fail", "1")},
		} {
			result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, Vars: append(vars[:3:3], extra...)}}.Run(t.Context())
			if err == nil {
				t.Fatalf("%v did not fail", extra)
			}
			note(result, *result, err, err.Error())
		}
		attached, err := command.Attach{Host: host}.Run(t.Context())
		note(attached, err)
		for _, event := range events.events {
			note(event, string(views.Marshal(event)))
		}

		texts := map[string]string{"values": seen.String(), "human": human.String(), "JSON": stream.String(), "Markdown": markdown.String(), "slog": logs.String(), "argv": read(t, argv)}
		must(t, filepath.WalkDir(journals, func(path string, entry fs.DirEntry, err error) error {
			// A memo keeps the way to a saved plan's backend, credentials included.
			if err == nil && !entry.IsDir() {
				texts[path] = strings.ReplaceAll(read(t, path), map[bool]string{true: "PLANTED-backend", false: "\x00"}[entry.Name() == "memo.json"], "")
			}
			return err
		}))
		for name, text := range texts {
			for _, secret := range []string{"LANTED", "UExBTlRFRC1nbw"} {
				if i := strings.Index(text, secret); i >= 0 {
					t.Errorf("%s has a secret: %s", name, text[max(i-300, 0):min(i+100, len(text))])
				}
			}
		}
		if !strings.Contains(human.String(), "(local-exec): (sensitive value)") {
			t.Errorf("the provisioner's output was not seen at all:\n%s", &human)
		}
		for _, name := range []string{"saved.tfplan", ".terraform/terraform.tfstate"} {
			requirePrivate(t, filepath.Join(host.Dir, name))
		}
		requirePrivate(t, journals)
		if left := testenv.Journals(host.Env, "*/private"); left != nil {
			t.Errorf("left behind: %v", left)
		}
	})
}

func requirePrivate(t *testing.T, root string) {
	t.Helper()
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

// terraform_data copies its input to an attribute that is not marked sensitive.
func TestRotatedSecretStaysHidden(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, "variable \"pw\" { sensitive = true }\nresource \"terraform_data\" \"a\" { input = var.pw }")
		host.Workspace = "prod"
		apply(t, host, arguments.Text("pw", "PLANTED-old"))
		var human bytes.Buffer
		host.View = views.NewHuman(&human)
		result := apply(t, host, arguments.Text("pw", "PLANTED-new"))
		if text := fmt.Sprintf("%s %+v", &human, result.Plan); strings.Contains(text, "PLANTED") {
			t.Error(text)
		}
		requirePrivate(t, filepath.Join(host.Dir, "terraform.tfstate.d", "prod"))
	})
}
