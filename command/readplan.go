package command

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/journal"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// readPlan reads the private plan file and announces it.
func (r *run) readPlan(ctx context.Context, saved bool) bool {
	if r.result.Plan != nil && r.result.Operation == "plan" {
		return true // another host got this far
	}
	out, ok := r.askReady(ctx, "show", r.PlanFile, r.withVariables("show", "-json", r.PlanFile))
	document, err := r.succeed(out, nil)
	if !ok || !r.check(err) {
		return false
	}
	document = jsonPart(document)
	if saved && !r.learnVariables(document) {
		return false
	}
	return r.check(r.announcePlan(document, saved))
}

// readPlanBeside is readPlan for an apply that has begun, which nothing that goes
// wrong here may fail. Its stream waits in its file, so the events keep their order.
func (r *run) readPlanBeside(ctx context.Context) {
	document, err := r.succeed(r.ask(context.WithoutCancel(ctx), "show", r.PlanFile, r.withVariables("show", "-json", r.PlanFile)))
	if err == nil {
		err = r.announcePlan(jsonPart(document), false)
	}
	if err != nil {
		r.warn("The plan could not be read", fmt.Sprintf("It is being applied, but the result lacks its values. The cause: %s", err))
	}
}

// showIsLight reports whether the engine can read the plan without starting a
// provider, whose memory a running apply might need.
func (r *run) showIsLight() bool {
	locks, err := config.ReadLocks(r.folder.Dir)
	return err == nil && len(locks) == 0 || r.host.Broker != nil && r.Step.Hosted && r.skipped == nil
}

func (r *run) announcePlan(document []byte, saved bool) error {
	plan, err := plans.Parse(document)
	if err != nil {
		return err
	}
	if plan.Header, err = plans.ReadHeader(r.PlanFile); err != nil {
		return err
	}
	r.maskPlan(plan)
	meta := views.Meta{Type: "plan_ready", Level: "info", Message: "The plan is ready", Time: time.Now(), Module: "tfrun.ui"}
	r.send(journal.Own, views.PlanReady{Meta: meta, Plan: plan, Saved: saved, LoadDiff: r.diffLoader()})
	return nil
}

// jsonPart drops the warnings that some engines print before a JSON document.
func jsonPart(stdout []byte) []byte {
	if text := string(stdout[:min(len(stdout), 1<<16)]); !strings.HasPrefix(text, "{") {
		if i := strings.Index(text, "\n{"); i >= 0 {
			return stdout[i+1:]
		}
	}
	return stdout
}

func diffFile(plan int) string { return fmt.Sprintf("diff-%d.txt", plan) }

// diffLoader returns the function by which views get the engine's own rendering
// of the plan. The engine is asked once, and only if a view calls it.
func (r *run) diffLoader() func(context.Context) (string, error) {
	planFile, name := r.PlanFile, diffFile(r.plans+1)
	args := r.withVariables("show", "-no-color", planFile)
	if r.ShowSensitive {
		args = r.withVariables("show", "-no-color", "-show-sensitive", planFile)
	}
	// The view's goroutine gets a run of its own, which shares nothing that changes.
	own := &run{host: r.host, folder: r.folder, env: r.env, memo: r.memo, private: r.private, plain: r.plain}
	var once sync.Once
	var diff string
	var failure error
	return func(ctx context.Context) (string, error) {
		once.Do(func() {
			defer r.pump.Excuse()()
			out, err := own.ask(ctx, "show", planFile, args)
			if err != nil || out.Code != 0 {
				failure = views.ErrNoDiff
				return
			}
			if diff = r.secrets.Text(string(out.Stdout)); r.journal != nil && !own.ShowSensitive {
				_ = r.journal.Write(name, []byte(diff)) // a replay can do without
			}
		})
		return diff, failure
	}
}

// recordedDiff is diffLoader for a replay.
func recordedDiff(j *journal.Journal, plan int) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		diff, err := os.ReadFile(j.Path(diffFile(plan)))
		if err != nil {
			return "", views.ErrNoDiff
		}
		return string(diff), nil
	}
}
