package clicmd_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/remotetest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestRemote(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		service := remotetest.New(t, e)
		f := folder{t, testenv.Dir(t, service.Block()+`
variable "greeting" {}
resource "terraform_data" "web" {}
output "greeting" { value = var.greeting }
`), service.Env(t, "TFRUN_ENGINE="+e.Path(t))}
		testenv.Write(t, f.dir, "terraform.tfvars", `greeting = "hello"`)
		// run requires the status, and each of the texts exactly once.
		run := func(line, answer string, status int, texts ...string) string {
			t.Helper()
			cmd := f.command(strings.Fields(line)...)
			cmd.Stdin = strings.NewReader(answer + "\n")
			out, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != status || slices.ContainsFunc(texts, func(text string) bool { return strings.Count(string(out), text) != 1 }) {
				t.Fatalf("tfrun %s: %v, want status %d and %q once each:\n%s", line, err, status, texts, out)
			}
			return string(out)
		}
		result := func(stream string) views.Result {
			t.Helper()
			result, err := streamtest.Check(stream)
			if err != nil {
				t.Fatal(err)
			}
			return result
		}

		// With no prompt, or with a record to keep, the engine is not given the terminal.
		if got := result(run("apply -json", "yes", 1)); got.Status != views.Failed {
			t.Errorf("apply -json: %+v", got)
		}
		run("apply -json-into=stream", "yes", 1, "cannot be approved here")
		if stream, err := os.ReadFile(filepath.Join(f.dir, "stream")); err != nil || result(string(stream)).Status != views.Failed {
			t.Errorf("apply -json-into: %v\n%s", err, stream)
		}

		run("apply -no-color", "no", 1, "Enter a value:", "Apply discarded")
		out := run("apply -no-color", "yes", 0, "Plan: 1 to add", "Enter a value:", "Apply complete!", "\nOutputs:", "\ngreeting = \"hello\"")
		if strings.Contains(out, "Error") || strings.Contains(out, "\x1b") {
			t.Errorf("the handover shows an error or colour:\n%q", out)
		}

		got := result(run("destroy -auto-approve -json", "", 0, "complete! Resources: 0 added, 0 changed, 1 destroyed"))
		if !got.Changed || got.Planned.Remove != 1 || len(got.Completed) != 1 || got.Outputs != nil {
			t.Errorf("destroy -json: %+v", got)
		}
		if got, want := service.Statuses(), []string{"discarded", "applied", "applied"}; !slices.Equal(got, want) {
			t.Errorf("the service's runs are %v, want %v", got, want)
		}
	})
}
