package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// ErrNoSuchRun is command.ErrNoSuchRun.
var ErrNoSuchRun = errors.New("no such run")

// Attach replays a run, follows it to its end, and returns its result. With
// watch, the end of ctx leaves the run alone. The view gets the events whose sequence number is above after.
func Attach(ctx context.Context, host Host, id string, watch bool, after int64) (*report.Result, error) {
	return execute(ctx, host.inBundle(), "attach", func(ctx context.Context, s *session) (report.Conclusion, error) {
		j, err := findRun(s.host, id, func(*journal.Journal) bool { return true })
		if err != nil {
			return report.Conclusion{}, err
		}
		s.record.After = after
		return s.attach(ctx, j, watch)
	})
}

// findRun opens a journal by id, or for no id the latest that is wanted.
func findRun(host Host, id string, wanted func(*journal.Journal) bool) (*journal.Journal, error) {
	journals, err := host.runs(false)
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
		return nil, account.DamagedJournal(err)
	}
	return j, err
}

// attach replays a journal for as long as another host owns it, and takes the run over if that host dies.
func (s *session) attach(ctx context.Context, j *journal.Journal, watch bool) (end report.Conclusion, err error) {
	s.atEnd(j.Release)
	if j.Mirror != nil {
		if err := j.Mirror.Follow(); err != nil {
			return end, errors.Join(errDetached, err)
		}
	}
	reader := j.Read()
	s.record.Identify(j.ID, j.Operation)
	s.record.Replaying = true

	cancelled := ctx.Done()
	forced := s.whenForced(ctx, func() bool { return false })
	for {
		// Owned first and read second, so that a dead owner's last events are seen.
		owned := !j.Settled() && j.TryOwn()
		if last := replay(s.record, j, reader); last != nil {
			if owned && !j.Settled() {
				_ = j.Finish(last) // the next attach tries again
			}
			j.Release()
			return report.Conclusion{Outputs: s.restoreOutputs(ctx, j)}, errReplayed
		}
		if owned {
			if err := j.Resume(reader.Size()); err != nil {
				return end, err
			}
			return s.takeOver(ctx, j, watch)
		}
		select {
		case <-time.After(journal.PollInterval):
		case <-cancelled:
			cancelled = nil
			if watch || j.Ask(journal.CancelRequest) != nil {
				return end, errDetached
			}
		case <-forced:
			forced = nil
			if j.Ask(journal.ForceRequest) != nil {
				return end, errDetached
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
			e.LoadDiff = stage.RecordedDiff(j, record.Plans())
			event = e
		case views.Finished:
			last = e.Raw
		}
		record.Replay(offset, event)
	}
	reader.Each(visit)
	if last == nil && stored != nil {
		visit(journal.AfterGap, stored) // the events were cut short
	}
	return last
}

// restoreOutputs gives a replayed result's outputs with their sensitive values, or nil if it has none.
func (s *session) restoreOutputs(ctx context.Context, j *journal.Journal) plans.Outputs {
	kept, found := step.ReadCheckpoint(j, step.KeptCheckpoint)
	if !found || len(kept.Digests) == 0 {
		return nil
	}
	private, err := scratch.New()
	if err != nil {
		return nil
	}
	defer private.Remove() //nolint:errcheck // a later run removes what is left
	s.private = private.Path
	kept.Location = kept.At(s.host.Dir)
	folder, err := s.resume(kept)
	if err == nil && kept.Stored {
		_, err = s.borrow(kept.Location)
	}
	if err != nil {
		return nil
	}
	given, _ := folder.Project.ReadBackendConfig(s.host.InitDefaults.BackendConfig, nil)
	folder.Location = folder.Renewed(folder.Project, given, time.Time{})
	stored, _ := step.State{Steps: s.steps.Aside(), Folder: folder}.Outputs(ctx) // decoding a withheld output says that it is
	return kept.Restore(s.record.SoFar().Outputs, stored)
}
