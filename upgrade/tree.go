package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/pump"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
	"github.com/tfrun-sdk/tfrun/views"
)

// Tree upgrades every root module under a folder.
type Tree struct {
	// Host.Dir is the tree. Host.Engine is "terraform" or "tofu", or an engine that
	// must be of the target version; empty means the kind that the roots use now.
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
	u := &upgrade{Tree: t, env: environ.Or(t.Host.Env), events: pump.New(ctx, t.Host.View)}
	defer u.events.Close()
	if u.problems = t.Args.Validate(); !u.problems.HasErrors() && u.open(ctx) {
		u.work(ctx)
		u.check(u.progress.close(u.complete(ctx)))
	}
	return u.finish(ctx)
}

// upgrade is one execution of a Tree.
type upgrade struct {
	Tree
	env    environ.Env
	events *pump.Pump

	estate   *estate
	target   command.Engine
	progress *progress
	jobs     []*job

	files             rewrites
	written, declined bool
	problems          diags.Diagnostics
}

func (u *upgrade) check(err error) bool {
	if !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) { // finish tells of those
		u.problems.AddError(err)
	}
	return err == nil
}

func (u *upgrade) log(format string, args ...any) {
	u.events.Send(views.Log{Meta: views.Meta{Message: safetext.Line(fmt.Sprintf(format, args...)), Time: time.Now()}})
}

// open does everything that can refuse the upgrade as a whole.
func (u *upgrade) open(ctx context.Context) bool {
	dataDir := cmp.Or(u.env.Get("TF_DATA_DIR"), ".terraform")
	if !filepath.IsLocal(dataDir) || filepath.Clean(dataDir) == "." {
		u.problems.Fail(&diags.InvalidArgumentsError{}, "Cannot use TF_DATA_DIR",
			"Each root needs a data directory of its own. Unset TF_DATA_DIR, or make it a path inside a root, such as .terraform.")
		return false
	}
	if u.estate, u.problems = survey(ctx, u.Host.Dir, dataDir, u.Args.Exclude); u.problems.HasErrors() {
		return false
	}
	for _, root := range u.estate.roots {
		j := &job{folder: root, Root: Root{Dir: u.estate.rel(root.dir)}}
		if u.jobs = append(u.jobs, j); u.estate.isExcluded(root.dir) {
			j.skip("excluded")
		}
	}
	if !u.findTarget(ctx) || !u.shareVariables() {
		return false
	}
	u.events.Send(views.Version{Engine: u.target.Name, EngineVersion: u.target.Version})
	files, problems := u.estate.edits(u.target, func(root *folder) bool { return !u.estate.isExcluded(root.dir) })
	if problems.HasErrors() {
		u.problems.Add(problems...)
		return false
	}
	var err error
	u.files = files
	u.progress, err = openProgress(u)
	return u.check(err)
}

func (u *upgrade) work(ctx context.Context) {
	if !u.check(u.rehearse(ctx)) || ctx.Err() != nil {
		return
	}
	// A root with no verdict from the target stays on its engine, and so do its modules.
	moving := map[*folder]bool{}
	for _, j := range u.jobs {
		moving[j.folder] = j.planned()
	}
	files, problems := u.estate.edits(u.target, func(root *folder) bool { return moving[root] })
	u.problems.Add(problems...)
	for _, j := range u.jobs {
		if path, err := physical(filepath.Join(j.dir, lockFileName)); err == nil && j.planned() && j.lock.edits != nil && u.estate.ownsAlone(j.folder, path) {
			files[path] = j.lock
		}
	}
	rehearsed := u.files
	if u.files = files; !u.Args.Write && !u.Args.Apply || problems.HasErrors() {
		return
	}
	u.progress.across(ctx, u.jobs, slices.Collect(maps.Keys(u.progress.digests)), func() {
		u.written = u.check(cmp.Or(ctx.Err(), rehearsed.check(), files.check())) && u.check(files.write(func(path string) string { return path }))
	})
	if u.written && u.Args.Apply {
		u.check(u.apply(ctx))
	}
}

// each calls work for the jobs that pick chooses, several at a time, until ctx ends.
func (u *upgrade) each(ctx context.Context, pick func(*job) bool, work func(*job)) {
	var group errgroup.Group
	group.SetLimit(cmp.Or(u.Args.Jobs, 4))
	for _, j := range u.jobs {
		if pick(j) {
			group.Go(func() error {
				if ctx.Err() == nil {
					work(j)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // each job keeps its own failure
}

// complete reports whether a rerun would have nothing to continue.
func (u *upgrade) complete(ctx context.Context) bool {
	return ctx.Err() == nil && !u.declined && !u.problems.HasErrors() && !slices.ContainsFunc(u.jobs, func(j *job) bool { return j.Verdict == Failed })
}

func (u *upgrade) report() Report {
	report := Report{Target: u.target, Roots: []Root{}, Edits: u.files.list(u.estate), Written: u.written}
	for _, j := range u.jobs {
		if j.Verdict == "" {
			j.skip("the upgrade stopped first")
		}
		report.Roots = append(report.Roots, j.Root)
	}
	return report
}

func (u *upgrade) finish(ctx context.Context) (*Result, error) {
	report := u.report()
	for _, root := range report.Roots {
		for _, d := range root.Diagnostics {
			if d.Severity == diags.SeverityError {
				d.Summary = root.Dir + ": " + d.Summary
				if d.Range != nil && !filepath.IsAbs(d.Range.Filename) && !strings.HasPrefix(d.Range.Filename, "<") {
					place := *d.Range
					place.Filename = filepath.Join(root.Dir, place.Filename)
					d.Range = &place
				}
				u.problems.Add(d)
			}
		}
	}
	if err := ctx.Err(); err != nil {
		u.problems.Fail(errors.Join(err, context.Canceled), "The upgrade was cancelled", "Run it again to continue.")
	}
	result := &Result{Result: views.NewResult("upgrade", u.problems), Report: report}
	if u.declined && result.Status == views.Succeeded {
		result.Status, result.ExitCode = views.Declined, 1
	}
	for _, root := range report.Roots {
		sum, part := &result.Planned, root.Planned
		sum.Add, sum.Change, sum.Remove, sum.Outputs = sum.Add+part.Add, sum.Change+part.Change, sum.Remove+part.Remove, sum.Outputs+part.Outputs
		sum.Import, sum.Forget, sum.Move, sum.Invoke = sum.Import+part.Import, sum.Forget+part.Forget, sum.Move+part.Move, sum.Invoke+part.Invoke
		result.Changed = result.Changed || root.Classification.Changes != nil || root.Classification.Cosmetic != nil
	}
	for _, d := range result.Diagnostics {
		u.events.Send(views.Diagnostic{Diagnostic: d})
	}
	u.events.Send(views.Finished{Result: result.Result, Report: jsontree.Marshal(report)})
	if err := cmp.Or(u.events.Flush(ctx, u.patience()), u.events.Err()); err != nil {
		result.Diagnostics.Warn("The view failed", fmt.Sprintf("The upgrade was not affected. The cause: %s.", err))
	}
	return result, result.Err()
}

func (u *upgrade) patience() time.Duration { return cmp.Or(u.Host.ViewTimeout, 10*time.Second) }
