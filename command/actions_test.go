package command_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/approve"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestActionsAreOperations(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.Terraform, `
action "local_command" "note" {
  config { command = "true" }
}
resource "terraform_data" "a" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.note]
    }
  }
}`)
	for _, address := range []string{"terraform_data.a", "action.local_command.note"} {
		if _, err := (command.Apply{Host: host, Approve: approve.Protect(address)}).Run(t.Context()); !errors.Is(err, views.ErrDeclined) {
			t.Errorf("with %s protected: %v", address, err)
		}
	}
	tracker, events := &views.Tracker{}, &recorder{}
	host.View = views.Multi(tracker, events)
	result := apply(t, host)
	got := fmt.Sprint(tracker.Totals(), "; ", strings.Contains(fmt.Sprint(result.Completed), "{action.local_command.note invoke }"), "; ", len(eventsOf[views.Unknown](events)))
	if want := "2 of 2 done; true; 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestProtectDeclinesAnAddressThatNamesNothing(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `resource "terraform_data" "database" {}`)
		apply(t, host)
		testenv.Write(t, host.Dir, "more.tf", `resource "terraform_data" "more" {}`)
		if _, err := (command.Apply{Host: host, Approve: approve.Protect("terraform_data.databse")}).Run(t.Context()); !errors.Is(err, views.ErrDeclined) {
			t.Errorf("a mistyped address: %v", err)
		}
		_, err := command.Apply{Host: host, Approve: approve.Protect("terraform_data.database", "terraform_data.more")}.Run(t.Context())
		must(t, err)
	})
}
