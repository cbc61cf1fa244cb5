package roots_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
)

func TestOrderAndPlaces(t *testing.T) {
	t.Parallel()
	dir := testenv.Case(t, "repository")
	for want, filter := range map[string]roots.Filter{
		"audit dns network cache database apps/api@prod apps/api@staging apps/web monitoring": {},
		"apps/api@prod apps/api@staging apps/web":                                             {Dirs: []string{"apps"}},
		"dns apps/api@staging":                {Dirs: []string{"apps/api@staging", "./dns/"}},
		"audit dns cache database monitoring": {Exclude: []string{"apps", "network"}},
	} {
		if got := selected(mustSelect(t, dir, filter)); got != want {
			t.Errorf("%+v selects %q, want %q", filter, got, want)
		}
	}
}

func TestARemoteStateFindsItsRoot(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ backend, manifest, reads, want string }{
		"s3": {
			backend: "backend \"s3\" {\nbucket = \"b\"\nkey = \"net.tfstate\"\nregion = \"eu-west-1\"\n}",
			reads:   "backend = \"s3\"\nconfig = { bucket = \"b\", key = \"${local.name}.tfstate\", region = var.region }", want: "net",
		},
		"s3 with another key": {
			backend: "backend \"s3\" {\nbucket = \"b\"\nkey = \"net.tfstate\"\n}",
			reads:   "backend = \"s3\"\nconfig = { bucket = \"b\", key = \"other.tfstate\" }",
		},
		"partial gcs": {
			backend: `backend "gcs" {}`, manifest: `"backend_config": ["bucket=b", "prefix=net"]`,
			reads: "backend = \"gcs\"\nconfig = { bucket = \"b\", prefix = \"net\" }", want: "net",
		},
		"workspace": {
			backend:  "backend \"s3\" {\nbucket = \"b\"\nkey = \"k\"\n}",
			manifest: `"variants": {"a": {"workspace": "a"}, "b": {"workspace": "b"}}`,
			reads:    "backend = \"s3\"\nworkspace = \"b\"\nconfig = { bucket = \"b\", key = \"k\" }", want: "net@b",
		},
		"azurerm's key for a workspace": {
			backend:  "backend \"azurerm\" {\nstorage_account_name = \"a\"\ncontainer_name = \"c\"\nkey = \"k\"\n}",
			manifest: `"workspace": "prod"`,
			reads:    "backend = \"azurerm\"\nconfig = { storage_account_name = \"a\", container_name = \"c\", key = \"kenv:prod\" }", want: "net",
		},
		"a key of which only the end is known": {
			backend: "backend \"s3\" {\nbucket = \"b\"\nkey = \"blue/net.tfstate\"\n}",
			reads:   "backend = \"s3\"\nconfig = { bucket = var.region, key = \"${coalesce(var.region, \"x\")}/net.tfstate\" }", want: "net",
		},
		"cloud": {
			backend: "cloud {\norganization = \"o\"\nworkspaces { name = \"net\" }\n}",
			reads:   "backend = \"remote\"\nconfig = { organization = \"o\", workspaces = { name = \"net\" } }", want: "net",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			testenv.Write(t, dir, "net/main.tf", "terraform {\n"+c.backend+"\n}\n")
			testenv.Write(t, dir, "net/tfrun.json", "{"+strings.TrimSuffix(`"version": 1,`+c.manifest, ",")+"}")
			testenv.Write(t, dir, "app/main.tf", "variable \"region\" {}\nlocals { name = \"net\" }\ndata \"terraform_remote_state\" \"x\" {\n"+c.reads+"\n}\n")
			found := mustSelect(t, dir, roots.Filter{Dirs: []string{"app"}}).Roots
			if got := strings.Join(found[len(found)-1].Dependencies(), " "); got != c.want {
				t.Errorf("app depends on %q, want %q", got, c.want)
			}
		})
	}
}

const twoRoots = `
-- a/main.tf --
variable "id" { default = "" }
data "terraform_remote_state" "b" {
  backend = "local"
  config  = { path = "../b/terraform.tfstate" }
}
output "name" { value = "a" }
-- b/main.tf --
variable "name" { default = "" }
output "id" { value = "b" }
`

