package tfexecbridge_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/tfexecbridge"
)

func TestThereAndBack(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := testenv.Dir(t, "resource \"null_resource\" \"a\" {}\noutput \"where\" { value = terraform.workspace }")
		host := command.Host{Dir: dir, Engine: e.Path(t), Env: testenv.Env(t, "TF_IN_AUTOMATION=1"), Workspace: "blue"}
		tf, err := tfexecbridge.Terraform(t.Context(), host)
		if err != nil {
			t.Fatal(err)
		}
		if err := tf.Apply(t.Context()); err != nil { // with no Init
			t.Fatal(err)
		}
		env := map[string]string{}
		for _, entry := range host.Env {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		result, err := command.Output{Host: tfexecbridge.Host(tf, env)}.Run(t.Context())
		if err != nil || result.Outputs["where"].Value.String() != `"blue"` {
			t.Errorf("got %v, %v", result.Outputs, err)
		}
		host.Env = append(host.Env, "TF_VAR_size=3")
		if _, err := tfexecbridge.Terraform(t.Context(), host); diags.KindOf(err) != diags.KindInvalidArguments {
			t.Errorf("a variable that the handle would drop: %v", err)
		}
	})
}

func TestEveryMethodHasARow(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "terraform-exec.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Methods")
	table, _, _ = strings.Cut(table, "\n## ")
	listed := strings.Join(regexp.MustCompile(`(?m)^\|[^|]*\| \S`).FindAllString(table, -1), "")
	for method := range reflect.TypeFor[*tfexec.Terraform]().Methods() {
		if !strings.Contains(listed, "`"+method.Name+"`") {
			t.Errorf("docs/terraform-exec.md has no row for %s", method.Name)
		}
	}
}
