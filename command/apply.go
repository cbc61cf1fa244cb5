package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Approver decides on the exact plan that will be applied. It is called after
// the view has been shown that plan, and should return when ctx ends.
type Approver func(ctx context.Context, plan *plans.Plan) (bool, error)

// Decline returns the error by which an [Approver] declines with a reason. The
// run ends as declined, and the reason is in its result and its error.
func Decline(reason string) error { return &views.DeclinedError{Reason: reason} }

// ErrRemoteApproval is the cause when a remote service hands over no plan for an
// [Approver] to decide on. Such a run needs AutoApprove.
var ErrRemoteApproval = stage.ErrRemoteApproval

// Apply plans and applies, or applies a saved plan. With no Approve, no
// AutoApprove and no saved plan it changes nothing, and ends as declined.
type Apply struct {
	Host Host
	Args arguments.Apply
	// Approve is asked about a plan that has changes, saved or new, unless
	// Args.AutoApprove is set. If it refuses, the error is views.ErrDeclined.
	Approve Approver
	// Retry says which failures are tried again.
	Retry Retry
}

// Run applies, after init if the folder needs it.
func (c Apply) Run(ctx context.Context) (*Result, error) {
	return public(run.Apply(ctx, c.Host.resolve(), journal.Apply, c.Args, stage.Approver(c.Approve), run.Retry(c.Retry)))
}
