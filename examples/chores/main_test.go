package main

import (
	"go/build"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestDemonstration(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var out strings.Builder
		err := demonstrate(t.Context(), command.Host{Engine: e.Path(t), Env: testenv.Env(t)}, t.TempDir(), []string{"acme", "globex", "initech"}, &out)
		const want = `acme: created 1
globex: created 1
initech: created 1
acme: imported i-0123 and moved web, so created 0
acme: deleted the preview workspace, which leaves [default]
acme: freed the lock of worker@lost-machine, and then created 1
`
		if err != nil || out.String() != want {
			t.Errorf("%v\n%s", err, &out)
		}
	})
}

func TestItNeedsOnlyThePublicPackages(t *testing.T) {
	program, err := build.ImportDir(".", 0)
	forbidden := func(path string) bool { return path == "os/exec" || strings.Contains(path, "/internal/") }
	if err != nil || slices.ContainsFunc(program.Imports, forbidden) {
		t.Errorf("%v: %q", err, program.Imports)
	}
}
