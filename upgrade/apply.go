package upgrade

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/views"
)

// apply plans the roots in place, asks once, and applies those exact plans. The
// rehearsal's plans cannot serve: they hold the copy's configuration.
func (u *upgrade) apply(ctx context.Context) error {
	moving := u.movingRoots()
	pending := func(j *job) bool { return moving[j.folder] && j.hasState && j.planned() && !j.Applied }
	var roots []string
	for _, j := range u.jobs {
		roots = append(roots, j.folder.Dir)
		if !j.planned() || j.Applied || pending(j) {
			continue
		}
		j.Plan = nil // Approve is asked about those that are set.
		if j.hasState {
			j.Diagnostics.Warn("Not applied, since another workspace of the root failed", "The root's files stay as they were until all its workspaces can be planned.")
		} else {
			j.Diagnostics.Warn("Not applied, since there is no state", "An upgrade never builds what was not there. To create it, run apply in the root.")
		}
	}
	// Init may add a lock file.
	u.progress.ownChange(ctx, u.jobs, roots, func() {
		u.each(ctx, pending, func(j *job) { j.record(j.planInPlace(ctx)) })
	})
	ready := slices.DeleteFunc(slices.Clone(u.jobs), func(j *job) bool { return !pending(j) })
	if len(ready) == 0 || ctx.Err() != nil {
		return nil
	}
	approved := u.Args.AutoApprove
	if !approved && u.Approve != nil {
		_ = workflow.Flush(ctx, u.events, u.Host.ViewTimeout) // a blocked view is reported at the end
		report := u.report()
		var err error
		approved, err = u.Approve(ctx, &report)
		if err != nil {
			return err
		}
	}
	if !approved {
		u.declined = true
		return nil
	}
	// One at a time, so that an interrupt catches one root in the middle, at most.
	u.log("Applying %s.", verdicttext.Count(len(ready), "plan"))
	for _, j := range ready {
		if ctx.Err() != nil {
			break
		}
		// A local state is among the files of the root's other workspaces.
		sameRoot := slices.DeleteFunc(slices.Clone(u.jobs), func(other *job) bool { return other.folder != j.folder })
		u.progress.ownChange(ctx, sameRoot, []string{j.folder.Dir}, func() { j.record(j.apply(ctx)) })
		if j.Applied {
			u.log("%s: applied", j.label())
		} else {
			u.log("%s: %s", j.label(), j.Verdict)
		}
	}
	return nil
}

func (j *job) planInPlace(ctx context.Context) error {
	j.setup.log("%s: planning in place", j.label())
	rehearsed := j.Verdict
	j.Plan = nil
	if err := j.init(ctx, j.host()); err != nil {
		return err
	}
	if err := j.plan(ctx, j.host(), arguments.Plan{Out: j.planFile()}); err != nil {
		return err
	}
	if j.Verdict != rehearsed {
		j.Diagnostics.Warn(fmt.Sprintf("The rehearsal's verdict was %s", rehearsed), "The plan that was made in place is the one shown, and the one to be applied.")
	}
	return nil
}

func (j *job) apply(ctx context.Context) error {
	host := j.host()
	state, hasState, err := j.readState(ctx, host)
	if err != nil {
		return err
	}
	if !hasState {
		return diags.Failure(nil, "The state is gone", "The rehearsal found one, and in place there is none, so the plan would build everything again.")
	}
	backups := filepath.Join(j.setup.Args.BackupDir, filepath.FromSlash(j.Dir))
	if j.setup.Args.BackupDir == "" {
		backups, err = journal.StateBackups(j.folder.Dir, j.setup.env)
	}
	if err == nil {
		j.Backup, err = workflow.BackUp(backups, j.Workspace, state)
	}
	if err != nil {
		return fmt.Errorf("the state could not be copied, so the plan was not applied: %w", err)
	}
	host.View = views.Func(func(_ context.Context, event views.Event) error {
		if e, ok := event.(views.Progress); ok && e.Phase == views.PhaseApply {
			j.setup.log("%s: %s", j.label(), e.Message)
		}
		return nil
	})
	args := arguments.Apply{PlanFile: j.planFile(), Vars: j.vars}
	if !j.Plan.Header.Encrypted && !j.module.Encrypted {
		args.Vars, err = ephemeralVars(j)
		if err != nil {
			return err
		}
	}
	j.applying = true
	result, err := command.Apply{Host: host, Args: args}.Run(ctx)
	if err != nil {
		return err
	}
	j.note(result.Diagnostics)
	j.Applied = true
	state, _, _ = j.readState(context.WithoutCancel(ctx), j.host()) // With a wrong ID, a rerun plans the root again.
	j.stateID = stateID(state)
	return nil
}
