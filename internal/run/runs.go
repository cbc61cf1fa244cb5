package run

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/views"
)

// Summary is one run in a list.
type Summary struct {
	journal.Info
	Result views.Result
}

// List returns a folder's runs, oldest first. With an error it still returns those that could be read.
func List(ctx context.Context, host Host) (runs []Summary, err error) {
	store, err := host.journals(false)
	if err != nil {
		return nil, err
	}
	journals, err := store.List()
	for _, j := range journals {
		if settled := settle(ctx, host, j); settled != nil {
			runs = append(runs, Summary{j.Info, settled.Result}) // which a full disk does not store
		} else {
			runs = append(runs, Summary{j.Info, storedResult(j)})
		}
	}
	return runs, err
}

// storedResult returns a journal's result, without reading its events.
func storedResult(j *journal.Journal) views.Result {
	if last, ok := views.Unmarshal(j.Result()).(views.Finished); ok {
		return last.Result
	}
	return views.Result{Status: views.Running, Workspace: j.Workspace}
}

// settle finishes a journal whose host and engine have both ended, and returns
// its result. It returns nil for any other journal.
func settle(ctx context.Context, host Host, j *journal.Journal) *report.Result {
	if j.Result() != nil && !files.Exists(j.Private()) || !j.TryOwn() {
		return nil
	}
	defer j.Release()
	if slices.ContainsFunc(processesOf(j), (*engine.Process).Running) {
		return nil
	}
	// That run is not this host's to show or to stop.
	host.View = nil
	host.Force = nil
	host.Workspace = ""
	result, _ := execute(context.WithoutCancel(ctx), host, j.Operation, func(ctx context.Context, s *session) error {
		return attach(ctx, s, j, false)
	})
	return result
}

// processesOf returns the engines that an unfinished run has started, in no order.
func processesOf(j *journal.Journal) (processes []*engine.Process) {
	dirs, _ := fs.Glob(os.DirFS(j.Private()), "step-*")
	for _, dir := range dirs {
		processes = append(processes, engine.Adopt(filepath.Join(j.Private(), dir)))
	}
	return processes
}
