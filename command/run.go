package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/journal"
	"github.com/tfrun-sdk/tfrun/internal/pump"
	"github.com/tfrun-sdk/tfrun/internal/redact"
	"github.com/tfrun-sdk/tfrun/views"
)

// run is one execution of a command. Its methods report their own problems as
// events, and return false when the run cannot go on.
type run struct {
	host   Host
	folder backend.Folder
	env    environ.Env
	memo

	root    *config.Module
	vars    *inputs.Variables
	secrets redact.Set
	// savedLocks says that the lock file is a saved plan's, which is put back after init.
	savedLocks bool
	// reinit runs init again, when the engine turns out to need that.
	reinit func(context.Context) bool

	// journal is nil for the small commands, whose private folder is a temporary one.
	journal *journal.Journal
	private string
	pump    *pump.Pump
	// force is closed when the engine is to be stopped whatever it costs.
	force <-chan struct{}
	// leave is closed when a watcher wants to stop following an engine that goes on.
	leave    <-chan struct{}
	cleanups []func()

	// plain says that the broker is no longer asked, and skipped lists the reasons told.
	plain   bool
	skipped []string

	result     Result
	problems   diags.Diagnostics
	opened     bool
	applying   bool
	plans      int
	journalErr error
}

func newRun(ctx context.Context, host Host, operation string) *run {
	r := &run{host: host, folder: host.folder(), pump: pump.New(ctx, host.View), force: host.Force}
	r.env, r.result.Operation = r.folder.Env, operation
	return r
}

// release lets go of everything that the run holds.
func (r *run) release() {
	r.pump.Close()
	for len(r.cleanups) > 0 {
		last := len(r.cleanups) - 1
		r.cleanups[last]()
		r.cleanups = r.cleanups[:last]
	}
}

// inspect runs one of the small commands, which have no journal.
func inspect(ctx context.Context, host Host, operation string, body func(context.Context, *run)) (*Result, error) {
	r := newRun(ctx, host, operation)
	defer r.release()
	private, err := os.MkdirTemp("", "tfrun-")
	if r.check(err) {
		r.private = private
		r.cleanups = append(r.cleanups, func() { _ = os.RemoveAll(private) })
		body(ctx, r)
	}
	return r.finish(ctx)
}

// check reports an error, and returns whether there was none.
func (r *run) check(err error) bool {
	var problems diags.Diagnostics
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		problems.Add(cancellation(err))
	} else {
		problems.AddError(err)
	}
	return r.report(problems...)
}

// cancellation is the error of a run that was stopped on request.
func cancellation(cause error) diags.Diagnostic {
	return diags.Diagnostic{Severity: diags.SeverityError, Summary: "The run was cancelled", Cause: errors.Join(cause, context.Canceled)}
}

// fail reports one error, and returns false.
func (r *run) fail(cause error, summary, detail string) bool {
	return r.report(diags.Diagnostic{Severity: diags.SeverityError, Summary: summary, Detail: detail, Cause: cause})
}

func (r *run) warn(summary, detail string) {
	r.report(diags.Diagnostic{Severity: diags.SeverityWarning, Summary: summary, Detail: detail})
}

func (r *run) patience() time.Duration { return cmp.Or(r.host.ViewTimeout, 10*time.Second) }

func viewWarning(err error) diags.Diagnostic {
	return diags.Diagnostic{Severity: diags.SeverityWarning, Summary: "The view failed", Detail: fmt.Sprintf("The run was not affected. The cause: %s.", err)}
}

// finish makes the result, closes the journal and sends the last event.
func (r *run) finish(ctx context.Context) (*Result, error) {
	// The view gets a moment to fetch the diff while the plan still exists. A view
	// that is blocked must not keep the journal open.
	_ = r.pump.Flush(ctx, min(r.patience(), 2*time.Second))
	viewErr := r.pump.Err()
	if viewErr != nil {
		r.report(viewWarning(viewErr))
	}
	if r.journalErr != nil {
		r.warn("The run's journal is incomplete", r.journalErr.Error())
	}

	result := r.conclusion()
	last := views.Marshal(views.Finished{Result: result.Result})
	r.keepMemo(result)
	r.send(journal.Own, views.Unmarshal(last))
	if r.journal != nil {
		if err := r.journal.Finish(last); err != nil {
			result.Diagnostics.Warn("The run's journal could not be closed", err.Error())
		}
		r.journal.Release()
		journal.Prune(r.host.runsDir())
	}
	if err := cmp.Or(r.pump.Flush(ctx, r.patience()), r.pump.Err()); err != nil && viewErr == nil {
		result.Diagnostics.Add(r.mask(viewWarning(err)))
	}
	return result, result.Err()
}

// conclusion gives the result as it stands, with the status that its problems imply.
func (r *run) conclusion() *Result {
	result := r.result
	end := views.NewResult(result.Operation, r.problems)
	result.Diagnostics, result.ErrorKind, result.Errors, result.ExitCode = end.Diagnostics, end.ErrorKind, end.Errors, end.ExitCode
	result.Workspace = cmp.Or(r.Backend.Workspace, result.Workspace)
	switch {
	case result.Status == views.Declined:
		result.ExitCode = 1
	case end.Status == views.Succeeded && result.Changed && r.DetailedExitCode:
		result.Status, result.ExitCode = end.Status, 2
	default:
		result.Status = end.Status
	}
	return &result
}
