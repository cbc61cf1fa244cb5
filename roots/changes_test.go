package roots_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
)

var sinceMain = roots.Filter{ChangedSince: "main"}

func TestWhatAChangeSelects(t *testing.T) {
	t.Parallel()
	const apps = "apps/api@prod apps/api@staging apps/web monitoring"
	for file, want := range map[string]string{
		"README.md":                   "",
		"dns/terraform.tfstate":       "",
		"dns/.terraform/modules/x.tf": "",
		"dns/new.tf":                  "dns",
		"dns/templates/a b\n.txt":     "dns",
		"policies/audit.txt":          "audit",
		"policies/other.txt":          "",
		"modules/service/extra.tf":    apps,
		"modules/label/extra.tf":      "dns " + apps,
		"modules/label/CHANGELOG.md":  "",
		"database/extra.tf":           "database " + apps,
		"network/.terraform.lock.hcl": "network cache database " + apps,
		"apps/.terraform-version":     apps,
	} {
		dir := commit(t, testenv.Case(t, "repository"))
		testenv.Write(t, dir, file, "# changed\n")
		if got := selected(mustSelect(t, dir, sinceMain)); got != want {
			t.Errorf("%q selects %q, want %q", file, got, want)
		}
	}
}

func TestChangesCountFromTheMergeBase(t *testing.T) {
	t.Parallel()
	dir := commit(t, testenv.Case(t, "repository"))
	git(t, dir, "branch", "topic")
	testenv.Write(t, dir, "audit/later.tf", "")
	commit(t, dir)
	git(t, dir, "switch", "topic")
	testenv.Write(t, dir, "apps/api/prod.tfvars", "size = 4\n")
	commit(t, dir)
	selection := mustSelect(t, dir, sinceMain)
	if got := selected(selection); got != "apps/api@prod monitoring" {
		t.Errorf("it selects %q", got)
	}
	if got := selection.Why["apps/api@prod"] + "; " + selection.Why["monitoring"]; got != "apps/api/prod.tfvars changed; it depends on apps/api@prod" {
		t.Errorf("the reasons are %q", got)
	}
}

func TestFilesThatARootReads(t *testing.T) {
	t.Parallel()
	for expression, selects := range map[string]bool{
		`templatefile("../data/a.txt", {})`:             true,
		`file("${path.root}/../data/${var.name}.txt")`:  true,
		`fileset("../data", "*.txt")`:                   true,
		`file(var.name)`:                                true, // in doubt
		`"sh ${path.module}/../data/a.txt --now"`:       true,
		`file("../other/a.txt")`:                        false,
		`file("${path.module}/own/${var.name}.policy")`: false,
	} {
		dir := commit(t, write(t, t.TempDir(), "-- data/a.txt --\n-- root/main.tf --\nvariable \"name\" {}\nresource \"terraform_data\" \"x\" { input = "+expression+" }\n"))
		testenv.Write(t, dir, "data/a.txt", "changed")
		if got := selected(mustSelect(t, dir, sinceMain)); (got == "root") != selects {
			t.Errorf("with %s, it selects %q", expression, got)
		}
	}
}

func TestADeletedRootIsReported(t *testing.T) {
	t.Parallel()
	dir := testenv.Case(t, "repository")
	testenv.Write(t, dir, "old/main.tf", "terraform {\n  backend \"http\" { address = \"http://127.0.0.1/state\" }\n}\n")
	commit(t, dir)
	git(t, dir, "mv", "old", "new") // which keeps its state
	if err := os.RemoveAll(filepath.Join(dir, "audit")); err != nil {
		t.Fatal(err)
	}
	selection, err := roots.Query{Dir: dir, Filter: sinceMain}.Select(t.Context())
	if !slices.Equal(selection.Deleted, []string{"audit"}) || selected(selection) != "new" || len(selection.Warnings) != 1 || err != nil {
		t.Errorf("it selects %q, and reports %v with %v, %v", selected(selection), selection.Deleted, selection.Warnings, err)
	}
}

func TestAComparisonThatCannotBeMade(t *testing.T) {
	t.Parallel()
	origin := commit(t, testenv.Case(t, "repository"))
	git(t, origin, "switch", "--create", "topic")
	testenv.Write(t, origin, "dns/new.tf", "")
	commit(t, origin)
	shallow := t.TempDir()
	git(t, shallow, "clone", "--depth=1", "--no-single-branch", "file://"+filepath.ToSlash(origin), ".")
	for _, c := range []struct{ dir, ref, want string }{
		{origin, "mian", `no commit named "mian"`},
		{origin, "--output=x", `no commit named "--output=x"`},
		{shallow, "origin/main", "git fetch --unshallow"},
		{testenv.Case(t, "repository"), "main", "to be in a git checkout"},
	} {
		_, err := roots.Query{Dir: c.dir, Filter: roots.Filter{ChangedSince: c.ref}}.Select(t.Context())
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %q in it", c.ref, err, c.want)
		}
	}
}
