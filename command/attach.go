package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/journal"
	"github.com/tfrun-sdk/tfrun/views"
)

// ErrNoSuchRun is the cause when a folder has no run with the id.
var ErrNoSuchRun = errors.New("no such run")

// Attach replays one of a folder's runs through the host's view, follows it to
// its end if it is still going, and returns its result. The run may belong to
// another process, alive or dead. Ending the context cancels the run, as it would
// for the host that began it.
//
// A journal keeps no secrets, so the plan's sensitive values cannot be revealed,
// and a sensitive output only while the state still has this run's value.
type Attach struct {
	Host Host
	// ID names the run. Empty means the latest.
	ID string
	// Watch makes ending the context leave the run alone. The result then has the
	// status views.Running, and the view gets no Finished event.
	Watch bool
}

// Run attaches.
func (c Attach) Run(ctx context.Context) (*Result, error) {
	r := newRun(ctx, c.Host, "attach")
	defer r.release()
	j := r.findRun(c.ID, func(*journal.Journal) bool { return true })
	if j == nil {
		return r.finish(ctx)
	}
	return r.attach(ctx, j, c.Watch)
}

// findRun opens a journal by id, or for no id the latest that is wanted.
func (r *run) findRun(id string, wanted func(*journal.Journal) bool) *journal.Journal {
	j, err := journal.Open(r.host.runsDir(), id)
	if id == "" {
		all, _ := journal.List(r.host.runsDir())
		for _, candidate := range all {
			if wanted(candidate) {
				j, err = candidate, nil
			}
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		r.fail(errors.Join(ErrNoSuchRun, &diags.InvalidArgumentsError{}), "No such run", "The folder has no run that fits. `tfrun runs` lists those that it has.")
		return nil
	}
	r.check(err)
	return j
}

// replay is the reading of a journal.
type replay struct {
	*journal.Reader
	// recorded holds the stream offsets of the current step's events.
	recorded map[int64]bool
	last     *views.Finished
}

func (r *run) replayMore(j *journal.Journal, p *replay) {
	p.Each(func(offset int64, line []byte) {
		event := views.Unmarshal(line)
		switch e := event.(type) {
		case views.StepStarted:
			clear(p.recorded)
		case views.PlanReady:
			e.LoadDiff = recordedDiff(j, r.plans+1)
			event = e
		case views.Finished:
			p.last = &e
		}
		p.recorded[offset] = true
		r.observe(event)
		r.pump.Send(event)
	})
}

func (r *run) attach(ctx context.Context, j *journal.Journal, watch bool) (*Result, error) {
	defer j.Release()
	reader, err := j.Read()
	if !r.check(err) {
		return r.finish(ctx)
	}
	defer reader.Close()
	p := &replay{Reader: reader, recorded: map[int64]bool{}}
	r.result.RunID, r.result.Operation = j.ID, j.Operation

	var graceEnds <-chan time.Time
	for ended, force := ctx.Done(), r.host.Force; ; {
		// Owned first and read second, so that a dead owner's last events are seen.
		owned := j.TryOwn()
		if r.replayMore(j, p); p.last != nil {
			if owned && !j.Finished() {
				_ = j.Finish(p.last.Raw) // the next attach tries again
			}
			j.Release()
			return r.replayed(ctx, j, p.last)
		}
		if owned {
			return r.takeOver(ctx, j, p, watch)
		}
		request := ""
		select {
		case <-time.After(pollInterval):
		case <-ended:
			if watch {
				return r.detach(ctx)
			}
			if request, ended = cancelRequest, nil; r.host.Grace > 0 {
				graceEnds = time.After(r.host.Grace)
			}
		case <-graceEnds:
			request = forceRequest
		case <-force:
			request, force = forceRequest, nil
		}
		if request != "" {
			if err := j.Write(request, nil); err != nil {
				return r.detach(ctx)
			}
		}
	}
}

// detach stops watching a run that goes on.
func (r *run) detach(ctx context.Context) (*Result, error) {
	result := r.result
	result.Status = views.Running
	return &result, fmt.Errorf("run %s goes on: %w", result.RunID, context.Cause(ctx))
}

// replayed returns the result of a run that has finished.
func (r *run) replayed(ctx context.Context, j *journal.Journal, last *views.Finished) (*Result, error) {
	result := &Result{Result: views.Unmarshal(last.Raw).(views.Finished).Result, Plan: r.result.Plan}
	if r.loadMemo(j.Path("")) && r.Digests != nil {
		r.restoreOutputs(ctx, result.Outputs)
	}
	if err := errors.Join(r.pump.Flush(ctx, r.patience()), r.pump.Err()); err != nil {
		result.Diagnostics.Add(viewWarning(err))
	}
	return result, result.Err()
}

// takeOver finishes a run whose host has died. It starts no further step: nobody
// is left who could have approved one.
func (r *run) takeOver(ctx context.Context, j *journal.Journal, p *replay, watch bool) (*Result, error) {
	if !r.check(j.Resume(p.Size())) {
		return r.finish(ctx)
	}
	r.adopt(j)
	stop := ctx
	if watch {
		stop, r.leave, r.host.Force = context.WithoutCancel(ctx), ctx.Done(), nil
	}
	stop = r.watch(stop)
	var out *outcome
	if r.loadMemo(r.private) {
		out = r.follow(stop, engine.Adopt(r.stepDir()), p.recorded)
	}
	switch {
	case out != nil && out.exit.Running:
		return r.detach(ctx)
	case out == nil || !out.spoke, r.Step.Hosted && out.step == "plan" && !out.killed():
		// A plan whose providers died with the host either failed for that, or was never checked.
		r.hostEndedEarly()
	case out.step == "apply":
		r.concludeApply(stop, out)
	case out.step == "plan" && r.result.Operation == "plan":
		r.concludePlan(stop, out)
	case r.publish(stop, out) && r.result.Operation != "init":
		r.hostEndedEarly()
	}
	return r.finish(stop)
}

func (r *run) hostEndedEarly() {
	r.fail(context.Canceled, "The run's host ended early", "It ended before the run began to apply, so nothing was changed. Run the command again.")
}

// settle finishes a journal whose host and engine have both ended, and returns
// its result. It returns nil for any other journal.
func settle(ctx context.Context, host Host, j *journal.Journal) *Result {
	if j.Finished() || !j.TryOwn() {
		return nil
	}
	defer j.Release()
	host.View, host.Force, host.Workspace = nil, nil, ""
	r := newRun(ctx, host, j.Operation)
	defer r.release()
	r.private = j.Private()
	if r.loadMemo(r.private) && engine.Adopt(r.stepDir()).Running() {
		return nil
	}
	result, _ := r.attach(context.WithoutCancel(ctx), j, false)
	return result
}
