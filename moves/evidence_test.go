package moves_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/moves"
)

func TestFewestBlocks(t *testing.T) {
	t.Parallel()
	testenv.Each(t, []testenv.Engine{testenv.Terraform15, testenv.OpenTofu}, func(t *testing.T, e testenv.Engine) {
		const text = `
			module "%[1]s_call" {
			  source   = "./m"
			  for_each = toset(["a", "b"])
			  name     = each.key
			}
			module "keyed" {
			  source = "./m"
			  %[2]s
			}
			resource "terraform_data" "%[1]s_all" {
			  count = 3
			  input = "all-${count.index}"
			}
			resource "terraform_data" "%[1]s_some" {
			  count = %[3]d
			  input = "some-${count.index}"
			}`
		dir := testenv.Dir(t, fmt.Sprintf(text, "old", `name = "c"`, 2))
		testenv.Write(t, dir, "m/main.tf", `
			variable "name" {}
			resource "terraform_data" "named" { input = var.name }
			resource "terraform_data" "twin" { count = 2 }`)
		p := applied(t, e, dir)
		p.write("main.tf", fmt.Sprintf(text, "new", "for_each = toset([\"c\"])\nname = each.key", 1))
		result := p.find(moves.Args{Write: true})
		const want = `terraform_data.old_all terraform_data.new_all terraform_data.old_some[0] terraform_data.new_some[0] ` +
			`module.keyed module.keyed["c"] module.old_call module.new_call`
		words := strings.Fields(strings.NewReplacer("moved {", "", "from =", "", "to   =", "", "}", "").Replace(result.Blocks))
		if strings.Join(words, " ") != want || len(result.Moves) != 13 {
			t.Errorf("%d moves, in\n%s", len(result.Moves), result.Blocks)
		}
		p.engine("init")
		p.plans("0 to add, 0 to change, 1 to destroy")
	})
}

func TestTwinsAreToldApartByTheirModule(t *testing.T) {
	t.Parallel()
	const module = "variable \"name\" {}\nresource \"terraform_data\" \"named\" { input = var.name }\nresource \"terraform_data\" %q {}\n"
	dir := testenv.Dir(t, "module \"m\" {\nsource = \"./m\"\nfor_each = toset([\"a\", \"b\"])\nname = each.key\n}")
	testenv.Write(t, dir, "m/main.tf", fmt.Sprintf(module, "old"))
	p := applied(t, testenv.Terraform, dir)
	p.write("m/main.tf", fmt.Sprintf(module, "new"))
	expect(t, p.find(moves.Args{}), true,
		`module.m["a"].terraform_data.old module.m["a"].terraform_data.new`, `module.m["b"].terraform_data.old module.m["b"].terraform_data.new`)
}

func TestIgnoreChangesPairsNoStrangers(t *testing.T) {
	t.Parallel()
	const text = `
		resource "terraform_data" "parent" {
		  for_each = toset(["p", "q"])
		  triggers_replace = each.key
		}
		resource "terraform_data" "%[1]s" {
		  input = "%[1]s"
		  lifecycle { ignore_changes = all }
		}
		resource "terraform_data" "%[1]s_child" {
		  input            = terraform_data.parent["%[2]s"].id
		  triggers_replace = "child"
		  lifecycle { ignore_changes = [input] }
		}`
	p := applied(t, testenv.OpenTofu, testenv.Dir(t, fmt.Sprintf(text, "gone", "p")))
	p.write("main.tf", strings.ReplaceAll(strings.ReplaceAll(fmt.Sprintf(text, "new", "q"), `"parent"`, `"base"`), ".parent", ".base"))
	result := p.find(moves.Args{})
	expect(t, result, false, `terraform_data.parent["p"] terraform_data.base["p"]`, `terraform_data.parent["q"] terraform_data.base["q"]`)
	if got := fmt.Sprint(result.Guesses); got != "[{terraform_data.gone [{terraform_data.new [input] []}] 0} {terraform_data.gone_child [{terraform_data.new_child [input] []}] 0}]" {
		t.Errorf("the guesses are %s", got)
	}
}

// The module is in JSON, with a byte order mark in the root, and is installed only by the rehearsal's own init.
func TestPreventDestroyInAnInstalledModule(t *testing.T) {
	t.Parallel()
	archive := filepath.Join(t.TempDir(), "module.zip")
	var packed bytes.Buffer
	packer := zip.NewWriter(&packed)
	err := packer.AddFS(fstest.MapFS{"main.tf.json": {Mode: 0o644, Data: []byte(`{"variable": {"names": {}}, "resource": {"terraform_data": {"db": {
		"for_each": "${var.names}", "input": "${each.value}", "lifecycle": {"prevent_destroy": true}}}}}`)}})
	if err := errors.Join(err, packer.Close(), os.WriteFile(archive, packed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	const text = "\ufeffmodule \"m\" {\r\nsource = %q\r\nnames = %s\r\n}\r\nresource \"terraform_data\" \"a\" {\r\n%s\r\nlifecycle { prevent_destroy = true }\r\n}\r\n"
	p := applied(t, testenv.Terraform, testenv.Dir(t, fmt.Sprintf(text, archive, `{ a = 1, b = 2 }`, "count = 1")))
	p.write("main.tf", fmt.Sprintf(text, archive, `{ x = 1 }`, "for_each = { k = 1 }"))
	if err := os.RemoveAll(filepath.Join(p.dir, ".terraform")); err != nil {
		t.Fatal(err)
	}
	result := p.find(moves.Args{})
	expect(t, result, false, `terraform_data.a[0] terraform_data.a["k"]`, `module.m.terraform_data.db["a"] module.m.terraform_data.db["x"]`)
	if len(result.Diagnostics) != 1 || !strings.Contains(result.Diagnostics[0].Detail, `until module.m.terraform_data.db["b"] is paired`) {
		t.Errorf("got %v", result.Diagnostics)
	}
}
