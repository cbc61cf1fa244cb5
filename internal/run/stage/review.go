package stage

import (
	"cmp"
	"context"

	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Approver is command.Approver. It may be nil.
type Approver func(context.Context, *plans.Plan) (bool, error)

// Review returns nil if the announced plan may be applied, and a [*views.DeclinedError] if it may not.
// An approval covers the files that the apply will take, as they were when it was asked for.
func Review(ctx context.Context, record *report.Recorder, planned Planned, approve Approver) error {
	switch {
	case approve == nil:
		return &views.DeclinedError{}
	case !planned.Changed:
		return nil
	}
	files := planned.files()
	record.WaitForView(ctx)
	approved, err := approve(ctx, planned.Plan)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if !approved {
		return &views.DeclinedError{}
	}
	return files.Check(planned.Folder.Project.Folder)
}
