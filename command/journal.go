package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/journal"
)

// Files by which a host that is only attached asks the owner to stop the run.
const (
	cancelRequest = "cancel"
	forceRequest  = "force"
)

const pollInterval = 50 * time.Millisecond

// journaled runs a command that starts a long-lived engine. If the id has been
// used in this folder, it attaches to that run instead.
func journaled(ctx context.Context, host Host, operation, id string, invalid diags.Diagnostics, body func(context.Context, *run)) (*Result, error) {
	r := newRun(ctx, host, operation)
	defer r.release()
	if info, err := os.Stat(r.folder.Dir); err != nil || !info.IsDir() {
		invalid.Fail(&diags.InvalidArgumentsError{}, "No such folder", fmt.Sprintf("%s is not a folder that can be read.", r.folder.Dir))
	}
	if !r.report(invalid...) {
		return r.finish(ctx)
	}
	now := time.Now().UTC()
	info := journal.Info{ID: id, Named: id != "", Operation: operation, Started: now, Workspace: cmp.Or(host.Workspace, r.env.Get("TF_WORKSPACE"))}
	if id == "" {
		info.ID = now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
	}
	j, created, err := journal.Create(host.runsDir(), info)
	switch {
	case err != nil:
		r.fail(err, "Cannot keep a journal of the run", fmt.Sprintf("Nothing was started. Make the folder writable, or set TF_DATA_DIR. The cause: %s.", err))
	case created:
		r.adopt(j)
		ctx = r.watch(ctx)
		body(ctx, r)
	case j.Operation != operation || j.Workspace != info.Workspace:
		r.fail(&diags.InvalidArgumentsError{}, "The run id is taken",
			fmt.Sprintf("Run %q of this folder is another command or workspace (%s). Choose a new id.", id, strings.TrimSpace(j.Operation+" "+j.Workspace)))
	default:
		return r.attach(ctx, j, false)
	}
	return r.finish(ctx)
}

// adopt makes an owned journal the run's.
func (r *run) adopt(j *journal.Journal) {
	r.journal, r.private = j, j.Private()
	r.result.RunID, r.result.Operation, r.result.Workspace = j.ID, j.Operation, j.Workspace
	r.cleanups = append(r.cleanups, j.Release)
}

// watch returns a context that also ends when the host forces the stop or an
// attached host asks for it, and sets r.force for the moment to stop waiting.
func (r *run) watch(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	force, done := make(chan struct{}), make(chan struct{})
	r.force = force
	r.cleanups = append(r.cleanups, func() { close(done); cancel() })
	go func() {
		ticker := time.NewTicker(2 * pollInterval)
		defer ticker.Stop()
		var graceEnds <-chan time.Time
		for ended, forced := ctx.Done(), false; !forced; {
			select {
			case <-done:
				return
			case <-ended:
				if ended = nil; r.host.Grace > 0 {
					graceEnds = time.After(r.host.Grace)
				}
			case <-ticker.C:
				if forced = r.journal.Has(forceRequest); r.journal.Has(cancelRequest) {
					cancel()
				}
			case <-graceEnds:
				forced = true
			case <-r.host.Force:
				forced = true
			}
		}
		cancel()
		close(force)
	}()
	return ctx
}
