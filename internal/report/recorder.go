// Package report is the one way out for what a run has to say. A [Recorder]
// masks each event, and gives it to the journal, the result and the view.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Own is the offset of an event that is not a line of the engine's stream.
const Own = -1

// afterGap is journal.AfterGap, and gap how far the sequence then jumps: past any event that a consumer may have seen.
const afterGap, gap = -2, 1_000_000_000

// Journal stores masked events, each with its offset in the engine's stream.
type Journal interface {
	Append(offset int64, event []byte) error
}

// Recorder takes one run's events, from one goroutine.
type Recorder struct {
	Masker
	// Journal is nil for a run that keeps none, and Engine until one is found.
	Journal Journal
	Engine  *engine.Engine
	// Revealed holds the outputs whose sensitive values the view is to get. The journal never gets them.
	Revealed plans.Outputs
	// Replaying says that an earlier command began the run. The view is told so, and the journal is not.
	Replaying bool
	// After is the sequence number of the last event that the view has had already.
	After    int64
	sequence int64

	// result follows the events.
	result      Result
	view        *pump.Pump
	viewTimeout time.Duration
	// viewFailed says that the view's failure has been reported.
	viewFailed bool
	journalErr error
	seen       seen
	steps      steps
}

// NewRecorder returns a recorder for the view, which may be nil. One call of the
// view may keep the run waiting for viewTimeout.
func NewRecorder(ctx context.Context, operation string, view views.View, viewTimeout time.Duration) *Recorder {
	r := &Recorder{Masker: NewMasker(), view: pump.New(ctx, view), viewTimeout: viewTimeout}
	r.result.Operation = operation
	return r
}

// Identify says which run the events are of.
func (r *Recorder) Identify(id, operation string) {
	r.result.RunID = id
	r.result.Operation = operation
}

// SoFar returns the result as the events have made it so far.
func (r *Recorder) SoFar() Result { return r.result }

// Log tells of what tfrun itself is doing.
func (r *Recorder) Log(format string, args ...any) {
	r.sendOwn(views.Log{Meta: views.Meta{Message: r.Secrets.Text(fmt.Sprintf(format, args...))}})
}

// LogAfterGap is Log for a run whose last events may have been lost.
func (r *Recorder) LogAfterGap(message string) {
	r.send(afterGap, asReplayed(views.Log{Meta: views.Meta{Message: message}}))
}

// StepStarted tells that the engine begins a step.
func (r *Recorder) StepStarted(step engine.Step) { r.sendOwn(views.StepStarted{Step: string(step)}) }

// BrokerSkipped tells why a step runs without the broker.
func (r *Recorder) BrokerSkipped(step engine.Step, reason string) {
	r.sendOwn(views.BrokerSkipped{Step: string(step), Reason: r.Secrets.Text(reason)})
}

// PlanReady masks the plan and announces it.
func (r *Recorder) PlanReady(plan *plans.Plan, saved bool, loadDiff func(context.Context) (string, error)) {
	// Marking more as sensitive could change the verdict, so that is taken first.
	var verdict plans.Verdict
	r.learnFromPlan(plan)
	r.maskEdits(plan)
	if !r.Secrets.Empty() {
		verdict = plan.Classify(plans.Noise{}).Verdict
		r.maskPlan(plan)
	}
	meta := views.Meta{Type: "plan_ready", Level: "info", Message: "The plan is ready", Time: time.Now(), Module: "tfrun.ui"}
	r.send(Own, views.PlanReady{Meta: meta, Plan: plan, Saved: saved, LoadDiff: loadDiff})
	r.result.Verdict = cmp.Or(verdict, r.result.Verdict)
}

// FromEngine sends a line of the engine's stream, unless an earlier host of the run has.
func (r *Recorder) FromEngine(line engine.Line) {
	if r.seen.replayed[line.Offset] {
		return
	}
	event := r.maskEvent(line.Event)
	if outputs, ok := event.(views.Outputs); ok && r.Revealed != nil {
		// The event's Raw stays masked, and so do the values that were given as secrets.
		revealed := maps.Clone(r.Revealed)
		for name, output := range revealed {
			output.Value, _ = output.Value.Reveal()
			revealed[name] = output
		}
		outputs.Values = r.MaskOutputs(revealed)
		event = outputs
	}
	r.send(line.Offset, event)
}

// Warn reports one warning.
func (r *Recorder) Warn(summary, detail string) {
	r.Report(diags.Diagnostic{Severity: diags.SeverityWarning, Summary: summary, Detail: detail})
}

// Check reports problems that are only warnings. If any is an error it returns
// them all instead, for the end of the run to report.
func (r *Recorder) Check(problems diags.Diagnostics) error {
	if problems.HasErrors() {
		return &diags.Error{Diagnostics: problems}
	}
	r.Report(problems...)
	return nil
}

// Report masks and sends diagnostics, less those that the run has sent already,
// as it has when both steps warn or when another host got part of the way.
func (r *Recorder) Report(problems ...diags.Diagnostic) {
	key := func(d diags.Diagnostic) string { return string(d.Severity) + d.String() }
	sent := map[string]int{}
	for i, d := range r.seen.problems {
		sent[key(d)] = i
	}
	var masked diags.Diagnostics
	for _, d := range problems {
		masked.Add(r.maskDiagnostic(d))
	}
	for _, d := range masked.Folded() {
		if i, ok := sent[key(d)]; ok {
			r.seen.problems[i].Cause = d.Cause // which a journal does not keep
			continue
		}
		event := views.Diagnostic{Diagnostic: d}
		if r.Engine != nil {
			event.Module = r.Engine.Name + ".ui"
		}
		event.Meta = asReplayed(event).Header()
		r.send(Own, event)
	}
}

