package clicmd_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

const parityConfig = `
variable "names" { type = set(string) }
variable "label" { default = "" }
module "files" {
  source   = "./file"
  for_each = var.names
  name     = each.key
}
output "label" { value = var.label }`

const parityModule = `
variable "name" {}
resource "local_file" "f" {
  filename = "${var.name}.txt"
  content  = var.name
  lifecycle {
    precondition {
      condition     = var.name != "bad"
      error_message = "Not that one."
    }
  }
}`

var paritySteps = [][]string{
	{"plan", "-detailed-exitcode", `-var=names=["a","b"]`},
	{"apply", "-auto-approve", `-var=names=["a","b"]`},
	{"plan", "-detailed-exitcode", `-var=names=["a","b"]`},
	{"apply", "-auto-approve", `-var=names=["a","c"]`, "-var=label=x", `-replace=module.files["a"].local_file.f`},
	{"apply", "-auto-approve", `-var=names=["bad"]`},
	{"destroy", "-auto-approve", `-var=names=["a","c"]`, `-target=module.files["c"]`},
	{"destroy", "-auto-approve", `-var=names=["a"]`},
}

// streamFacts gives what a consumer of the engine's stream relies on, in an order
// that does not depend on which of two operations finished first.
func streamFacts(stream string) (facts []string) {
	for line := range strings.Lines(stream) {
		switch e := views.Unmarshal([]byte(line)).(type) {
		case views.Version:
			facts = append(facts, fmt.Sprint(e.Engine, e.EngineVersion, e.UI, e.Module))
		case views.PlannedChange:
			facts = append(facts, fmt.Sprint(e.Type, e.Resource, e.Action, e.Reason))
		case views.ChangeSummary:
			facts = append(facts, fmt.Sprint(e.Operation, e.Summary, e.Message))
		case views.Progress:
			if e.Phase == views.PhaseApply && e.Action != "noop" {
				facts = append(facts, fmt.Sprint(e.Type, e.Resource, e.Action))
			}
		case views.Outputs:
			if len(e.Actions)+len(e.Values) > 0 {
				values, _ := json.Marshal(e.Values)
				facts = append(facts, fmt.Sprint(e.Actions, string(values)))
			}
		case views.Diagnostic:
			if e.Level == "error" {
				facts = append(facts, e.Message)
			}
		}
	}
	return slices.Sorted(slices.Values(facts))
}

func stateFacts(t *testing.T, dir string) string {
	var s struct{ Outputs, Resources any }
	if text, err := os.ReadFile(filepath.Join(dir, "terraform.tfstate")); err == nil {
		if err := json.Unmarshal(text, &s); err != nil {
			t.Fatal(err)
		}
	}
	text, _ := json.MarshalIndent(s, "", " ")
	return string(text)
}

func runSDK(t *testing.T, host command.Host, step []string) int {
	var result *command.Result
	switch step[0] {
	case "plan":
		args, _ := arguments.ParsePlan(step[1:])
		result, _ = command.Plan{Host: host, Args: args}.Run(t.Context())
	case "apply":
		args, _ := arguments.ParseApply(step[1:])
		result, _ = command.Apply{Host: host, Args: args}.Run(t.Context())
	default:
		args, _ := arguments.ParseApplyDestroy(step[1:])
		result, _ = command.Destroy{Host: host, Args: args}.Run(t.Context())
	}
	return result.ExitCode
}

var countLine = regexp.MustCompile(`(Apply|Destroy) complete! Resources: [a-z0-9, ]+\.|Plan: \d[a-z0-9, ]+\.`)

// Each route makes every step in a folder of its own, beside the plain engine. In
// one more folder the two take turns, so each carries on from the other.
func TestParityWithThePlainEngine(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.FullOr(testenv.Engines, testenv.Terraform), func(t *testing.T, e testenv.Engine) {
		folders := map[string]folder{}
		for _, route := range []string{"plain", "SDK", "human", "json", "turns"} {
			folders[route] = newFolder(t, e, parityConfig)
			testenv.Write(t, folders[route].dir, "file/main.tf", parityModule)
		}
		plain := folders["plain"]
		e.Run(t, plain.dir, plain.env, "init")

		for i, step := range paritySteps {
			stream, _, status := e.Try(t, plain.dir, plain.env, append(step, "-json")...)
			for _, route := range slices.Sorted(maps.Keys(folders)) {
				f, got, diff := folders[route], status, ""
				var stdout string
				switch {
				case route == "SDK":
					var own strings.Builder
					got = runSDK(t, command.Host{Dir: f.dir, Env: f.env, View: views.NewJSON(&own)}, step)
					diff = cmp.Diff(streamFacts(stream), streamFacts(own.String()))
				case route == "json":
					stdout, got = f.run(append(step, "-json")...)
					diff = cmp.Diff(streamFacts(stream), streamFacts(stdout))
					if _, err := streamtest.Check(stdout); err != nil {
						t.Error(err)
					}
				case route == "human":
					stdout, got = f.run(step...)
					want := slices.DeleteFunc(countLine.FindAllString(stream, -1), func(line string) bool {
						return strings.Contains(line, "0 to add, 0 to change, 0 to destroy")
					})
					diff = cmp.Diff(strings.Join(want, "\n"), strings.Join(countLine.FindAllString(stdout, -1), "\n"))
				case route == "turns" && i%2 == 0:
					_, got = f.run(step...)
				case route == "turns":
					_, _, got = e.Try(t, f.dir, f.env, step...)
				}
				if diff += cmp.Diff(stateFacts(t, plain.dir), stateFacts(t, f.dir)); got != status || diff != "" {
					t.Fatalf("%s, %v: exit status %d, want %d\n%s", route, step, got, status, diff)
				}
			}
		}
	})
}
