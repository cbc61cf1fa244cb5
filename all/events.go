package all

import (
	"context"
	"time"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/views"
)

// rootView passes one root's events on to the command's view.
type rootView struct {
	*session
	unit *unit
}

func (v rootView) ShowsDiff() bool {
	view, ok := v.host.View.(views.DiffView)
	return ok && view.ShowsDiff()
}

func (v rootView) Render(ctx context.Context, event views.Event) error {
	if ready, ok := event.(views.PlanReady); ok && v.unit.watched && !ready.Saved {
		v.unit.noteReads(v.session, ready.Plan)
	}
	if v.unit.missed.Load() != nil {
		return nil
	}
	switch e := event.(type) {
	case views.Finished: // RootFinished takes its place
	case views.PlanReady:
		v.sendPlan(ctx, e)
	case views.Diagnostic:
		if v.unit.followsPlan && isFailedLookUp(e.Diagnostic) {
			e.Diagnostic.Severity = diags.SeverityWarning
			e.Meta = views.Meta{Time: e.Time}
		}
		v.events.Send(views.ForRoot(e, v.unit.Name))
	case views.PlannedChange: // whose key may be made up
		v.events.Send(views.ForRoot(views.Unmarshal([]byte(v.unit.guesses.show(string(views.Marshal(e))))), v.unit.Name))
	default:
		v.events.Send(views.ForRoot(event, v.unit.Name))
	}
	return nil
}

// sendPlan minds that a diff can be had only while the root's run waits for Render.
func (v rootView) sendPlan(ctx context.Context, ready views.PlanReady) {
	if ready.Saved || !v.ShowsDiff() {
		v.events.Send(views.ForRoot(ready, v.unit.Name))
		_ = workflow.Flush(ctx, v.events, v.host.ViewTimeout) // the command's end warns of a view that failed
		return
	}
	diff, err := ready.Diff(ctx)
	ready.LoadDiff = func(context.Context) (string, error) { return diff, err }
	v.events.Send(views.ForRoot(ready, v.unit.Name))
}

// begin announces a run of the root, and returns the host with a view for that run.
func (u *unit) begin(s *session, host command.Host, operation string, provisional bool) command.Host {
	u.announceStart(operation, provisional)
	if s.host.View != nil || u.watched {
		host.View = rootView{s, u}
	}
	return host
}

// end makes a run's result the root's outcome, and announces it.
func (u *unit) end(result *command.Result, provisional bool, note string) {
	u.outcome.Status = result.Status
	u.outcome.Result = &result.Result
	u.outcome.Plan = result.Plan
	u.outcome.Provisional = provisional
	u.outcome.Note = note
	u.outcome.NeedsApproval = provisional && u.outcome.NeedsApproval
	u.announce()
}

// fail ends the root with an error that arose before its run. It returns false, for a step to return.
func (u *unit) fail(operation string, err error) bool {
	u.announceStart(operation, false)
	result := resultOf(operation, err, nil)
	u.tell(result.Diagnostics)
	u.end(&command.Result{Result: result}, false, "")
	return false
}

func (u *unit) tell(problems diags.Diagnostics) {
	for _, d := range problems {
		u.events.Send(views.Diagnostic{Meta: u.meta(), Diagnostic: d})
	}
}

func (u *unit) announceStart(operation string, provisional bool) {
	u.events.Send(views.RootStarted{Meta: u.meta(), Operation: operation, Provisional: provisional})
}

func (u *unit) announce() {
	if u.missed.Load() != nil {
		return
	}
	u.events.Send(views.RootFinished{Meta: u.meta(), Result: u.outcome.RootResult})
}

func (u *unit) meta() views.Meta { return views.Meta{Root: u.Name, Time: time.Now()} }
