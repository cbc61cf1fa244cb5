package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestProvidersOfATree(t *testing.T) {
	dir := testenv.Dir(t, `
terraform {
  required_providers {
    dns = { source = "Example.com/Corp/dns", configuration_aliases = [dns.a] }
  }
}
resource "other_record" "a" { provider = dns.a }
resource "terraform_data" "a" {}
check "c" {
  data "http" "h" {}
}
module "child" { source = "./child" }
module "registry" { source = "corp/net/aws" }`)
	testenv.Write(t, dir, "child/main.tf.json", `{"resource": {"google_disk": {"a": {"provider": "google-beta"}}}}`)
	tree, problems := LoadTree(dir, dir, true)
	want := "map[example.com/corp/dns:[] registry.opentofu.org/hashicorp/google-beta:[] registry.opentofu.org/hashicorp/http:[]] [child registry]"
	if got := fmt.Sprint(tree.Providers(true), tree.Uninstalled); got != want || problems.HasErrors() {
		t.Error(got, problems)
	}
}

func TestModuleThatCallsItself(t *testing.T) {
	dir := testenv.Dir(t, "module \"a\" { source = \"./\" }\nmodule \"b\" { source = \"./\" }")
	if _, problems := LoadTree(dir, dir, false); !strings.Contains(problems.Error(), "calls itself") {
		t.Error(problems)
	}
}
