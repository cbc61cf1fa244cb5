package command_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// flaky fails until the file "calm" exists.
const flaky = `
variable "token" { default = "" }
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  input = terraform_data.first.id
  provisioner "local-exec" { command = "echo throttled ${var.token}; test -e calm" }
}
resource "terraform_data" "third" { input = [terraform_data.second.id, file("size")] }
`

func rows(tracker *views.Tracker) (all []string) {
	for _, o := range tracker.Operations() {
		all = append(all, fmt.Sprint(o.Action, " ", strings.TrimPrefix(o.Address, "terraform_data."), " ", o.State))
	}
	return all
}

func TestRetry(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		// try changes one file after the first failure.
		try := func(name string) (host command.Host, tracker *views.Tracker, result *command.Result, err error) {
			host = hostFor(t, e, flaky)
			testenv.Write(t, host.Dir, "size", "small")
			tracker = &views.Tracker{}
			host.View = tracker
			asked := 0
			result, err = command.Apply{
				Host:    host,
				Args:    arguments.Apply{Vars: arguments.Vars{arguments.Secret("token", "hunter2-hunter2")}},
				Approve: func(context.Context, *plans.Plan) (bool, error) { asked++; return true, nil },
				Retry: command.Retry{Times: 3, Transient: func(err error) bool {
					if diags.KindOf(err) != diags.KindResourceFailed || strings.Contains(err.Error(), "hunter2") {
						t.Errorf("Transient got %v", err)
					}
					return os.WriteFile(filepath.Join(host.Dir, name), []byte("large"), 0o600) == nil
				}},
			}.Run(t.Context())
			if asked != 1 {
				t.Errorf("approval was asked %d times", asked)
			}
			return host, tracker, result, err
		}

		host, tracker, result, err := try("calm")
		must(t, err)
		want := []string{"create first done", "delete second done", "create second done", "create third done"}
		if !slices.Equal(rows(tracker), want) || len(result.Completed) != 4 || result.Failed != nil || len(result.Diagnostics) != 1 {
			t.Errorf("got %q and %+v", rows(tracker), result.Result)
		}
		if d := result.Durations; d.Plan <= 0 || d.Apply <= 0 || d.Total < d.Plan+d.Apply {
			t.Errorf("durations: %+v", d)
		}
		replayed := &views.Tracker{}
		host.View = replayed
		again, err := command.Attach{Host: host}.Run(t.Context())
		if err != nil || again.Durations != result.Durations || !slices.Equal(rows(replayed), want) || replayed.Operations()[0].Elapsed != tracker.Operations()[0].Elapsed {
			t.Errorf("attach: %v, %+v, %+v", err, again.Durations, replayed.Operations())
		}

		host, tracker, result, err = try("size")
		_ = wantError[*diags.ResourceFailedError](t, result, err, diags.KindResourceFailed)
		if !strings.Contains(err.Error(), "differs from the approved one in terraform_data.third,") || len(addresses(t, host)) != 2 {
			t.Errorf("a value that was not approved: %v", err)
		}
		if got := tracker.Totals().String(); got != "1 of 3 done, 1 failed, 1 never started" {
			t.Error(got)
		}
	})
}

func TestRetryRefusals(t *testing.T) {
	t.Parallel()
	always := command.Retry{Times: 1, Transient: func(error) bool { return true }}
	for _, c := range []command.Apply{
		{Retry: command.Retry{Times: 1}},
		{Retry: always, Args: arguments.Apply{PlanFile: "saved"}},
		{Retry: always, Args: arguments.Apply{State: arguments.State{OutPath: "new"}}},
	} {
		c.Host = hostFor(t, testenv.OpenTofu, "")
		result, err := c.Run(t.Context())
		_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidArguments)
		if !strings.Contains(err.Error(), "retry") {
			t.Error(err)
		}
	}
}

func TestDeclineWithAReason(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, "variable \"token\" {}\nresource \"terraform_data\" \"a\" {}")
	var human, markdown, stream strings.Builder
	host.View = views.Multi(views.NewHuman(&human), views.NewMarkdown(&markdown), views.NewJSON(&stream))
	result, err := command.Apply{
		Host: host,
		Args: arguments.Apply{Vars: arguments.Vars{arguments.Secret("token", "hunter2-hunter2")}},
		Approve: func(context.Context, *plans.Plan) (bool, error) {
			return false, command.Decline("Not on a Friday, hunter2-hunter2")
		},
	}.Run(t.Context())
	want := "Not on a Friday, " + plans.Masked
	if !errors.Is(err, views.ErrDeclined) || result.Status != views.Declined || result.DeclineReason != want {
		t.Fatalf("%v: %+v", err, result.Result)
	}
	for _, shown := range []string{err.Error(), human.String(), markdown.String(), stream.String()} {
		if !strings.Contains(shown, want) {
			t.Errorf("no reason in:\n%s", shown)
		}
	}
}
