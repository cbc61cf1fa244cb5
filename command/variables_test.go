package command_test

import (
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestAwkwardValuesComeBackEqual(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		host := command.Host{Dir: testenv.Case(t, "awkward-values"), Engine: e.Path(t), Env: testenv.Env(t)}
		var want, given map[string]any
		must(t, jsontree.Decode([]byte(read(t, host.Dir, "values.json")), &want))
		must(t, jsontree.Decode([]byte(read(t, host.Dir, "values.json")), &given))
		given["past_uint64"], _ = new(big.Int).SetString(string(want["past_uint64"].(json.Number)), 10)
		given["tenth"] = big.NewRat(1, 10)

		applied := apply(t, host, arguments.Value("values", given))
		stored, err := command.Output{Host: host}.Run(t.Context())
		must(t, err)
		var planned map[string]any
		must(t, applied.Plan.Outputs[0].After.Decode(&planned))
		for _, result := range []*command.Result{applied, stored} {
			var got struct{ Values map[string]any }
			must(t, result.Outputs.Decode(&got))
			if diff := cmp.Diff(want, got.Values) + cmp.Diff(want, planned); diff != "" {
				t.Error(diff)
			}
		}
	})
}

// The plain engine is the oracle for what -var means, and for which source wins.
func TestVariablesMeanWhatTheyMeanToTheEngine(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		const config = `
variable "untyped" {}
variable "text" { type = string }
variable "count_" { type = number }
variable "anything" { type = any }
variable "set" { type = set(number) }
variable "file_wins" {}
variable "flag_wins" {}
variable "auto" {}
variable "from-env" {}
output "all" {
  value = [var.untyped, var.text, var.count_, var.anything, var.set, var.file_wins, var.flag_wins, var.auto, var.from-env]
}`
		args := []string{
			"-auto-approve", `-var=untyped=["a"]`, `-var=text=${x} "q" = \n`, "-var", "count_=12345678901234567890",
			`-var=anything={a = [1, "b"], c = null}`, "-var=set=[3, 1, 3]",
			"-var=file_wins=flag", "-var-file=f.tfvars", "-var=flag_wins=flag",
		}
		var outputs []string
		for _, plain := range []bool{true, false} {
			host := hostFor(t, e, config, "TF_VAR_from-env=env", "TF_VAR_auto=env", "TF_VAR_text=env")
			testenv.Write(t, host.Dir, "f.tfvars", "file_wins = \"file\"\nflag_wins = \"file\"\n")
			testenv.Write(t, host.Dir, "terraform.tfvars", "auto = \"auto\"\nuntyped = \"auto\"\n")
			if plain {
				e.Run(t, host.Dir, host.Env, append([]string{"apply"}, args...)...)
			} else {
				parsed, problems := arguments.ParseApply(args)
				must(t, problems.Err())
				_, err := command.Apply{Host: host, Args: parsed}.Run(t.Context())
				must(t, err)
			}
			outputs = append(outputs, e.Run(t, host.Dir, host.Env, "output", "-json"))
		}
		if diff := cmp.Diff(outputs[0], outputs[1]); diff != "" {
			t.Error(diff)
		}
	})
}

func TestEveryProblemIsReportedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.Terraform, "variable \"region\" {}\nvariable \"zones\" { type = list(string) }\nvariable \"size\" {}")
	events := &recorder{}
	host.View = events
	result, err := command.Plan{Host: host, Args: arguments.Plan{
		Operation: arguments.Operation{Excludes: []string{"a.b"}},
		Vars:      arguments.Vars{arguments.Value("regoin", "x"), arguments.Text("zones", "a,b"), arguments.File("absent.tfvars")},
	}}.Run(t.Context())
	missing := wantError[*diags.MissingVariableError](t, result, err, diags.KindInvalidVariable)
	for _, want := range []string{"has no flag -exclude", `Did you mean "region"?`, "read as an expression", "absent.tfvars"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in:\n%v", want, err)
		}
	}
	if diff := cmp.Diff([]string{"region", "size"}, missing.Names); diff != "" || len(eventsOf[views.StepStarted](events)) > 0 {
		t.Errorf("the engine started, or the missing variables differ: %s", diff)
	}
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		// The folder is reached through a link, and both have awkward names.
		target, link := filepath.Join(t.TempDir(), "-Zürich a=b"), filepath.Join(t.TempDir(), "the link")
		testenv.Write(t, target, "main.tf", `
terraform {
  backend "local" {}
}
variable "a" {}
variable "b" {}
variable "c" {}
variable "d" {}
output "all" { value = join(" ", [var.a, var.b, var.c, var.d]) }`)
		must(t, os.Symlink(target, link))
		host := command.Host{Dir: link, Engine: e.Path(t), Env: testenv.Env(t)}
		testenv.Write(t, target, "-crlf.tfvars", "# a comment\r\na = \"crlf\"\r\n")
		testenv.Write(t, target, "bom file.JSON", "\ufeff{\"b\": \"bom\"}")
		testenv.Write(t, target, "../powershell.tfvars", utf16("c = \"東京\"\r\n"))
		testenv.Write(t, target, "backend.hcl", utf16("path = \"état.tfstate\"\r\n"))
		plan(t, host, arguments.Plan{
			Out:     "-my plan",
			Backend: arguments.Backend{Config: arguments.BackendConfig{"backend.hcl"}},
			Vars:    arguments.Vars{arguments.File("-crlf.tfvars"), arguments.File("bom file.JSON"), arguments.File("../powershell.tfvars"), arguments.Text("d", "-x")},
		})
		result, err := command.Apply{Host: host, Args: arguments.Apply{PlanFile: "-my plan"}}.Run(t.Context())
		must(t, err)
		if got := result.Outputs["all"].Value.String(); got != `"crlf bom 東京 -x"` || !exists(target, "état.tfstate") {
			t.Errorf("all = %s", got)
		}

		// The engine reads these by itself.
		for name, c := range map[string][2]string{
			"terraform.tfvars":   {utf16("v = \"x\"\r\n"), "UTF-16"},
			"a.auto.tfvars.json": {"\ufeff{\"v\": \"x\"}", "byte order mark"},
			"extra.tf":           {utf16("locals {}\r\n"), "UTF-16"},
		} {
			host := hostFor(t, e, oneValue)
			testenv.Write(t, host.Dir, name, c[0])
			result, err := tryApply(t, host)
			if err == nil || len(result.Diagnostics) != 1 || !strings.Contains(err.Error(), c[1]) || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: want one error that names %s, got: %v", name, c[1], err)
			}
		}
	})
}

func TestBrokenFileIsNotBlamedOnItsVariables(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.Terraform, "variable \"a\" {}\nvariable \"b\" {}")
	for text, cause := range map[string]string{"a = 1\rb = 2\r": "CR alone", "a\x00 \x00=\x00": "without a byte order mark", "a = [\nb = 2": "f.tfvars:"} {
		testenv.Write(t, host.Dir, "f.tfvars", text)
		if result, err := tryApply(t, host, arguments.File("f.tfvars")); len(result.Diagnostics) != 1 || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.Terraform, `variable "v" { type = any }`)
	deep := strings.Repeat("[", 100_000)
	testenv.Write(t, host.Dir, "deep.tfvars", "v = "+deep)
	testenv.Write(t, host.Dir, "deep.tfvars.json", `{"v":`+deep)
	result, err := tryApply(t, host, arguments.File("deep.tfvars"), arguments.File("deep.tfvars.json"), arguments.Text("v", deep))
	_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidVariable)
	if got := strings.Count(err.Error(), "limit of 256"); got != 3 {
		t.Errorf("%d refusals name the limit: %v", got, err)
	}
}
