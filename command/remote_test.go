package command_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/remotetest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// remoteHost sets its variable in a file that is uploaded, since a service takes no other.
func remoteHost(t *testing.T, e testenv.Engine, policy remotetest.Policy, more string) (command.Host, *remotetest.Service) {
	service := remotetest.New(t, e)
	service.SetPolicy(policy)
	dir := testenv.Dir(t, service.Block()+more+`
variable "greeting" {}
resource "terraform_data" "web" { for_each = toset(["a: \"b\""]) }
output "greeting" { value = var.greeting }
output "password" {
  value     = "hunter2-hunter2"
  sensitive = true
}`)
	testenv.Write(t, dir, "terraform.tfvars", `greeting = "hello"`)
	return command.Host{Dir: dir, Engine: e.Path(t), Env: service.Env(t)}, service
}

const remoteWeb = `terraform_data.web["a: \"b\""]`

func wantRemoteRuns(t *testing.T, service *remotetest.Service, want ...string) {
	t.Helper()
	if got := service.Statuses(); !slices.Equal(got, want) {
		t.Errorf("the service's runs are %v, want %v", got, want)
	}
}

func wantRemoteApply(t *testing.T, result *command.Result) {
	t.Helper()
	var out struct{ Greeting, Password string }
	must(t, result.Outputs.Decode(&out))
	done := result.Completed
	if !result.Changed || result.Planned.Add != 1 || out.Greeting != "hello" || out.Password != "hunter2-hunter2" ||
		len(done) != 1 || done[0].Address != remoteWeb || done[0].Action != plans.Create || len(done[0].ID) != 36 {
		t.Errorf("result %+v, outputs %+v", result.Result, out)
	}
}

func TestRemotePlanAndApply(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host, service := remoteHost(t, e, remotetest.Confirm, "")
		planned := plan(t, host, arguments.Plan{DetailedExitCode: true})
		if planned.ExitCode != 2 || planned.Planned != (plans.Summary{Add: 1}) || planned.Plan != nil {
			t.Errorf("plan: %+v", planned)
		}

		result, err := command.Plan{Host: host, Args: arguments.Plan{Out: "saved"}}.Run(t.Context())
		_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidArguments)
		result, err = tryApply(t, host, arguments.Value("greeting", "other"))
		_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidArguments)
		_, err = command.Apply{Host: host, Approve: func(context.Context, *plans.Plan) (bool, error) {
			t.Error("the approver was asked")
			return true, nil
		}}.Run(t.Context())
		if !errors.Is(err, command.ErrRemoteApproval) {
			t.Errorf("with an approver: %v", err)
		}
		wantRemoteRuns(t, service, "planned_and_finished")

		var shown strings.Builder
		host.View = views.NewHuman(&shown)
		wantRemoteApply(t, apply(t, host))
		for text, want := range map[string]int{"Plan: 1 to add": 1, "Apply complete!": 1, "\nOutputs:": 1, "\ngreeting = ": 1, "hunter2": 0, "not supported": 0} {
			if strings.Count(shown.String(), text) != want {
				t.Errorf("want %q %d times:\n%s", text, want, &shown)
			}
		}
		if again := apply(t, host); again.Changed || again.Completed != nil || len(again.Outputs) != 2 {
			t.Errorf("second apply: %+v", again.Result)
		}
		wantRemoteRuns(t, service, "planned_and_finished", "applied", "planned_and_finished")
	})
}

// The engine exits with 0 for a run that is discarded or cancelled.
func TestRemoteRunThatIsNotApplied(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host, service := remoteHost(t, e, remotetest.Discard, `
resource "terraform_data" "bad" {
  depends_on = [terraform_data.web]
  provisioner "local-exec" { command = "echo Creation complete after 0s; exit 1" }
}`)
		if result, err := tryApply(t, host); result.Status != views.Failed || !strings.Contains(fmt.Sprint(err), "did not apply") {
			t.Errorf("discarded: %s, %v", result.Status, err)
		}

		service.SetPolicy(remotetest.Queue)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		queued := host
		queued.View = views.Func(func(_ context.Context, event views.Event) error {
			if strings.Contains(event.Header().Message, "/runs/") {
				cancel()
			}
			return nil
		})
		result, err := command.Apply{Host: queued, Args: arguments.Apply{AutoApprove: true}}.Run(ctx)
		if result.Status != views.Cancelled || !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: %s, %v", result.Status, err)
		}

		service.SetPolicy(remotetest.Confirm)
		result, err = tryApply(t, host)
		failed := wantError[*diags.ResourceFailedError](t, result, err, diags.KindResourceFailed)
		if !slices.Equal(failed.Addresses, []string{"terraform_data.bad"}) || len(result.Completed) != 1 || result.Completed[0].Address != remoteWeb ||
			!slices.Equal(result.Failed, []views.Operation{{Address: "terraform_data.bad", Action: plans.Create}}) {
			t.Errorf("failed: %+v", result.Result)
		}
		wantRemoteRuns(t, service, "discarded", "canceled", "errored")
	})
}

func TestRemoteStateWithLocalRuns(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host, service := remoteHost(t, e, remotetest.StateOnly, "")
		var shown strings.Builder
		host.View = views.NewHuman(&shown)
		wantRemoteApply(t, apply(t, host))
		for _, text := range []string{"will be created", "Apply complete!", "\nOutputs:"} {
			if strings.Count(shown.String(), text) != 1 {
				t.Errorf("want %q once:\n%s", text, &shown)
			}
		}
		wantRemoteRuns(t, service)
	})
}

// The engine describes the lock that it asked for. The one that is held has the workspace's name as its id.
func TestRemoteLockID(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host, service := remoteHost(t, e, remotetest.StateOnly, "")
		service.SetLocked(true)
		result, err := tryApply(t, host)
		locked := wantError[*diags.StateLockedError](t, result, err, diags.KindStateLocked)
		if *locked != (diags.StateLockedError{ID: "org/app"}) {
			t.Errorf("the lock is %+v", *locked)
		}
		e.Run(t, host.Dir, host.Env, "force-unlock", "-force", locked.ID)
		apply(t, host)
	})
}
