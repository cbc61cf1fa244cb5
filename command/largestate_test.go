package command_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/modules"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

const largeState = `
variable "first" { default = "old" }
variable "token" { default = "" }
resource "null_resource" "large" {
  count    = 30
  triggers = { text = join("", [for i in range(1000) : "${count.index == 0 ? "" : sha256("a")}"]), first = count.index == 0 ? var.first : "" }
}
resource "null_resource" "secret" { triggers = { token = var.token } }
resource "local_file" "drifts" {
  filename = "drifts.txt"
  content  = "text"
}
resource "test_thing" "edited" {
  name  = "edited"
  value = "old"
}
data "terraform_remote_state" "other" {
  backend = "local"
  config  = { path = "other.tfstate" }
}
output "first" { value = var.first }
output "same" { value = null_resource.large[1].id }
`

// The engine is shown a slim copy of a plan on a large state. All that a host gets must be as from the plan itself.
func TestAPlanOnALargeStateIsReadAsTheEngineShowsIt(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.FullOr(testenv.Installed, testenv.Terraform), func(t *testing.T, e testenv.Engine) {
		mirror, cloud := t.TempDir(), testprovider.Cloud(t.TempDir())
		must(t, testprovider.Build(t.Context(), mirror))
		host := hostFor(t, e, testprovider.Required+largeState)
		host.Env = append(host.Env, "TEST_CLOUD="+string(cloud))
		host.Broker = &plugin.Broker{}
		testenv.Write(t, host.Dir, "other.tfstate", `{"version": 4, "outputs": {}}`)
		testenv.Write(t, host.Dir, "more.tf", "resource \"null_resource\" \"old\" {}\nresource \"time_static\" \"gone\" {}\n")
		run := func(args ...string) string { return e.Run(t, host.Dir, host.Env, args...) }
		run("init", "-plugin-dir", mirror, "-plugin-dir", testenv.Mirror())
		run("apply", "-auto-approve", "-var=token=the-first-token")
		if size := files.Size(filepath.Join(host.Dir, "terraform.tfstate")); size < 1<<20 {
			t.Fatalf("the state has only %d bytes", size)
		}
		var diff string
		host.View = views.Func(func(ctx context.Context, event views.Event) (err error) {
			if ready, ok := event.(views.PlanReady); ok {
				diff, err = ready.Diff(ctx)
			}
			return err
		})
		compare := func(changes, drift int, args arguments.Plan) {
			t.Helper()
			args.Out = "saved"
			args.Vars = append(args.Vars, arguments.Text("token", "the-first-token"))
			result, err := command.Plan{Host: host, Args: args}.Run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			document := run("show", "-json", "saved")
			whole, _ := plans.Parse([]byte(document))
			summary := func(all []plans.Change) (lines []string) {
				for _, c := range all {
					lines = append(lines, fmt.Sprint(c.Address, c.PreviousAddress, c.Action, c.Before, c.After, c.Expected))
				}
				return lines
			}
			got, want := result.Plan, slices.Concat(whole.Changes, whole.Drift, whole.Outputs)
			if !slices.Equal(summary(slices.Concat(got.Changes, got.Drift, got.Outputs)), summary(want)) || len(got.Changes) != changes || len(got.Drift) != drift {
				t.Errorf("got %d changes and %d drifted, and the engine has %d and %d", len(got.Changes), len(got.Drift), len(whole.Changes), len(whole.Drift))
			}
			if len(got.Document()) != len(document) || diff != run("show", "-no-color", "saved") {
				t.Errorf("the document has %d of %d bytes, and the diff is\n%.2000s", len(got.Document()), len(document), diff)
			}
		}
		compare(0, 0, arguments.Plan{})
		testenv.Write(t, host.Dir, "more.tf", "resource \"null_resource\" \"new\" {}\nmoved {\n from = null_resource.old\n to = null_resource.new\n}\n")
		compare(3, 0, arguments.Plan{Vars: arguments.Vars{arguments.Text("first", "new")}})
		testenv.Write(t, host.Dir, "drifts.txt", "edited")
		compare(3, 1, arguments.Plan{})
		must(t, cloud.Put("edited", "new"))
		compare(4, 2, arguments.Plan{})

		host.NoPlanDocument = true
		host.Vars = arguments.Vars{arguments.Secret("token", "the-second-token")}
		result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		if err != nil || result.Plan.Document() != nil || !strings.Contains(diff, "null_resource.secret") || strings.Contains(diff, "-token") {
			t.Errorf("got %v, with the diff\n%.2000s", err, diff)
		}
		run("plan", "-detailed-exitcode", "-var=token=the-second-token")
	})
}

// A large plan's file is not held in memory, yet what is applied must be what was first read.
func TestALargePlanIsAppliedAsItWasFirstRead(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.FullOr(testenv.Installed, testenv.Terraform), func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `
variable "name" {}
resource "null_resource" "large" { triggers = { text = filebase64("noise"), name = var.name } }
output "name" { value = var.name }`)
		noise := make([]byte, 5<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		testenv.Write(t, host.Dir, "noise", string(noise))
		host.Broker = &plugin.Broker{}
		for _, name := range []string{"approved", "other"} {
			args := arguments.Plan{Out: name + ".plan", Bundle: name + ".bundle", Vars: arguments.Vars{arguments.Text("name", name)}}
			_, err := command.Plan{Host: host, Args: args}.Run(t.Context())
			must(t, err)
		}
		for _, kind := range []string{".plan", ".bundle"} {
			path := filepath.Join(t.TempDir(), "saved")
			put := func(name string) {
				content, err := os.ReadFile(filepath.Join(host.Dir, name+kind))
				must(t, errors.Join(err, os.WriteFile(path, content, 0o600)))
			}
			put("approved")
			early := host
			early.Admit = func(context.Context, *modules.Tree) error {
				put("other")
				return nil
			}
			_, err := command.Apply{Host: early, Args: arguments.Apply{PlanFile: path}}.Run(t.Context())
			if err == nil || !strings.Contains(err.Error(), "has changed since it was first read") {
				t.Errorf("%s, replaced before it is copied: got %v", kind, err)
			}

			put("approved")
			approve := func(context.Context, *plans.Plan) (bool, error) {
				put("other")
				return true, nil
			}
			_, err = command.Apply{Host: host, Args: arguments.Apply{PlanFile: path}, Approve: approve}.Run(t.Context())
			if name := e.Run(t, host.Dir, host.Env, "output", "-raw", "name"); err != nil || name != "approved" {
				t.Errorf("%s, replaced during its review: got %q, %v", kind, name, err)
			}
			must(t, os.Remove(filepath.Join(host.Dir, "terraform.tfstate")))
		}
	})
}
