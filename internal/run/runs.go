package run

import (
	"context"

	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/views"
)

// Summary is one run in a list.
type Summary struct {
	journal.Info
	Result views.Result
}

// List returns a folder's runs, oldest first. With an error it still returns those that could be read.
func List(ctx context.Context, host Host) (runs []Summary, err error) {
	host, disconnect, err := host.inBundle().connect()
	defer disconnect()
	if err != nil {
		return nil, err
	}
	store, err := host.runs(false)
	if err != nil {
		return nil, err
	}
	journals, err := store.List()
	for _, j := range journals {
		result, _ := settle(ctx, host, j)
		runs = append(runs, Summary{j.Info, result})
	}
	return runs, err
}

// settle returns a journal's result. Now says that it had to finish the journal first, whose host and engine had both ended.
func settle(ctx context.Context, host Host, j *journal.Journal) (result views.Result, now bool) {
	if j.Settled() || !j.TryOwn() {
		return j.StoredResult(), false
	}
	defer j.Release()
	if step.Busy(j) {
		return j.StoredResult(), false
	}
	// That run is not this host's to show or to stop.
	host.View = nil
	host.Force = nil
	host.Workspace = ""
	settled, _ := execute(context.WithoutCancel(ctx), host, j.Operation, func(ctx context.Context, s *session) (report.Conclusion, error) {
		return s.attach(ctx, j, false)
	})
	return settled.Result, true // which a full disk does not store
}
