package upgrade_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

func TestAnUpgradeFollowsManifestsAndKeepsStatesApart(t *testing.T) {
	t.Parallel()
	host := command.Host{Dir: t.TempDir(), Env: testenv.Env(t), Engine: testenv.Terraform.Path(t)}
	const shared = "terraform {\n  backend \"local\" { path = \"../shared.tfstate\" }\n}\nresource \"terraform_data\" \"%s\" {}"
	for name, text := range map[string]string{
		"network/main.tf": `output "id" { value = "net" }`,
		"app/main.tf":     "variable \"id\" { default = \"\" }\nvariable \"size\" { default = 0 }\nresource \"terraform_data\" \"a\" { input = [var.id, var.size] }",
		"app/tfrun.json": `{"version": 1, "inputs": {"id": {"root": "../network", "output": "id"}},
			"variants": {"a": {"workspace": "a", "vars": {"size": 1}}, "b": {"workspace": "b", "vars": {"size": 2}}}}`,
		"one/main.tf": fmt.Sprintf(shared, "one"),
	} {
		testenv.Write(t, host.Dir, name, text)
	}
	if _, err := (all.Apply{Host: host, Args: all.ApplyArgs{AutoApprove: true}}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, host.Dir, "two/main.tf", fmt.Sprintf(shared, "two"))
	result, err := upgrade.Tree{Host: host, Args: upgrade.Args{To: testenv.Terraform.Version, Apply: true, AutoApprove: true}}.Run(t.Context())
	var got []string
	for _, root := range result.Roots {
		got = append(got, fmt.Sprint(root.Dir, root.Variant, "=", root.Verdict, " ", root.Applied))
	}
	if want := "appa=clean true, appb=clean true, network=clean true, one=failed false, two=failed false"; strings.Join(got, ", ") != want {
		t.Errorf("got %v, want %s: %v", got, want, err)
	}
}

func TestAnUpgradeBelowTheManifestFollowsItsDefaults(t *testing.T) {
	t.Parallel()
	host := command.Host{Dir: t.TempDir(), Env: testenv.Env(t), Engine: testenv.Terraform.Path(t)}
	testenv.Write(t, host.Dir, "tfrun.json", `{"version": 1, "defaults": {"vars": {"size": 2}}}`)
	testenv.Write(t, host.Dir, "team/app/main.tf", "variable \"size\" { default = 0 }\nresource \"terraform_data\" \"a\" { input = var.size }")
	if _, err := (all.Apply{Host: host, Args: all.ApplyArgs{AutoApprove: true}}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	host.Dir = filepath.Join(host.Dir, "team")
	result, err := upgrade.Tree{Host: host, Args: upgrade.Args{To: testenv.Terraform.Version}}.Run(t.Context())
	if err != nil || result.Roots[0].Verdict != "clean" {
		t.Errorf("got %+v: %v", result.Roots, err)
	}
}
