package upgrade

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// Tree upgrades every root module under a folder.
type Tree struct {
	// Host.Dir is the tree. Host.Engine is "terraform" or "tofu", or an engine that
	// must be of the target version; empty means the kind that the roots use now.
	// Host.Workspace, or TF_WORKSPACE, picks one workspace; with neither, every
	// workspace that has a state is taken.
	// The view gets a line of progress for each root, and the result. Cwd and
	// AskVariable are not used: each root runs from its own folder, unattended.
	Host command.Host
	Args Args
	// Approve is asked once, under Args.Apply, about the plans of all the roots
	// whose Plan is set. With no Approve and no Args.AutoApprove, nothing is applied.
	Approve func(ctx context.Context, report *Report) (bool, error)
}

// Run upgrades. A root that fails does not stop the others; the error then holds
// the diagnostics of each that did.
//
// After a run that failed, was declined or was stopped, the next one within a day
// keeps the outcome of each root whose files, variables and state are as they were.
// That record is in the user's cache folder, or TFRUN_CACHE_DIR.
func (t Tree) Run(ctx context.Context) (*Result, error) {
	u := &upgrade{setup: &setup{Tree: t, env: environ.Or(t.Host.Env), events: pump.New(ctx, t.Host.View)}}
	defer u.events.Close()
	err := u.prepare(ctx)
	if err == nil {
		err = u.work(ctx)
		complete := err == nil && ctx.Err() == nil && !u.declined && !slices.ContainsFunc(u.jobs, func(j *job) bool { return j.Verdict == Failed })
		err = errors.Join(err, u.progress.close(complete))
	}
	return u.finish(ctx, err)
}

// upgrade is one execution of a Tree.
type upgrade struct {
	*setup
	progress *progress
	jobs     []*job

	files             rewrites
	written, declined bool
	warnings          diags.Diagnostics
}

// prepare does everything that can refuse the upgrade as a whole.
func (u *upgrade) prepare(ctx context.Context) error {
	if err := cmp.Or(u.Args.Validate().Err(), workflow.CheckHost(u.Host.Launch, u.Host.Store)); err != nil {
		return err
	}
	dataDir := engine.DataDir(u.env)
	if !filepath.IsLocal(dataDir) || filepath.Clean(dataDir) == "." {
		return diags.Failure(&diags.InvalidArgumentsError{}, "Cannot use TF_DATA_DIR",
			"Each root needs a data directory of its own. Unset TF_DATA_DIR, or make it a path inside a root, such as .terraform.")
	}
	var problems diags.Diagnostics
	u.estate, problems = findEstate(ctx, u.Host.Dir, dataDir, u.Args.Exclude)
	if problems.HasErrors() {
		return problems.Err()
	}
	u.warnings.Add(problems...)
	for _, root := range u.estate.Roots {
		u.jobs = append(u.jobs, jobsFor(ctx, u.setup, root)...)
	}
	target, err := findTarget(ctx, u.Host, u.Args.To, u.estate)
	if err != nil {
		return err
	}
	u.target = target
	for _, j := range u.jobs {
		j.module, _ = config.Load(j.folder.Dir, target.Name == engine.OpenTofu) // The engine reports the mistakes.
	}
	if err := shareVariables(u.Args.Vars, u.jobs); err != nil {
		return err
	}
	u.events.Send(views.Version{Engine: target.Name, EngineVersion: target.Version})
	edits, problems := planEdits(u.estate, target, func(root *survey.Folder) bool { return !u.estate.IsExcluded(root.Dir) })
	if problems.HasErrors() {
		return problems.Err()
	}
	u.files = edits
	u.progress, problems = openProgress(u.setup)
	if problems.HasErrors() {
		return problems.Err()
	}
	u.warnings.Add(problems...)
	return nil
}

