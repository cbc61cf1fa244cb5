package htmlview

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// run is what the page shows of one run. html/template escapes all of it.
type run struct {
	Version      views.Version
	Plan         *plans.Plan
	Diff         []diffPart
	Totals       views.Totals
	NeverStarted []views.TrackedOperation
	// Slowest is the chain among the Spans that took the time.
	Spans, Slowest []span
	Result         views.Result
	// root is empty unless the command is over many.
	root    string
	tracker views.Tracker
	// running indexes the spans that have not ended.
	running map[work]int
}

// work tells apart the two halves of a replacement.
type work struct {
	Address string
	Action  plans.Action
}

// span is one operation of the apply.
type span struct {
	work
	// Outcome is "complete", "errored" or "unfinished".
	Outcome    string
	Start, End time.Time
	// Left and Width are percentages of the whole apply.
	Left, Width float64
}

func (s span) Took() time.Duration { return s.End.Sub(s.Start).Round(time.Millisecond) }

// Counts words the plan's counts.
func (r *run) Counts() string {
	return cmp.Or(views.RootResult{Result: &views.Result{Planned: r.Plan.Summary()}}.Changes(), "no changes")
}

// Render takes the events of the one run.
func (r *run) Render(ctx context.Context, event views.Event) error {
	if err := r.tracker.Render(ctx, event); err != nil {
		return err
	}
	switch e := event.(type) {
	case views.Version:
		r.Version = e
	case views.PlanReady:
		diff, err := e.Diff(ctx)
		r.Plan = e.Plan
		r.Diff = partsOf(r.root, diff)
		if !errors.Is(err, views.ErrNoDiff) {
			return err
		}
	case views.Progress:
		if e.IsOperation() {
			r.track(e)
		}
	case views.Finished:
		r.Result = e.Result
		r.Totals = r.tracker.Totals()
		r.NeverStarted = slices.DeleteFunc(r.tracker.Operations(), func(o views.TrackedOperation) bool {
			return o.State != views.OperationNeverStarted
		})
		r.layOut(e.Time)
		r.Slowest = slowestChain(r.Spans, r.Plan)
	}
	return nil
}

func (r *run) track(e views.Progress) {
	key := work{e.Resource.Address, e.Action}
	i, started := r.running[key]
	switch {
	case e.Stage == views.StageStart:
		if r.running == nil {
			r.running = map[work]int{}
		}
		r.running[key] = len(r.Spans)
		r.Spans = append(r.Spans, span{work: key, Outcome: "unfinished", Start: e.Time})
	case started && e.Stage != views.StageProgress:
		r.Spans[i].Outcome = string(e.Stage)
		r.Spans[i].End = e.Time
		delete(r.running, key)
	}
}

// layOut places the spans on one scale. Those that never ended last until the run did.
func (r *run) layOut(end time.Time) {
	var first, last time.Time
	for i := range r.Spans {
		s := &r.Spans[i]
		if s.End.IsZero() {
			s.End = end
		}
		if first.IsZero() || s.Start.Before(first) {
			first = s.Start
		}
		if s.End.After(last) {
			last = s.End
		}
	}
	percent := float64(max(last.Sub(first), time.Millisecond)) / 100
	for i := range r.Spans {
		s := &r.Spans[i]
		s.Left = float64(s.Start.Sub(first)) / percent
		s.Width = float64(s.End.Sub(s.Start)) / percent
	}
}
