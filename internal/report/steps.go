package report

import (
	"fmt"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/views"
)

// steps is what the events have shown of a run's steps and tries.
type steps struct {
	// first is when the first step began, and open says that the last has not ended.
	first time.Time
	open  bool
	// applied says that an apply step has begun.
	applied bool
	// retried says that there has been a retry. Its first earlierProblems problems are of earlier tries.
	retried         bool
	earlierProblems int
}

// StepFinished tells that the engine has ended, unless an earlier host of the run has.
func (r *Recorder) StepFinished(started, ended time.Time, succeeded bool) {
	if r.steps.open {
		elapsed := max(ended.Sub(started), time.Millisecond)
		r.sendOwn(views.StepFinished{Meta: views.Meta{Time: ended}, Step: string(r.seen.step), Elapsed: elapsed, Succeeded: succeeded})
	}
}

// Retrying tells that a try follows after the wait.
func (r *Recorder) Retrying(try int, wait time.Duration) {
	message := fmt.Sprintf("The failure may pass. Try %d begins in %s.", try, wait)
	r.sendOwn(views.Retrying{Meta: views.Meta{Message: message}, Try: try})
}

// RetriedAnApply reports whether a try has applied, and another was to follow.
func (r *Recorder) RetriedAnApply() bool { return r.steps.retried && r.steps.applied }

// Masked returns err as the run's result would give it.
func (r *Recorder) Masked(err error) error {
	var problems diags.Diagnostics
	problems.AddError(err)
	for i, d := range problems {
		problems[i] = r.maskDiagnostic(d)
	}
	return problems.Err()
}

// observeSteps keeps the result's durations, and what a retry makes of earlier failures.
func (r *Recorder) observeSteps(event views.Event) {
	switch e := event.(type) {
	case views.StepStarted:
		if r.steps.first.IsZero() {
			r.steps.first = e.Time
		}
		r.steps.open = true
		if engine.Step(e.Step) == engine.Apply {
			r.steps.applied = true
			r.excuseEarlierTries()
		}
	case views.StepFinished:
		r.steps.open = false
		r.addDuration(e)
	case views.Retrying:
		r.steps.retried = true
		r.steps.earlierProblems = len(r.seen.problems)
	case views.PlanReady:
		r.result.Changed = r.result.Changed || len(r.result.Completed) > 0
		if !r.steps.applied {
			r.excuseEarlierTries()
		}
	}
}

func (r *Recorder) addDuration(e views.StepFinished) {
	d := &r.result.Durations
	switch engine.Step(e.Step) {
	case engine.Init:
		d.Init += e.Elapsed
	case engine.Plan:
		d.Plan += e.Elapsed
	case engine.Apply:
		d.Apply += e.Elapsed
	}
	d.Total = max(e.Time.Sub(r.steps.first).Truncate(time.Millisecond), e.Elapsed, d.Init+d.Plan+d.Apply)
}

// excuseEarlierTries turns their errors into warnings, once a later try has come as far as they did.
func (r *Recorder) excuseEarlierTries() {
	if !r.steps.retried {
		return
	}
	for i := range r.steps.earlierProblems {
		r.seen.problems[i].Severity = diags.SeverityWarning
		r.seen.problems[i].Cause = nil
	}
	r.result.Failed = nil
}
