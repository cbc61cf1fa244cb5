package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"html/template"
	"os"
	"time"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

//go:embed report.html
var page string

// reporter is an ordinary view, which would work in a host's own process too.
type reporter struct {
	path string
	run  run
}

// run is what the page shows. html/template escapes all of it.
type run struct {
	Version views.Version
	Plan    *plans.Plan
	Diff    string
	Spans   []span
	Result  views.Result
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

func (r *reporter) Render(ctx context.Context, event views.Event) error {
	switch e := event.(type) {
	case views.Version:
		r.run = run{Version: e}
	case views.PlanReady:
		diff, err := e.Diff(ctx)
		if r.run.Plan, r.run.Diff = e.Plan, diff; !errors.Is(err, views.ErrNoDiff) {
			return err
		}
	case views.Progress:
		if e.Phase == views.PhaseApply {
			r.run.track(e)
		}
	case views.Finished:
		r.run.Result = e.Result
		r.run.layOut(e.Time)
		return r.write()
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
		r.Spans[i].Outcome, r.Spans[i].End = string(e.Stage), e.Time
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
		s.Left, s.Width = float64(s.Start.Sub(first))/percent, float64(s.End.Sub(s.Start))/percent
	}
}

func (r *reporter) write() error {
	t, err := template.New("report").Parse(page)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := t.Execute(&html, r.run); err != nil {
		return err
	}
	return os.WriteFile(r.path, html.Bytes(), 0o600)
}
