package upgrade

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/views"
)

// job is the work on one root. One goroutine has it at a time.
type job struct {
	*folder
	Root

	module   *config.Module
	vars     arguments.Vars
	settings map[string]any
	// lock is the lock file as the target's init left it, if that differs.
	lock rewrite
	// stateMark identifies the state that the outcome is about.
	stateMark string
	planFile  string
	// edited says that somebody changed the root's files during this run, so no rerun may trust its outcome.
	edited   bool
	applying bool
}

func (j *job) skip(reason string) { j.Verdict, j.Reason = Skipped, reason }

// check fails the root on an error, and returns whether there was none.
func (j *job) check(err error) bool {
	var problems diags.Diagnostics
	problems.AddError(err)
	switch {
	case err == nil:
		return true
	case errors.Is(err, context.Canceled) && !j.applying:
		j.skip("the upgrade stopped first")
	default:
		j.Verdict, j.ErrorKind = Failed, diags.KindOf(err)
		// An error with a place in the source says more than the engine's preamble to it.
		placed := false
		for _, d := range slices.Backward(problems) {
			if d.Severity == diags.SeverityError && (d.Range != nil || !placed) {
				j.Reason, placed = d.Summary, d.Range != nil
			}
		}
		j.note(problems)
	}
	return false
}

// ran is check for a command, whose warnings are kept too.
func (j *job) ran(result *command.Result, err error) bool {
	if err == nil {
		j.note(result.Diagnostics)
	}
	return j.check(err)
}

// note keeps diagnostics, once each: validate and plan give many of the same.
func (j *job) note(problems diags.Diagnostics) {
	seen := map[string]bool{}
	for _, d := range j.Diagnostics {
		seen[d.String()] = true
	}
	for _, d := range problems {
		if text := d.String(); !seen[text] {
			seen[text] = true
			j.Diagnostics.Add(d)
		}
	}
}

// hostFor gives the host that runs the target in dir: the root, or its copy.
func (u *upgrade) hostFor(j *job, dir string) command.Host {
	host := u.Host
	host.Dir, host.Cwd, host.Env, host.Engine = dir, filepath.Join(u.estate.spelled, filepath.FromSlash(j.Dir)), u.env, u.target.Path
	if dir == j.dir {
		host.Dir = host.Cwd
	}
	host.View, host.AskVariable, host.RunsDir = nil, nil, ""
	if dir == j.dir && u.Host.RunsDir != "" {
		host.RunsDir = filepath.Join(u.Host.RunsDir, "roots", filepath.FromSlash(j.Dir), "runs")
	}
	return host
}

// plan plans, and gives the root that plan's verdict.
func (u *upgrade) plan(ctx context.Context, j *job, host command.Host, args arguments.Plan) bool {
	var diff atomic.Value
	host.ViewTimeout = time.Hour // the view waits only for the engine
	host.View = views.Func(func(ctx context.Context, event views.Event) error {
		if ready, ok := event.(views.PlanReady); ok && ready.Plan.HasChanges() {
			text, _ := ready.Diff(ctx) // the classification tells the same, in less detail
			diff.Store(strings.Trim(text, "\n"))
		}
		return nil
	})
	args.Vars = j.vars
	result, err := command.Plan{Host: host, Args: args}.Run(ctx)
	if !j.ran(result, err) {
		return false
	}
	if made := result.Plan.Header.EngineVersion; made != "" && made != u.target.Version {
		var problems diags.Diagnostics
		problems.Fail(&diags.EngineVersionError{}, "The engine is not the target",
			fmt.Sprintf("In this folder %s ran version %s, as a version manager's shim would. Name the engine's own binary with -engine.", u.target.Path, made))
		return j.check(problems.Err())
	}
	j.Plan, j.Planned, j.Classification = result.Plan, result.Planned, result.Plan.Classify(u.Args.Noise)
	j.Verdict, j.Resumed = Verdict(j.Classification.Verdict), false
	j.Diff, _ = diff.Load().(string)
	return true
}
