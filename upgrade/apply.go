package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/verdicttext"
	"github.com/tfrun-sdk/tfrun/views"
)

// apply plans the roots in place, asks once, and applies those exact plans. The
// rehearsal's plans cannot serve: they hold the copy's configuration.
func (u *upgrade) apply(ctx context.Context) error {
	pending := func(j *job) bool { return j.planned() && !j.Applied }
	var roots []string
	for _, j := range u.jobs {
		roots = append(roots, j.dir)
	}
	// Init may add a lock file.
	u.progress.across(ctx, u.jobs, roots, func() { u.each(ctx, pending, func(j *job) { u.planInPlace(ctx, j) }) })
	ready := slices.DeleteFunc(slices.Clone(u.jobs), func(j *job) bool { return !pending(j) })
	if len(ready) == 0 || ctx.Err() != nil {
		return nil
	}
	approved := u.Args.AutoApprove
	if !approved && u.Approve != nil {
		_ = u.events.Flush(ctx, u.patience()) // a blocked view is reported at the end
		report := u.report()
		var err error
		if approved, err = u.Approve(ctx, &report); err != nil {
			return err
		}
	}
	if u.declined = !approved; u.declined {
		return nil
	}
	// One at a time, so that an interrupt catches one root in the middle, at most.
	u.log("Applying %s.", verdicttext.Count(len(ready), "plan"))
	for _, j := range ready {
		if ctx.Err() != nil {
			break
		}
		u.progress.across(ctx, []*job{j}, []string{j.dir}, func() { u.applyRoot(ctx, j) })
		if j.Applied {
			u.log("%s: applied", j.Dir)
		} else {
			u.log("%s: %s", j.Dir, j.Verdict)
		}
	}
	return nil
}

func (u *upgrade) planInPlace(ctx context.Context, j *job) {
	u.log("%s: planning in place", j.Dir)
	host, rehearsed := u.hostFor(j, j.dir), j.Verdict
	private, err := os.MkdirTemp(u.progress.private, "root-")
	j.Plan, j.planFile = nil, filepath.Join(private, "upgrade.tfplan")
	if j.check(err) && u.initialise(ctx, j, host, private) && u.plan(ctx, j, host, arguments.Plan{Out: j.planFile}) && j.Verdict != rehearsed {
		j.Diagnostics.Warn(fmt.Sprintf("The rehearsal's verdict was %s", rehearsed), "The plan that was made in place is the one shown, and the one to be applied.")
	}
}

func (u *upgrade) applyRoot(ctx context.Context, j *job) {
	host := u.hostFor(j, j.dir)
	state, err := u.readState(ctx, j, host)
	if !j.check(err) || !j.check(u.backUp(j, state)) {
		return
	}
	host.View = views.Func(func(_ context.Context, event views.Event) error {
		if e, ok := event.(views.Progress); ok && e.Phase == views.PhaseApply {
			u.log("%s: %s", j.Dir, e.Message)
		}
		return nil
	})
	args := arguments.Apply{PlanFile: j.planFile, Vars: j.vars}
	if !j.Plan.Header.Encrypted && !j.module.Encrypted {
		if args.Vars, err = ephemeralVars(j); !j.check(err) {
			return
		}
	}
	j.applying = true
	if j.Applied = j.ran(command.Apply{Host: host, Args: args}.Run(ctx)); j.Applied {
		host.View = nil
		state, _ = u.readState(context.WithoutCancel(ctx), j, host) // with a wrong mark, a rerun plans the root again
		j.stateMark = markOf(state)
	}
}

// backUp saves a copy of the state, under a name that no earlier copy has.
func (u *upgrade) backUp(j *job, state []byte) error {
	if len(state) == 0 {
		return nil
	}
	dir := filepath.Join(j.dir, u.estate.dataDir, "tfrun", "state-backups")
	if u.Args.BackupDir != "" {
		dir = filepath.Join(u.Args.BackupDir, filepath.FromSlash(j.Dir))
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	var f *os.File
	if err == nil {
		f, err = os.CreateTemp(dir, j.Workspace+"-"+time.Now().UTC().Format("20060102T150405Z")+"-*.tfstate")
	}
	if err == nil {
		_, err = f.Write(state)
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if err != nil {
		return fmt.Errorf("the state could not be copied, so the plan was not applied: %w", err)
	}
	j.Backup = f.Name()
	return nil
}
