//go:build servers

package command_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/remotetest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestCloudApproval(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host, service := remoteHost(t, e, remotetest.Confirm, "")
		testenv.Write(t, host.Dir, "main.tf", strings.Replace(read(t, host.Dir, "main.tf"), service.Block(), service.CloudBlock(), 1))
		asked := 0
		applyWith := func(answer bool) (*command.Result, error) {
			return command.Apply{Host: host, Approve: func(_ context.Context, plan *plans.Plan) (bool, error) {
				asked++
				if plan.Summary() != (plans.Summary{Add: 1, Outputs: 2}) {
					t.Errorf("the approver got %+v", plan.Summary())
				}
				return answer, nil
			}}.Run(t.Context())
		}

		// An ordinary member may not read the plan, and an approver is never asked blind.
		if _, err := applyWith(true); !errors.Is(err, command.ErrRemoteApproval) || asked != 0 {
			t.Errorf("as a member: %v, asked %d times", err, asked)
		}
		service.SetAdmin(true)
		if result, err := applyWith(false); result.Status != views.Declined || !errors.Is(err, views.ErrDeclined) {
			t.Errorf("declined: %s, %v", result.Status, err)
		}
		result, err := applyWith(true)
		must(t, err)
		wantRemoteApply(t, result)

		service.SetAdmin(false)
		result, err = applyWith(false)
		if err != nil || result.Changed || len(result.Outputs) != 2 || asked != 2 {
			t.Errorf("with no changes: %v, %+v, asked %d times", err, result.Result, asked)
		}
		wantRemoteRuns(t, service, "discarded", "discarded", "applied", "planned_and_finished")

		service.SetAdmin(true)
		saved := plan(t, host, arguments.Plan{Out: "saved", Operation: arguments.Operation{Destroy: true}})
		if saved.Plan == nil || saved.Plan.Summary().Remove != 1 || saved.Planned.Remove != 1 {
			t.Errorf("a saved plan: %+v", saved)
		}
	})
}
