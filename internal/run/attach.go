package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/views"
)

// ErrNoSuchRun is command.ErrNoSuchRun.
var ErrNoSuchRun = errors.New("no such run")

// Attach replays a run, follows it to its end, and returns its result. With
// watch, the end of ctx leaves the run alone.
func Attach(ctx context.Context, host Host, id string, watch bool) (*report.Result, error) {
	return execute(ctx, host, "attach", func(ctx context.Context, s *session) error {
		j, err := findRun(host, id, func(*journal.Journal) bool { return true })
		if err != nil {
			return err
		}
		return attach(ctx, s, j, watch)
	})
}

// findRun opens a journal by id, or for no id the latest that is wanted.
func findRun(host Host, id string, wanted func(*journal.Journal) bool) (*journal.Journal, error) {
	journals, err := host.journals(false)
	if err != nil {
		return nil, err
	}
	j, err := journals.Open(id)
	if id == "" {
		all, unreadable := journals.List()
		err = cmp.Or(unreadable, err)
		for _, candidate := range all {
			if wanted(candidate) {
				j, err = candidate, nil
			}
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, diags.Failure(errors.Join(ErrNoSuchRun, &diags.InvalidArgumentsError{}), "No such run", "The folder has no run that fits. `tfrun runs` lists those that it has.")
	}
	if errors.Is(err, journal.ErrDamaged) {
		return nil, damagedJournal(err)
	}
	return j, err
}

// attach replays a journal for as long as another host owns it, and takes the run over if that host dies.
func attach(ctx context.Context, s *session, j *journal.Journal, watch bool) error {
	s.atEnd(j.Release)
	reader := j.Read()
	s.record.Result.RunID = j.ID
	s.record.Result.Operation = j.Operation
	s.record.Replaying = true

	cancelled := ctx.Done()
	forced := s.whenForced(ctx, func() bool { return false })
	for {
		// Owned first and read second, so that a dead owner's last events are seen.
		owned := j.TryOwn()
		if last := replay(s.record, j, reader); last != nil {
			if owned && (j.Result() == nil || files.Exists(j.Private())) {
				_ = j.Finish(last) // the next attach tries again
			}
			j.Release()
			s.record.Result.Result = views.Unmarshal(last).(views.Finished).Result
			s.record.Result.Replayed = true
			if kept, found := readCheckpoint(j, keptCheckpoint); found && len(kept.Digests) > 0 {
				d := s.resume(kept)
				given, _ := d.project.ReadBackendConfig(s.host.InitDefaults.BackendConfig, nil)
				d.stateLocation = d.renewed(d.project, given, time.Time{})
				restoreOutputs(ctx, d, s.record.Result.Outputs)
			}
			return errReplayed
		}
		if owned {
			if err := j.Resume(reader.Size()); err != nil {
				return err
			}
			return takeOver(ctx, s, j, watch)
		}
		select {
		case <-time.After(pollInterval):
		case <-cancelled:
			cancelled = nil
			if watch || j.Write(cancelRequest, nil) != nil {
				return errDetached
			}
		case <-forced:
			forced = nil
			if j.Write(forceRequest, nil) != nil {
				return errDetached
			}
		}
	}
}

// replay passes on the events that have been recorded since the last call. It
// returns the run's last line, if that is among them.
func replay(record *report.Recorder, j *journal.Journal, reader *journal.Reader) (last []byte) {
	// Read first: once there is a result, no event is still to come.
	stored := j.Result()
	visit := func(offset int64, line []byte) {
		event := views.Unmarshal(line)
		switch e := event.(type) {
		case views.PlanReady:
			e.LoadDiff = recordedDiff(j, record.Plans())
			event = e
		case views.Finished:
			last = e.Raw
		}
		record.Replay(offset, event)
	}
	reader.Each(visit)
	if last == nil && stored != nil {
		visit(report.Own, stored) // the events were cut short
	}
	return last
}

// takeOver finishes a run whose host has died. It starts no further step: nobody
// is left who could have approved one.
func takeOver(ctx context.Context, s *session, j *journal.Journal, watch bool) error {
	s.own(j)
	s.takenOver = true
	if watch {
		s.leave = ctx.Done()
		s.host.Force = nil
		ctx = context.WithoutCancel(ctx)
	}
	ctx = s.watchForStop(ctx)
	last, found := readCheckpoint(j, liveCheckpoint)
	if !found {
		return endWithoutCheckpoint(ctx, s)
	}
	d := s.resume(last)
	process := engine.Adopt(last.Step.dir(s.private))
	if s.record.Step() != last.Step.Name && !d.planEventPending() {
		s.record.StepStarted(last.Step.Name)
	}
	s.record.Result.Workspace = last.Backend.Workspace
	var plan *planfile.Lazy
	if last.PlanFile != "" {
		plan = planfile.Open(filepath.Join(s.private, filepath.Base(last.PlanFile))) // wherever the journal is now
	}
	outcome := d.follow(ctx, process, plan)
	switch {
	case outcome.Exit.Running:
		return errDetached
	case process.NeverStarted():
		return hostEndedEarly(s)
	case outcome.Step == engine.Edit:
		return concludeEdit(ctx, d, outcome)
	case outcome.Step == engine.Test:
		return concludeTest(ctx, d, outcome)
	case outcome.Step == engine.Apply:
		return concludeApply(ctx, d, outcome)
	case !outcome.Spoke:
		return hostEndedEarly(s)
	case outcome.Step == engine.Plan && last.Step.Hosted && !outcome.Killed():
		// A plan whose providers died with the host either failed for that, or was never checked.
		return hostEndedEarly(s)
	case outcome.Step == engine.Plan && j.Operation == planOperation:
		return concludePlan(ctx, d, outcome)
	}
	if err := publish(ctx, d, outcome); err != nil || j.Operation == initOperation {
		return err
	}
	return hostEndedEarly(s)
}

func hostEndedEarly(s *session) error {
	if s.record.RetriedAnApply() {
		return endedBetweenTries()
	}
	return diags.Failure(context.Canceled, "The run's host ended early",
		"It ended before the run began to apply, so nothing was changed. Run the command again.")
}
