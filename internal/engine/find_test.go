package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestFind(t *testing.T) {
	t.Parallel()
	var path []string
	for _, e := range []testenv.Engine{testenv.Terraform13, testenv.OpenTofu, testenv.Terraform} {
		path = append(path, filepath.Dir(e.Path(t)))
	}
	for name, c := range map[string]struct{ named, env, constraint, file, want, refusal string }{
		"first on PATH":        {want: "Terraform 1.3.9"},
		"required_version":     {constraint: ">= 1.12", want: "Terraform 1.15.5"},
		"only OpenTofu fits":   {constraint: "~> 1.11.0", want: "OpenTofu 1.11.5"},
		"a .tofu file":         {file: "main.tofu", want: "OpenTofu 1.11.5"},
		"TFRUN_ENGINE":         {env: "opentofu", want: "OpenTofu 1.11.5"},
		"a name wins":          {named: "terraform", env: "tofu", constraint: ">= 1.12", want: "Terraform 1.3.9"},
		"a version":            {named: "terraform@1.15.5", want: "Terraform 1.15.5"},
		"a path":               {named: testenv.Terraform15.Path(t), want: "Terraform 1.5.7"},
		"nothing fits":         {constraint: "< 1", refusal: "(Terraform 1.3.9)"},
		"never the other kind": {file: "main.tofu", constraint: ">= 1.12", refusal: "There is no tofu"},
		"no engine at all":     {named: os.Args[0] + ".absent", refusal: "Cannot use"},
	} {
		request := engine.Request{
			Named: c.named, Dir: t.TempDir(), Constraints: func(string) []string { return []string{c.constraint} },
			Env: testenv.Env(t, "PATH="+strings.Join(path, string(filepath.ListSeparator)), "TFRUN_ENGINE="+c.env),
		}
		if c.file != "" {
			testenv.Write(t, request.Dir, c.file, "")
		}
		request.NeedsOpenTofu = project.Open(project.Folder{Dir: request.Dir}).NeedsOpenTofu()
		e, err := engine.Find(t.Context(), request)
		found := err == nil && e.String() == c.want
		refused := c.refusal != "" && diags.KindOf(err) == diags.KindEngineVersion && strings.Contains(err.Error(), c.refusal)
		if !found && !refused {
			t.Errorf("%s: got %v and %v, want %s", name, e, err, c.want+c.refusal)
		}
	}
}

// A version manager's shim is another engine in each folder, so what it is must not be remembered.
func TestShimIsAskedEachTime(t *testing.T) {
	t.Parallel()
	shim, env := filepath.Join(t.TempDir(), "terraform"), testenv.Env(t)
	if err := os.WriteFile(shim, []byte("#!/bin/sh\nexec \"$(cat choice)\" \"$@\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, want := range testenv.Both {
		dir := t.TempDir()
		testenv.Write(t, dir, "choice", want.Path(t))
		if e, err := engine.Find(t.Context(), engine.Request{Named: shim, Dir: dir, Env: env}); err != nil || e.Version != want.Version {
			t.Errorf("got %v and %v, want %s", e, err, want)
		}
	}
}
