package run

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// takeOver finishes a run whose host has died. It starts no further step: nobody
// is left who could have approved one.
func (s *session) takeOver(ctx context.Context, j *journal.Journal, watch bool) (end report.Conclusion, err error) {
	s.own(j)
	if j.Mirror != nil && j.Mirror.Lost() {
		return end, s.endLost(j)
	}
	if watch {
		s.steps.Leave = ctx.Done()
		s.host.Force = nil
		ctx = context.WithoutCancel(ctx)
	}
	ctx = s.watchForStop(ctx)
	last, found := step.ReadCheckpoint(j, step.LiveCheckpoint)
	if !found {
		return end, s.endWithoutCheckpoint(ctx, j)
	}
	s.workspace = last.Backend.Workspace
	folder, err := s.resume(last)
	if err != nil {
		return end, errors.Join(errDetached, err)
	}
	var request step.Request
	if last.PlanFile != "" {
		request.Command.Plan = planfile.Open(filepath.Join(s.private, filepath.Base(last.PlanFile))) // wherever the journal is now
	}
	// The apply was started ahead of its plan's event, or the journal has lost that.
	if last.Step.Name == engine.Apply && last.PlanFile != "" && (last.PlanUnread || s.record.Plans() == 0) {
		request.Announce = s.reader(last.Display).Beside(stage.Planned{Folder: folder, File: request.Command.Plan})
	}
	ended, started := s.steps.Adopt(ctx, folder, last, request)
	if ended.Exit.Running {
		return end, errDetached
	}
	switch err := j.SyncAfter(); {
	case err != nil:
		return end, err
	case j.Operation == journal.Recover:
		return end, diags.Failure(context.Canceled, "The repair's host ended early", "Run `tfrun recover` again.")
	case !started:
		return end, hostEndedEarly(s.record)
	case ended.Step == engine.Edit:
		return s.editor().Conclude(ctx, ended)
	case ended.Step == engine.Test:
		return end, concludeTest(ctx, s.record, ended)
	case ended.Step == engine.Apply:
		return s.applier(last.Display).Conclude(ctx, ended, false)
	case !ended.Spoke:
		return end, hostEndedEarly(s.record)
	case ended.Step == engine.Plan && last.Step.Hosted && !ended.Killed():
		// A plan whose providers died with the host either failed for that, or was never checked.
		return end, hostEndedEarly(s.record)
	case ended.Step == engine.Plan && j.Operation == journal.Plan:
		return s.planner(last.Display).Conclude(ctx, ended, 0)
	}
	if err := s.teller().Publish(ctx, ended); err != nil || j.Operation == journal.Init {
		return end, err
	}
	return end, hostEndedEarly(s.record)
}

// resume learns a checkpoint's secrets, and returns its folder.
func (s *session) resume(c step.Checkpoint) (folder step.Folder, err error) {
	c.Engine.Site, err = s.preparer().Site()
	s.record.Engine = c.Engine
	s.record.Secrets.Add(c.Secrets...)
	s.record.Secrets.SetSalt(c.MaskSalt)
	maps.Copy(s.record.Origins, c.Origins)
	snapshot := project.Open(s.host.Folder).Snapshot(c.Engine.IsOpenTofu())
	s.record.SetOrdinary(snapshot.ClearText)
	return step.Folder{
		Commands: engine.Commands{Engine: c.Engine, VarFiles: c.VarFiles}, Location: c.Location,
		Project: snapshot, Cwd: s.host.Cwd, Env: s.host.Env, Private: s.private,
	}, err
}

func hostEndedEarly(record *report.Recorder) error {
	if record.RetriedAnApply() {
		return diags.Failure(context.Canceled, "The run's host ended between two tries",
			"An earlier try began to apply, and the result lists what it completed. Run the command again to plan what is left.")
	}
	return diags.Failure(context.Canceled, "The run's host ended early",
		"It ended before the run began to apply, so nothing was changed. Run the command again.")
}

// endWithoutCheckpoint ends a dead host's run that has no whole checkpoint. Either
// it never began a step, or the journal is damaged.
func (s *session) endWithoutCheckpoint(ctx context.Context, j *journal.Journal) error {
	processes := step.Processes(j)
	for slices.ContainsFunc(processes, (*engine.Process).Running) {
		select {
		case <-time.After(journal.PollInterval):
		case <-s.steps.Leave:
			return errDetached
		case <-ctx.Done():
			return errDetached
		}
	}
	// Only a journal that is whole in every other way shows that no step began.
	neverBegan := files.Exists(s.private) && !j.Has(step.LiveCheckpoint) && s.record.Step() == "" &&
		!slices.ContainsFunc(processes, func(p *engine.Process) bool { return !p.NeverStarted() })
	if neverBegan || j.Operation == journal.Plan || j.Operation == journal.Init || j.Operation == journal.Recover {
		return hostEndedEarly(s.record)
	}
	return account.WithoutCheckpoint(j)
}
