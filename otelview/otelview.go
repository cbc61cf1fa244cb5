// Package otelview traces runs with OpenTelemetry. It is a package of its own,
// so that other hosts do not link that library.
package otelview

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// New returns a view that makes a span for the run, under the span in the context
// given to Run. Below it is one for each step, and below a step one for each of
// its operations. Spans have their events' times, so those of an attach are the
// run's own. The view serves one run at a time.
func New(provider trace.TracerProvider) views.View {
	return &view{tracer: provider.Tracer("github.com/tfrun-sdk/tfrun/otelview")}
}

type view struct {
	tracer trace.Tracer
	// run is nil between runs, and step between steps.
	run, step trace.Span
	// operations holds those that have not ended. Deposed objects share an address.
	operations map[operation][]trace.Span
}

type operation struct {
	address string
	action  plans.Action
}

func (v *view) Render(ctx context.Context, event views.Event) error {
	at := event.Header().Time
	if v.run == nil {
		_, v.run = v.tracer.Start(ctx, "tfrun", trace.WithTimestamp(at))
		v.operations = map[operation][]trace.Span{}
	}
	switch e := event.(type) {
	case views.Version:
		v.run.SetAttributes(
			attribute.String("tfrun.run_id", e.RunID),
			attribute.String("tfrun.engine", e.Engine),
			attribute.String("tfrun.engine.version", e.EngineVersion),
		)
	case views.StepStarted:
		v.endStep(at)
		_, v.step = v.tracer.Start(trace.ContextWithSpan(ctx, v.run), e.Step, trace.WithTimestamp(at))
	case views.StepFinished:
		if v.step != nil && !e.Succeeded {
			v.step.SetStatus(codes.Error, e.Message)
		}
		v.endStep(at)
	case views.Progress:
		if e.IsOperation() {
			v.progress(ctx, e)
		}
	case views.Retrying:
		v.run.AddEvent(e.Message, trace.WithTimestamp(at))
	case views.Diagnostic:
		if e.Diagnostic.Severity == diags.SeverityError {
			v.run.AddEvent(e.Message, trace.WithTimestamp(at), trace.WithAttributes(attribute.String("tfrun.address", e.Diagnostic.Address)))
		}
	case views.Finished:
		v.endStep(at)
		v.endRun(e.Result, at)
	}
	return nil
}

func (v *view) progress(ctx context.Context, e views.Progress) {
	key := operation{e.Resource.Address, e.Action}
	open := v.operations[key]
	switch {
	case e.Stage == views.StageStart:
		parent := cmp.Or(v.step, v.run) // a recorded JSON stream has no steps
		// The address is left out of the name, since tracing backends group by name.
		_, span := v.tracer.Start(trace.ContextWithSpan(ctx, parent), string(e.Action)+" "+e.Resource.Type, trace.WithTimestamp(e.Time),
			trace.WithAttributes(attribute.String("tfrun.address", e.Resource.Address), attribute.String("tfrun.action", string(e.Action))))
		v.operations[key] = append(open, span)
	case e.Stage != views.StageProgress && len(open) > 0:
		if e.Stage == views.StageErrored {
			open[0].SetStatus(codes.Error, e.Message)
		}
		open[0].End(trace.WithTimestamp(e.Time))
		v.operations[key] = open[1:]
	}
}

func (v *view) endStep(at time.Time) {
	for _, open := range v.operations {
		for _, span := range open {
			span.SetStatus(codes.Error, "The engine never told how the operation ended")
			span.End(trace.WithTimestamp(at))
		}
	}
	clear(v.operations)
	if v.step != nil {
		v.step.End(trace.WithTimestamp(at))
		v.step = nil
	}
}

func (v *view) endRun(result views.Result, at time.Time) {
	v.run.SetName("tfrun " + result.Operation)
	v.run.SetAttributes(
		attribute.String("tfrun.status", string(result.Status)),
		attribute.String("tfrun.workspace", result.Workspace),
		attribute.Bool("tfrun.replayed", result.Replayed),
		attribute.Int("tfrun.planned.add", result.Planned.Add),
		attribute.Int("tfrun.planned.change", result.Planned.Change),
		attribute.Int("tfrun.planned.remove", result.Planned.Remove),
	)
	if result.DeclineReason != "" {
		v.run.SetAttributes(attribute.String("tfrun.decline_reason", result.DeclineReason))
	}
	if result.Status == views.Failed {
		v.run.SetStatus(codes.Error, string(result.ErrorKind))
	}
	v.run.End(trace.WithTimestamp(at))
	v.run = nil
}
