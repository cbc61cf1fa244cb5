package command

import (
	"context"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/journal"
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
	journals, err := journal.List(c.Host.runsDir())
	runs := make([]RunInfo, len(journals))
	for i, j := range journals {
		settle(ctx, c.Host, j)
		result := summarise(j)
		runs[i] = RunInfo{j.ID, j.Operation, result.Workspace, j.Started, result.Status, result.ErrorKind}
	}
	return runs, err
}

// summarise returns a journal's result, without reading its events.
func summarise(j *journal.Journal) views.Result {
	if last, ok := views.Unmarshal(j.Result()).(views.Finished); ok {
		return last.Result
	}
	return views.Result{Status: views.Running, Workspace: j.Workspace}
}