// work rehearses, and then writes and applies if it is asked to.
func (u *upgrade) work(ctx context.Context) error {
	if err := cmp.Or(u.rehearse(ctx), ctx.Err()); err != nil {
		return err
	}
	moving := u.movingRoots()
	edits, problems := planEdits(u.estate, u.target, func(root *survey.Folder) bool { return moving[root] })
	for _, j := range u.jobs {
		lockFile := files.Physical(filepath.Join(j.folder.Dir, engine.LockFileName))
		if moving[j.folder] && j.lock.edits != nil && u.estate.ownsAlone(j.folder, lockFile) {
			edits[lockFile] = j.lock
		}
	}
	rehearsed := u.files
	u.files = edits
	if problems.HasErrors() {
		return problems.Err()
	}
	u.warnings.Add(problems...)
	if !u.Args.Write && !u.Args.Apply {
		return nil
	}

	err := cmp.Or(ctx.Err(), rehearsed.check(), edits.check())
	if err != nil {
		return err
	}
	u.progress.ownChange(ctx, u.jobs, slices.Collect(maps.Keys(u.progress.digests)), func() {
		err = edits.write(func(path string) string { return path })
	})
	u.written = err == nil
	if !u.written || !u.Args.Apply {
		return err
	}
	return u.apply(ctx)
}

// movingRoots says which roots have a verdict from the target in every workspace. Any other stays on its engine, and so do its modules.
func (u *upgrade) movingRoots() map[*survey.Folder]bool {
	moving := map[*survey.Folder]bool{}
	for _, jobs := range u.byRoot() {
		moving[jobs[0].folder] = !slices.ContainsFunc(jobs, func(j *job) bool { return !j.planned() })
	}
	return moving
}

// byRoot groups the jobs, in which a root's workspaces are neighbours.
func (u *upgrade) byRoot() (groups [][]*job) {
	for i, j := range u.jobs {
		if i == 0 || j.folder != u.jobs[i-1].folder {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], j)
	}
	return groups
}

// each calls work for the jobs that pick chooses, until ctx ends. It takes several roots at
// a time, but the workspaces of one in turn, since they share a data directory.
func (u *upgrade) each(ctx context.Context, pick func(*job) bool, work func(*job)) {
	groups := u.byRoot()
	// A rehearsal reads the other roots' states as they are, so no root waits for another.
	roots.Walk(make([]roots.Root, len(groups)), roots.Unordered, u.Args.Jobs, func(i, _ int) func() bool {
		return func() bool {
			for _, j := range groups[i] {
				if pick(j) && ctx.Err() == nil {
					work(j)
				}
			}
			return true // each job keeps its own failure
		}
	})
}

func (u *upgrade) report() Report {
	report := Report{Target: u.target, Roots: []Root{}, Edits: u.files.list(u.estate), Written: u.written}
	for _, j := range u.jobs {
		if j.Verdict == "" {
			j.record(errStopped)
		}
		report.Roots = append(report.Roots, j.Root)
	}
	return report
}

// finish builds the result, from the error that ended the upgrade and those of the roots.
func (u *upgrade) finish(ctx context.Context, err error) (*Result, error) {
	problems := u.warnings
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		problems.AddError(err)
	}
	report := u.report()
	for _, root := range report.Roots {
		for _, d := range root.Diagnostics {
			if d.Severity == diags.SeverityError {
				d.Summary = root.label() + ": " + d.Summary
				if d.Range != nil {
					place := *d.Range
					place.Filename = root.fromTree(place.Filename)
					d.Range = &place
				}
				problems.Add(d)
			}
		}
	}
	if err := ctx.Err(); err != nil {
		problems.Fail(errors.Join(err, context.Canceled), "The upgrade was cancelled", "Run it again to continue.")
	}
	result := &Result{Result: views.NewResult("upgrade", problems), Report: report}
	if u.declined && result.Status == views.Succeeded {
		result.Status = views.Declined
		result.ExitCode = 1
	}
	for _, root := range report.Roots {
		workflow.AddSummary(&result.Planned, root.Planned)
		result.Changed = result.Changed || root.Classification.Changes != nil || root.Classification.Cosmetic != nil
	}
	workflow.Finish(ctx, u.events, u.Host.ViewTimeout, &result.Result, report)
	return result, result.Err()
}
