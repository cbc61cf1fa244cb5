package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/fleet"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
)

const manifestName = "tfrun-fleet.json"

func TestRootsFromManifests(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(top)
	testenv.Write(t, top, "app/"+manifestName, "\ufeff{\r\n"+`"version": 1, "vars": {"n": 12345678901234567890123},
		"inputs": {"vpc": {"root": "../net/", "output": "id"}}}`+"\r\n")
	testenv.Write(t, top, "net/"+manifestName, `{"version": 1, "depends_on": ["../base"], "workspace": "prod"}`)
	testenv.Write(t, top, "base/main.tf", "")
	want := []fleet.Root{
		{Name: "app", Vars: map[string]json.RawMessage{"n": []byte("12345678901234567890123")}, Inputs: map[string]fleet.Input{"vpc": {Root: "net", Output: "id"}}},
		{Name: "base"},
		{Name: "net", Workspace: "prod", DependsOn: []string{"base"}, ReadOnly: true},
	}
	for _, from := range []source{{}, {git: "repository", ref: "main"}} {
		for i, root := range want {
			if want[i].Git, want[i].Ref, want[i].Dir = from.git, from.ref, root.Name; from.git == "" {
				want[i].Dir = filepath.Join(top, root.Name)
			}
		}
		if got, _, err := from.roots(t.Context(), []string{"./app", "base", filepath.Join(top, "app")}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestMistakesAreFoundBeforeConnecting(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	for name, text := range map[string]string{
		"good": `{"version": 1}`, "newer": `{"version": 2, "new": 1}`, "typo": `{"version": 1, "depends": []}`, "broken": `{"version": 1} x`,
		"dangling": `{"version": 1, "depends_on": ["../absent"]}`, "loop": `{"version": 1, "depends_on": ["."]}`,
	} {
		testenv.Write(t, top, name+"/"+manifestName, text)
	}
	for args, want := range map[string]string{
		"import":                       `no subcommand "import"`,
		"plan -changed-since=main":     "in a git checkout",
		"apply":                        "name at least one",
		"apply good -auto-aprove":      "not defined: -auto-aprove",
		"apply absent":                 `"absent" is not a folder`,
		"apply newer":                  `"version": 1`,
		"apply typo":                   `there is no member "depends"`,
		"apply broken":                 "invalid character 'x'",
		"apply dangling":               "absent",
		"drift loop":                   "loop -> loop",
		"apply -git=repository good":   "its ref must be",
		"apply -git=repository ..":     "outside the current folder",
		"apply -concurrency=-1 good":   "negative",
		"drift -stop good":             "takes no folder",
		"drift -name=x good":           "-name needs",
		"approve":                      "name the roots",
		"cancel":                       "name the roots",
		"worker good":                  "takes only flags",
		"worker -concurrency=0":        "at least 1",
		"status -json -diff":           "cannot go with -json",
		"apply -json -auto-approve no": `{"error":"No such folder: \"no\" is not a folder`,
	} {
		var out strings.Builder
		// A mistake that slips through finds nothing at this address.
		line := append(strings.Fields(args), "-address=unix:"+filepath.Join(top, "nothing"))
		if status := run(t.Context(), line, &out, &out); status != 1 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: status %d, and no %q in:\n%s", args, status, want, &out)
		}
	}
}

func TestAVariantSelectsAnEnvironment(t *testing.T) {
	t.Chdir(testenv.Case(t, "environments"))
	found, _, err := source{filter: roots.Filter{Variant: "prod"}}.roots(t.Context(), nil)
	var got []string
	for _, root := range found {
		got = append(got, fmt.Sprint(root.Name, root.After, root.Env))
	}
	want := []string{"audit@prod[staging] map[ACCOUNT:222]", "network@prod[staging] map[ACCOUNT:222]", "app@prod[staging] map[ACCOUNT:222]"}
	if err := errors.Join(err, fleet.Request{Roots: found}.Validate().Err()); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	found[0].Env = map[string]string{"AWS_SECRET_ACCESS_KEY": "a-long-planted-key"}
	if err := (fleet.Request{Roots: found}).Validate().Err(); err == nil || !strings.Contains(err.Error(), "AWS_SECRET_ACCESS_KEY is a credential") {
		t.Errorf("got %v", err)
	}
}

func TestRootsAreFoundAsTfrunAllFindsThem(t *testing.T) {
	t.Chdir(testenv.Case(t, "repository"))
	found, _, err := source{}.roots(t.Context(), []string{"apps", "cache"})
	var got []string
	for _, root := range found {
		got = append(got, fmt.Sprint(root.Name+" ", len(root.Inputs), len(root.RemoteStates), root.ReadOnly))
	}
	want := []string{"apps/api@prod 1 0 false", "apps/api@staging 1 0 false", "apps/web 0 1 false", "cache 0 1 false", "network 0 0 true", "database 2 0 true"}
	if err := errors.Join(err, fleet.Request{Roots: found}.Validate().Err()); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHelp(t *testing.T) {
	for _, c := range subcommands {
		var out strings.Builder
		if status := run(t.Context(), []string{c.name, "-help"}, &out, &out); status != 0 || !strings.Contains(out.String(), "-address HOST:PORT") {
			t.Errorf("%s: status %d:\n%s", c.name, status, &out)
		}
	}
}
