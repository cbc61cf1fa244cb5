package command

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/journal"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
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
	plan, err := plans.Parse(document)
	if !r.check(err) {
		return false
	}
	if plan.Header, err = plans.ReadHeader(r.PlanFile); !r.check(err) {
		return false
	}
	r.maskPlan(plan)
	meta := views.Meta{Type: "plan_ready", Level: "info", Message: "The plan is ready", Time: time.Now(), Module: "tfrun.ui"}
	r.send(journal.Own, views.PlanReady{Meta: meta, Plan: plan, Saved: saved, LoadDiff: r.diffLoader()})
	return true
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

// maskPlan marks as sensitive whatever holds a secret. The engine loses its own
// marks wherever a provider copies a value from one attribute to another.
func (r *run) maskPlan(plan *plans.Plan) {
	for _, c := range plan.Changes {
		r.secrets.Add(retiredSecrets(c)...)
	}
	if r.secrets.Empty() {
		return
	}
	for _, changes := range [][]plans.Change{plan.Changes, plan.Drift, plan.Outputs} {
		for i := range changes {
			c := &changes[i]
			c.Before, c.After = c.Before.Conceal(r.secrets.Holds), c.After.Conceal(r.secrets.Holds)
			c.Address, c.PreviousAddress, c.ImportID = r.secrets.Address(c.Address), r.secrets.Address(c.PreviousAddress), r.secrets.Text(c.ImportID)
			for _, path := range c.ReplacePaths {
				for j := range path {
					path[j] = r.secrets.Text(path[j])
				}
			}
		}
	}
}

// retiredSecrets gives the sensitive values that a change does away with. They
// were given to an earlier run, so this one knows them from nowhere else.
func retiredSecrets(c plans.Change) (retired []string) {
	const shortest = 8 // a short one is more likely a setting that was marked along with a secret
	if !c.Before.IsSensitive() {
		return nil
	}
	tree := func(v plans.Value) any {
		text, _ := v.MarshalJSON()
		parsed, _ := jsontree.Parse(text)
		return parsed
	}
	before, _ := c.Before.Reveal()
	after, _ := c.After.Reveal()
	// A value is sensitive if the masked form has fewer of it than the real one.
	hidden := map[string]int{}
	for _, leaf := range jsontree.Leaves(tree(before)) {
		hidden[leaf]++
	}
	for _, leaf := range jsontree.Leaves(tree(c.Before)) {
		hidden[leaf]--
	}
	for _, leaf := range jsontree.Leaves(tree(after)) {
		delete(hidden, leaf)
	}
	for leaf, count := range hidden {
		if count > 0 && len(leaf) >= shortest {
			retired = append(retired, leaf)
		}
	}
	return retired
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
