package roots_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
)

func TestOneManifestForARepository(t *testing.T) {
	t.Parallel()
	dir := testenv.Case(t, "environments")
	for want, filter := range map[string]roots.Filter{
		"network@staging app@staging audit@prod network@prod app@prod": {},
		"network@staging app@staging":                                  {Variant: "staging"},
		"app@prod":                                                     {Variant: "prod", Dirs: []string{"app"}},
	} {
		if got := selected(mustSelect(t, dir, filter)); got != want {
			t.Errorf("%+v selects %q, want %q", filter, got, want)
		}
	}
	if got := selected(mustSelect(t, filepath.Join(dir, "audit"), roots.Filter{})); got != ".@prod" {
		t.Errorf("from below the manifest, the roots are %q", got)
	}

	testenv.Commit(t, dir)
	for path, want := range map[string]string{
		"network/env/staging.tfvars": "network@staging app@staging",
		"app/env/prod.hcl":           "app@prod",
		"templates/new-root/main.tf": "",
		"tfrun.json":                 "network@staging app@staging audit@prod network@prod app@prod",
	} {
		text, _ := os.ReadFile(filepath.Join(dir, path))
		testenv.Write(t, dir, path, string(text)+"\n")
		if selection := mustSelect(t, dir, roots.Filter{ChangedSince: "main"}); selected(selection) != want || selection.Deleted != nil {
			t.Errorf("a change to %s selects %q, and deletes %v", path, selected(selection), selection.Deleted)
		}
		testenv.Write(t, dir, path, string(text))
	}
	testenv.Git(t, dir, "rm", "-q", "app/env/staging.hcl", "app/env/staging.tfvars")
	if deleted := mustSelect(t, dir, roots.Filter{ChangedSince: "main"}).Deleted; !slices.Equal(deleted, []string{"app@staging"}) {
		t.Errorf("the deleted are %v", deleted)
	}
}

func TestTheNearerManifestWins(t *testing.T) {
	t.Parallel()
	dir := write(t, t.TempDir(), `
-- tfrun.json --
{"version": 1, "defaults": {"vars": {"size": 1, "zone": "a", "team": "all"}, "env": {"A": "far", "B": "far"}, "depends_on": ["../base"]}}
-- group/tfrun.json --
{"version": 1, "defaults": {"vars": {"size": 2}, "env": {"A": "near"}}}
-- group/base/main.tf --
variable "team" {}
-- group/app/main.tf --
variable "size" {}
variable "zone" {}
-- group/app/tfrun.json --
{"version": 1, "secrets": {"zone": "ZONE"}}
`)
	found := mustSelect(t, dir, roots.Filter{}).Roots
	got := string(jsontree.Marshal([]any{found[0].Vars, found[0].DependsOn, found[1].Vars, found[1].Secrets, found[1].Env, found[1].DependsOn}))
	if want := `[{"team":"all"},null,{"size":2},{"zone":"ZONE"},{"A":"near","B":"far"},["group/base"]]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMistakesInDefaults(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ old, mistaken, want string }{
		{`"var_files": ["env/prod`, `"var_file": ["env/prod`, `tfrun.json: there is no member "defaults.variants.prod.var_file", but there is "var_files"`},
		{`"after": "staging"`, `"after": "stagin"`, `there is no variant "stagin" for "prod" to come "after", but there is "staging"`},
		{`"after": "staging"`, `"after": "prod"`, `comes "after" itself`},
		{`"env/staging.hcl"`, `"env/stage.hcl"`, `tfrun.json, for app@staging: env/staging.tfvars is there, and env/stage.hcl is not`},
		{`"ACCOUNT": "111"`, `"TF_WORKSPACE": "x"`, `"env" cannot set TF_WORKSPACE`},
		{`"variants"`, `"vars": {"network_enf": 1}, "variants"`, `no root below it declares the variable "network_enf", but there is "network_env"`},
		{`"env": {"ACCOUNT": "111"}`, `"depends_on": ["../audit"]`, `audit@prod comes after the variant of`},
		{`"templates/**"`, `"templates/[**"`, `is no pattern`},
	} {
		dir := testenv.Case(t, "environments")
		text, _ := os.ReadFile(filepath.Join(dir, "tfrun.json"))
		testenv.Write(t, dir, "tfrun.json", strings.Replace(string(text), c.old, c.mistaken, 1))
		if _, err := (roots.Query{Dir: dir}).Select(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v", c.mistaken, err)
		}
	}
}

func TestAVariantWaitsForAllOfTheOnesBefore(t *testing.T) {
	t.Parallel()
	all := []roots.Root{
		{Name: "a@prod", Variant: "prod", After: []string{"staging", "dev"}},
		{Name: "a@staging", Variant: "staging", After: []string{"dev"}, ReadOnly: true},
		{Name: "a@dev", Variant: "dev"}, {Name: "b@dev", Variant: "dev"},
	}
	for order, want := range map[roots.Order]int{roots.Forward: 3, roots.Reverse: 3, roots.ByDependencies: -1} {
		roots.Walk(all, order, 1, func(i, blocker int) func() bool {
			if i == 0 && blocker != want {
				t.Errorf("in order %d, prod is blocked by %d", order, blocker)
			}
			return func() bool { return all[i].Name != "b@dev" }
		})
	}
}

func TestARootWithAnUnknownStateDoesNotHideTheOrder(t *testing.T) {
	t.Parallel()
	const reader = `variable "stack" {}
terraform {
  backend "s3" {}
}
data "terraform_remote_state" "vpc" {
  backend = "s3"
  config %s {
    bucket = var.stack
    key    = "${coalesce(var.stack, "x")}/vpc.tfstate"
  }
}`
	dir := t.TempDir()
	for name, text := range map[string]string{"vpc": `terraform {` + "\nbackend \"s3\" {}\n}", "app": fmt.Sprintf(reader, "="), "old": fmt.Sprintf(reader, ""), "unknown": fmt.Sprintf(reader, "=")} {
		testenv.Write(t, dir, name+"/main.tf", text)
		if name != "unknown" {
			testenv.Write(t, dir, name+"/tfrun.json", `{"version": 1, "backend_config": ["bucket=b", "key=blue/`+name+`.tfstate"]}`)
		}
	}
	for _, root := range mustSelect(t, dir, roots.Filter{}).Roots[1:] {
		if !slices.Equal(root.Dependencies(), []string{"vpc"}) {
			t.Errorf("%s depends on %v", root.Name, root.Dependencies())
		}
	}
	testenv.Commit(t, dir)
	testenv.Write(t, dir, "app/more.tf", "")
	if got := selected(mustSelect(t, dir, roots.Filter{ChangedSince: "main"})); got != "app" {
		t.Errorf("a change to a root that nobody reads selects %s", got)
	}
}

func TestADestroyThatWouldDisregardAfterIsRefused(t *testing.T) {
	t.Parallel()
	all := []roots.Root{{Name: "a@staging", Variant: "staging"}, {Name: "b@prod", Variant: "prod", After: []string{"staging"}}}
	if err := roots.CheckDestroyOrder(all); err != nil {
		t.Error(err)
	}
	all[1].DependsOn = []string{"a@staging"}
	if roots.CheckDestroyOrder(all) == nil {
		t.Error("prod would be destroyed before staging")
	}
}
