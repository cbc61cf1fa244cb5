package command

import (
	"context"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/views"
)

// Runs lists a folder's runs. A folder keeps every unfinished run, and its 100
// latest finished ones.
type Runs struct {
	Host Host
}

// RunInfo is one run in a list. [Attach] gives the rest.
type RunInfo struct {
	ID        string       `json:"run_id"`
	Operation string       `json:"operation"`
	Workspace string       `json:"workspace,omitempty"`
	Started   time.Time    `json:"started"`
	Status    views.Status `json:"status"`
	ErrorKind diags.Kind   `json:"error_kind,omitempty"`
}

// Run returns the runs, oldest first. With an error it still returns those that
// could be read.
func (c Runs) Run(ctx context.Context) ([]RunInfo, error) {
	found, err := run.List(ctx, c.Host.resolve())
	runs := make([]RunInfo, len(found))
	for i, r := range found {
		runs[i] = RunInfo{r.ID, r.Operation, r.Result.Workspace, r.Started, r.Result.Status, r.Result.ErrorKind}
	}
	return runs, err
}
