package inputs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

const declarations = `
variable "text" {}
variable "list" { type = list(string) }
variable "hidden" {
  sensitive = true
  default   = "from-default"
}`

func read(t *testing.T, files map[string]string, env []string, given ...arguments.Var) (*Variables, *redact.Set, diags.Diagnostics) {
	dir := testenv.Dir(t, declarations)
	for name, text := range files {
		testenv.Write(t, dir, name, text)
	}
	root, _ := config.Load(dir, false)
	secrets := &redact.Set{}
	variables, problems := ReadVariables(root, env, given, secrets)
	return variables, secrets, problems
}

func TestValuesReachFilesInOrder(t *testing.T) {
	variables, _, problems := read(t, map[string]string{"a.tfvars": "\ufefftext = 2"}, nil,
		arguments.Text("text", "[1]"), arguments.File("a.tfvars"), arguments.Text("list", `["a"]`))
	paths, err := variables.Files.Write(t.TempDir(), "vars")
	if err != nil || problems != nil {
		t.Fatal(err, problems)
	}
	var written []string
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		written = append(written, string(text))
	}
	if want := []string{`{"text":"[1]"}`, "text = 2", `{"list":["a"]}`}; !slices.Equal(written, want) {
		t.Errorf("got %q", written)
	}
}

func TestSecretsAreFoundInEverySource(t *testing.T) {
	_, secrets, _ := read(t, map[string]string{"x.auto.tfvars": `hidden = "from-auto"`}, []string{"TF_VAR_hidden=from-env", "TF_VAR_text=ordinary"},
		arguments.Text("hidden", "from-flag"), arguments.Secret("list", []string{"from-go"}))
	if got := fmt.Sprint(secrets.List()); got != "[from-auto from-default from-env from-flag from-go]" {
		t.Error(got)
	}
}

func TestMissingVariables(t *testing.T) {
	variables, _, _ := read(t, nil, []string{"TF_VAR_text=a"})
	if missing := variables.Missing(); len(missing) != 1 || missing[0].Name != "list" {
		t.Errorf("got %v", missing)
	}
	variables, _, _ = read(t, map[string]string{"terraform.tfvars": "list = ["}, nil)
	if missing := variables.Missing(); missing != nil {
		t.Errorf("a file that does not parse may set %v", missing)
	}
}

func TestMistakesQuoteNoValue(t *testing.T) {
	for want, given := range map[string]arguments.Var{
		`Did you mean "text"?`: arguments.Text("txet", "planted"),
		"needs quotes":         arguments.Text("list", "[planted]"),
		"nest deeper":          arguments.Text("list", strings.Repeat("[", 300)),
		"Cannot read":          arguments.File("absent"),
	} {
		_, _, problems := read(t, nil, nil, given)
		if err := problems.Err(); diags.CausesOf(err).InvalidArguments == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "planted") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
