package hclgen_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/hclgen"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestRemovedForgetsUnlessToldToDestroy(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := testenv.Dir(t, "resource \"terraform_data\" \"kept\" {}\nresource \"terraform_data\" \"gone\" {}")
		env := testenv.Env(t)
		e.Run(t, dir, env, "apply", "-auto-approve")
		testenv.Write(t, dir, "main.tf", "")
		var c hclgen.Config
		c.Removed(hclgen.Removed{From: hclgen.Ref("terraform_data.kept")})
		c.Removed(hclgen.Removed{From: hclgen.Ref("terraform_data.gone"), Destroy: true})
		if err := c.Write(filepath.Join(dir, "removed.tf")); err != nil {
			t.Fatal(err)
		}
		if plan := e.Run(t, dir, env, "plan", "-no-color"); !strings.Contains(plan, "terraform_data.gone will be destroyed") || !strings.Contains(plan, " 1 to destroy") {
			t.Error(plan)
		}
	})
}

func TestRemovedMistakes(t *testing.T) {
	for want, from := range map[string]hclgen.Expr{
		"not an instance":  hclgen.Ref("a.b").Index(0),
		"managed resource": hclgen.Ref("data.a.b"),
		"still declared":   hclgen.Ref("a.declared"),
	} {
		var c hclgen.Config
		c.Resource(hclgen.Resource{Type: "a", Name: "declared"})
		c.Removed(hclgen.Removed{From: from})
		if _, err := c.Bytes(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
