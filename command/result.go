package command

import (
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Result is what a run did. It is never nil, and after a failure it still lists
// what finished. Printing or marshalling it shows no secret.
type Result struct {
	views.Result
	// Plan is nil when the run ended before it had one, or a remote service made it.
	Plan *plans.Plan `json:"plan,omitempty"`
}

func public(result *report.Result, err error) (*Result, error) { return (*Result)(result), err }
