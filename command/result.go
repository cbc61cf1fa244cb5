package command

import (
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Result is what a run did. It is never nil, and after a failure it still lists
// what finished. Printing or marshalling it shows no secret.
type Result struct {
	views.Result
	// Plan is nil when the run ended before it had one, or a remote service made it.
	Plan *plans.Plan `json:"plan,omitempty"`
}

// observe keeps the result up to date with an event. A result is made from its
// events alone, so a run and a later attach to it cannot disagree.
func (r *run) observe(event views.Event) {
	result := &r.result
	switch e := event.(type) {
	case views.Version:
		r.opened = true
	case views.StepStarted:
		r.applying = e.Step == "apply"
	case views.Diagnostic:
		r.problems.Add(e.Diagnostic)
	case views.PlanReady:
		result.Plan, result.Planned, result.Changed = e.Plan, e.Plan.Summary(), e.Plan.HasChanges()
		found := e.Plan.Classify(plans.Noise{})
		result.Verdict, result.Noise = found.Verdict, found.Noise
		r.plans++
	case views.ChangeSummary:
		if result.Plan == nil && (e.Operation == "plan" || !result.Changed) {
			result.Planned, result.Changed = e.Summary, e.Summary != plans.Summary{}
		}
	case views.Outputs:
		for _, action := range e.Actions {
			result.Changed = result.Changed || result.Plan == nil && action != plans.NoOp
		}
	case views.Progress:
		if r.applying && e.Phase == views.PhaseApply {
			r.observeOperation(e)
		}
	}
}

func (r *run) observeOperation(e views.Progress) {
	operation := views.Operation{Address: e.Resource.Address, Action: e.Action, ID: e.ID}
	switch {
	case e.Stage == views.StageErrored:
		r.result.Failed = append(r.result.Failed, operation)
	case e.Stage == views.StageComplete && e.Action != plans.Read && e.Action != plans.NoOp:
		r.result.Completed = append(r.result.Completed, operation)
	}
}
