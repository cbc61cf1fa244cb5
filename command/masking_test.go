//go:build unix

package command_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestMaskingAltersNoOrdinaryData(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var human strings.Builder
		host := command.Host{Dir: testenv.Case(t, "sensitive-object"), Engine: e.Path(t), Env: testenv.Env(t), View: views.NewHuman(&human)}
		testenv.Write(t, host.Dir, "more.tf", `
variable "tags" { sensitive = true }
variable "team" {}
resource "terraform_data" "prod_api" { input = ["production", var.team, nonsensitive(var.database.password)] }`)
		result := apply(t, host, arguments.Value("tags", map[string]string{"env": "prod", "team": "payments"}), arguments.Text("team", "payments-eu"))

		var got []string
		for _, done := range result.Completed {
			got = append(got, done.Address)
		}
		slices.Sort(got)
		if !slices.Equal(got, addresses(t, host)) {
			t.Errorf("the addresses are %q", got)
		}
		if outputs := fmt.Sprint(result.Outputs["region"].Value, result.Outputs["hosts"].Value); outputs != `"eu-west-1" ["eu-west-1.example.com","orders.example.com","refunds.example.com"]` {
			t.Error(outputs)
		}
		for _, want := range []string{`"terraform_data" "prod_api"`, `"production"`, `"payments-eu"`} {
			if !strings.Contains(human.String(), want) {
				t.Errorf("the diff lacks %s", want)
			}
		}
		if all := fmt.Sprintf("%s %+v", &human, result.Plan); strings.Contains(all, "hunter2") {
			t.Error(all)
		}
	})
}

func TestObjectsWithSecretKeysAreAllAccountedFor(t *testing.T) {
	t.Parallel()
	server := testenv.NewHTTPBackend(t)
	host := hostFor(t, testenv.OpenTofu, server.Block()+`
variable "keys" { sensitive = true }
resource "terraform_data" "first" { for_each = toset([nonsensitive(var.keys.a)]) }
resource "terraform_data" "more" { for_each = toset([nonsensitive(var.keys.a), nonsensitive(var.keys.b)]) }
resource "terraform_data" "second" {
  input = [terraform_data.first, terraform_data.more]
  provisioner "local-exec" { command = "echo $PPID > pid; echo $$ > child; mv pid waiting; sleep 120" }
}`)
	testenv.Write(t, host.Dir, "terraform.tfvars", `keys = { a = "PLANTED-one", b = "PLANTED-two" }`)
	result, killed := killEngine(t, host)
	lost := map[string]bool{}
	for _, object := range killed.Unrecorded {
		lost[object.Address] = true
	}
	if all := fmt.Sprintf("%+v %+v", result.Result, killed); len(lost) != 3 || strings.Contains(all, "PLANTED") {
		t.Error(all)
	}
}

func TestGeneratedSecretsStayOutOfDiagnosticsAndJournals(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		// The file hides from the engine that the second provisioner prints the secret.
		host := hostFor(t, e, `
resource "random_password" "db" {
  length  = 24
  special = false
}
resource "null_resource" "a" {
  provisioner "local-exec" { command = "echo ${random_password.db.result} > made" }
  provisioner "local-exec" { command = "cat made" }
  provisioner "local-exec" { command = "false ${random_password.db.result}" }
}`)
		host.RunsDir = t.TempDir()
		result, err := tryApply(t, host)
		secret := strings.TrimSpace(read(t, host.Dir, "made"))
		if err == nil || !strings.Contains(err.Error(), "false (sensitive value)") || strings.Contains(fmt.Sprintf("%+v", result), secret) {
			t.Errorf("%v", err)
		}
		must(t, filepath.WalkDir(host.RunsDir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(read(t, path), secret) {
				t.Errorf("%s has the secret", path)
			}
			return err
		}))
		if attached, _ := (command.Attach{Host: host}).Run(t.Context()); !slices.Equal(attached.Completed, result.Completed) || attached.Plan == nil {
			t.Errorf("the journal was harmed: %+v", attached)
		}
	})
}

func TestBackendCredentialsInBlocksAndMapsAreMasked(t *testing.T) {
	t.Parallel()
	server := testenv.NewHTTPBackend(t)
	host := hostFor(t, testenv.OpenTofu, fmt.Sprintf(`
terraform {
  backend "http" {
    address = %q
    headers = { Authorization = "Bearer PLANTED-header", Accept = "application/json" }
  }
}
output "leak" { value = file("leak") }
output "ordinary" { value = file("ordinary") }`, server.URL))
	testenv.Write(t, host.Dir, "leak", "PLANTED-header")
	testenv.Write(t, host.Dir, "ordinary", "application/json")
	if outputs := apply(t, host).Outputs; !outputs["leak"].Value.IsSensitive() || outputs["ordinary"].Value.IsSensitive() {
		t.Error(outputs)
	}
}