func TestMistakesNameTheirFileAndCause(t *testing.T) {
	t.Parallel()
	for manifest, want := range map[string]string{
		`{"version": 2}`:                           `b/tfrun.json: this tfrun reads files with "version": 1`,
		"{\"version\": 1,\n\"vars\": {,}}":         "b/tfrun.json: line 2: invalid character",
		`{"version": 1, "depends": []}`:            `b/tfrun.json: there is no member "depends"`,
		`{"version": 1, "depends_on": "../a"}`:     "b/tfrun.json: line 1: depends_on cannot be a JSON string",
		`{"version": 1, "depends_on": ["../c"]}`:   `b/tfrun.json: "../c" is not a folder`,
		`{"version": 1, "vars": {"names": 1}}`:     `b/tfrun.json: the root declares no variable "names", but it has "name"`,
		`{"version": 1, "var_files": ["x.vars"]}`:  `b/tfrun.json: there is no file "x.vars"`,
		`{"version": 1, "depends_on": ["../a"]}`:   "a -> b -> a",
		`{"version": 1, "depends_on": ["../a@x"]}`: `a has no variant "x"`,

		`{"version": 1, "variants": {"x": {}, "y": {}}}`:                       "2 roots have the same state: b@x, b@y",
		`{"version": 1, "inputs": {"name": {"root": "../d", "output": "ip"}}}`: `b/tfrun.json: d declares no output "ip"`,
	} {
		dir := write(t, t.TempDir(), twoRoots+"-- d/main.tf --\n-- b/tfrun.json --\n"+manifest)
		selection, err := roots.Query{Dir: dir}.Select(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || len(selection.Roots) > 0 {
			t.Errorf("%s gives %v, want %q in it", manifest, err, want)
		}
	}
}

func TestAManifestAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	const manifest = "{\r\n\"version\": 1,\r\n\"workspace\": \"prod\"\r\n}\r\n"
	for name, text := range map[string]string{"tfrun.json": "\ufeff" + manifest, "TFRun.JSON": manifest, "tfrun-fleet.json": manifest} {
		dir := testenv.Dir(t, "")
		testenv.Write(t, dir, name, text)
		if got := mustSelect(t, dir, roots.Filter{}).Roots[0].Workspace; got != "prod" {
			t.Errorf("%s gives the workspace %q", name, got)
		}
	}
}

func TestARootMayReadAStateWithoutWaitingForIt(t *testing.T) {
	t.Parallel()
	dir := write(t, t.TempDir(), twoRoots+`
-- a/tfrun.json --
{"version": 1, "independent_of": ["../b"]}
-- b/tfrun.json --
{"version": 1, "depends_on": ["../a"]}
`)
	if got := selected(mustSelect(t, dir, roots.Filter{})); got != "a b" {
		t.Errorf("the order is %q", got)
	}
}

func TestTheGraphKeepsOrderAndBlocksOnlyWhatFollowsAFailure(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		all := make([]roots.Root, rapid.IntRange(1, 12).Draw(t, "roots"))
		before := make([][]int, len(all))
		order := rapid.SampledFrom([]roots.Order{roots.Forward, roots.Reverse}).Draw(t, "order")
		for i := range all {
			all[i].Name = fmt.Sprint(i)
			for j := range i {
				if rapid.IntRange(0, 3).Draw(t, "edge") > 0 {
					continue
				}
				all[i].DependsOn = append(all[i].DependsOn, all[j].Name)
				if order == roots.Forward {
					before[i] = append(before[i], j)
				} else {
					before[j] = append(before[j], i)
				}
			}
		}
		if cycle := roots.Cycle(all); cycle != nil {
			t.Fatalf("there is no cycle, but Cycle gives %v", cycle)
		}
		failing := rapid.IntRange(0, len(all)-1).Draw(t, "failing")
		succeeded := map[int]bool{}
		for graph := roots.NewGraph(all, order); graph.Ready(); {
			i, blocker := graph.Take()
			isEarly := slices.ContainsFunc(before[i], func(j int) bool { _, finished := succeeded[j]; return !finished })
			isBlocked := slices.ContainsFunc(before[i], func(j int) bool { return !succeeded[j] })
			if isEarly || isBlocked != (blocker == failing) {
				t.Fatalf("root %d is early: %t, and has the blocker %d", i, isEarly, blocker)
			}
			succeeded[i] = !isBlocked && i != failing
			graph.Finish(i, i != failing)
		}
		if len(succeeded) != len(all) {
			t.Fatalf("%d of %d roots were given out", len(succeeded), len(all))
		}
	})
}