// Fail reports the error that a stage returned, and nothing for nil.
func (r *Recorder) Fail(err error) {
	var problems diags.Diagnostics
	_, described := err.(*diags.Error) //nolint:errorlint // a wrapper's own text would be lost
	if !described && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		problems.Add(Cancellation(err))
	} else {
		problems.AddError(err)
	}
	r.Report(problems...)
}

// Cancellation is the error of a run that was stopped on request.
func Cancellation(cause error) diags.Diagnostic {
	return diags.Diagnostic{Severity: diags.SeverityError, Summary: "The run was cancelled", Cause: errors.Join(cause, context.Canceled)}
}

// InvalidArguments is the error of a command that refuses what it was given. The detail is a format.
func InvalidArguments(summary, detail string, args ...any) error {
	return diags.Failure(&diags.InvalidArgumentsError{}, summary, fmt.Sprintf(detail, args...))
}

// Replay passes on an event from the run's journal.
func (r *Recorder) Replay(offset int64, event views.Event) {
	r.deliver(offset, event)
	if r.seen.replayed == nil {
		r.seen.replayed = map[int64]bool{}
	}
	r.seen.replayed[offset] = true
}

// asReplayed gives an event the form that a replay will give it.
func asReplayed(event views.Event) views.Event { return views.Unmarshal(views.Marshal(event)) }

func (r *Recorder) sendOwn(event views.Event) { r.send(Own, asReplayed(event)) }

// send takes a masked event. The first of a run is preceded by the version event.
func (r *Recorder) send(offset int64, event views.Event) {
	if !r.seen.opened {
		r.seen.opened = true
		version := views.Version{RunID: r.result.RunID}
		if e := r.Engine; e != nil {
			version.Engine, version.EngineVersion, version.UI = e.Name, e.Version, e.UI
		}
		r.sendOwn(version)
	}
	// After one failure nothing more is written, so that what the journal has is the run's beginning.
	if r.Journal != nil && r.journalErr == nil {
		r.journalErr = r.Journal.Append(offset, views.Marshal(event))
	}
	r.deliver(offset, event)
}

func (r *Recorder) deliver(offset int64, event views.Event) {
	r.sequence++
	if offset == afterGap {
		r.sequence += gap
	}
	if last, ok := event.(views.Finished); ok && r.Replaying {
		last.Result.Replayed = true
		r.result.Result = last.Result
		last.Raw = nil
		event = asReplayed(last)
	}
	r.observe(event)
	r.observeSteps(event)
	r.observeTests(event)
	if r.sequence > r.After {
		r.view.Send(numbered(event, r.sequence))
	}
}

// numbered returns a copy with the sequence number. Every kind of event embeds views.Meta.
func numbered(event views.Event, sequence int64) views.Event {
	copied := reflect.New(reflect.TypeOf(event)).Elem()
	copied.Set(reflect.ValueOf(event))
	copied.FieldByName("Meta").Addr().Interface().(*views.Meta).Sequence = sequence
	return copied.Interface().(views.Event)
}

// WaitForView returns once the view has shown every event, or has been blocked
// for too long. That is reported when the run ends.
func (r *Recorder) WaitForView(ctx context.Context) { _ = r.view.Flush(ctx, r.viewTimeout) }

// ExcuseView stops the view's clock, while it waits for tfrun, until done is
// called. Any goroutine may call it.
func (r *Recorder) ExcuseView() (done func()) { return r.view.Excuse() }

// Conclude gives the result its status, from the problems, unless it has one. Only [Recorder.Finish] may follow.
func (r *Recorder) Conclude(ctx context.Context) {
	// The view gets a moment to fetch the diff while the plan still exists. A view
	// that is blocked must not keep the journal open.
	_ = r.view.Flush(ctx, min(r.viewTimeout, 2*time.Second))
	if err := r.view.Err(); err != nil {
		r.viewFailed = true
		r.Report(ViewWarning(err))
	}
	if r.journalErr != nil {
		r.Warn("The run's journal is incomplete", r.journalErr.Error())
	}
	r.result.settle(r.seen.problems)
}

// Finish sends the last event, and returns its line.
func (r *Recorder) Finish() []byte {
	last := asReplayed(views.Finished{Result: r.result.Result})
	r.send(Own, last)
	return last.Header().Raw
}

// WarnAfterwards gives the result a warning that is too late for the view.
func (r *Recorder) WarnAfterwards(summary, detail string) { r.result.Diagnostics.Warn(summary, detail) }

// Close waits for the view, and returns the result, with a warning if the view has failed.
func (r *Recorder) Close(ctx context.Context) *Result {
	result := r.result // a copy, so that a host's result does not keep the recorder alive
	err := cmp.Or(r.view.Flush(ctx, r.viewTimeout), r.view.Err())
	if err != nil && !r.viewFailed {
		result.Diagnostics.Add(r.maskDiagnostic(ViewWarning(err)))
	}
	r.view.Close()
	return &result
}

// ViewWarning is what a view that has failed costs a run.
func ViewWarning(err error) diags.Diagnostic {
	return diags.Diagnostic{Severity: diags.SeverityWarning, Summary: "The view failed", Detail: fmt.Sprintf("The run was not affected. The cause: %s.", err)}
}
