package report

import (
	"cmp"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Result is what a run did. It converts to command.Result.
type Result struct {
	views.Result
	Plan *plans.Plan `json:"plan,omitempty"`
}

// Conclusion is what a command has learned that no event carries. Its fields are those of [views.Result].
type Conclusion struct {
	// Status is empty unless the run was declined or goes on.
	Status                   views.Status
	Workspace, DeclineReason string
	// Changed is nil unless the command knows better than the events.
	Changed                         *bool
	ExitCode                        int
	PlanFile, StateOut, StateBefore string
	BundleFile, BundleDigest        string
	Outputs                         plans.Outputs
	Unlogged                        string
	Repairs                         []views.Repair
}

// Complete adds to the result what the conclusion has.
func (r *Recorder) Complete(end Conclusion) {
	result := &r.result
	result.Status = cmp.Or(end.Status, result.Status)
	result.Workspace = cmp.Or(result.Workspace, end.Workspace)
	result.DeclineReason = cmp.Or(r.Secrets.Text(end.DeclineReason), result.DeclineReason)
	result.ExitCode = cmp.Or(end.ExitCode, result.ExitCode)
	result.PlanFile = cmp.Or(end.PlanFile, result.PlanFile)
	result.BundleFile = cmp.Or(end.BundleFile, result.BundleFile)
	result.BundleDigest = cmp.Or(end.BundleDigest, result.BundleDigest)
	result.StateOut = cmp.Or(end.StateOut, result.StateOut)
	result.StateBefore = cmp.Or(end.StateBefore, result.StateBefore)
	result.Unlogged = cmp.Or(r.Secrets.Text(end.Unlogged), result.Unlogged)
	for _, repair := range end.Repairs {
		result.Repairs = append(result.Repairs, r.maskRepair(repair))
	}
	if end.Changed != nil {
		result.Changed = *end.Changed
	}
	if end.Outputs != nil {
		result.Outputs = end.Outputs
	}
}

// settle gives the result the status that the run's problems imply, unless it was declined.
func (r *Result) settle(problems diags.Diagnostics) {
	end := views.NewResult(r.Operation, problems)
	r.Diagnostics = end.Diagnostics
	r.ErrorKind, r.Errors = end.ErrorKind, end.Errors
	r.Status = cmp.Or(r.Status, end.Status)
	if r.Status != views.Succeeded {
		r.ExitCode = 1
	}
}

// seen is what the events so far have shown, besides the result.
type seen struct {
	opened   bool
	step     engine.Step
	plans    int
	problems diags.Diagnostics
	// replayed holds the offsets in the current step's stream that an earlier host recorded.
	replayed map[int64]bool
}

// Step is the step that began last.
func (r *Recorder) Step() engine.Step { return r.seen.step }

// Plans counts the plans that have been announced.
func (r *Recorder) Plans() int { return r.seen.plans }

// Problems returns the masked diagnostics so far.
func (r *Recorder) Problems() diags.Diagnostics { return r.seen.problems }

// observe keeps the result up to date with an event. A result is made from its
// events, so a run and a later attach to it cannot disagree.
func (r *Recorder) observe(event views.Event) {
	result := &r.result
	switch e := event.(type) {
	case views.Version:
		r.seen.opened = true
	case views.StepStarted:
		r.seen.step = engine.Step(e.Step)
		r.seen.replayed = nil
	case views.Diagnostic:
		r.seen.problems.Add(e.Diagnostic)
	case views.PlanReady:
		if e.Plan.Header.Errored && !e.Saved {
			break // the part of a failed plan is for views, and must not pass for the plan
		}
		r.seen.plans++
		result.Plan = e.Plan
		result.Planned = e.Plan.Summary()
		result.Unchecked = e.Plan.Unchecked
		result.Changed = e.Plan.HasChanges()
		found := e.Plan.Classify(plans.Noise{})
		result.Verdict = found.Verdict
		result.Drift = found.Drift
		result.Noise = found.Noise
	case views.ChangeSummary:
		if result.Plan == nil && (engine.Step(e.Operation) == engine.Plan || !result.Changed) {
			result.Planned = e.Summary
			result.Changed = e.Summary != plans.Summary{}
		}
	case views.Outputs:
		for _, action := range e.Actions {
			result.Changed = result.Changed || result.Plan == nil && action != plans.NoOp
		}
	case views.Progress:
		if r.seen.step != engine.Apply || !e.IsOperation() {
			return
		}
		operation := views.Operation{Address: e.Resource.Address, Action: e.Action, ID: e.ID}
		if e.Stage == views.StageErrored {
			result.Failed = append(result.Failed, operation)
		} else if engine.Completes(e) {
			result.Completed = append(result.Completed, operation)
		}
	}
}

// AddRemote adds to the result what only a remote service's log has told.
func (r *Recorder) AddRemote(run *engine.RemoteRun) {
	result := &r.result
	result.Changed = result.Changed || run.Changed
	result.Planned = cmp.Or(run.Planned, result.Planned)
	result.Completed = append(result.Completed, r.maskOperations(run.Completed)...)
	result.Failed = append(result.Failed, r.maskOperations(run.Failed)...)
}

// AddStateOperations adds an apply's imports and forgets, of which the engine's
// stream says nothing. After a failure they are those that the state shows.
func (r *Recorder) AddStateOperations(succeeded bool, after *state.State) {
	if r.result.Plan == nil {
		return
	}
	inState := map[string]bool{}
	if !succeeded {
		for _, instance := range after.Instances() {
			inState[r.Secrets.Address(instance.Address.String())] = true // no two addresses have one mask
		}
	}
	var imports, forgets []views.Operation
	for _, c := range r.result.Plan.Changes {
		if c.Importing && (succeeded || inState[c.Address]) {
			imports = append(imports, views.Operation{Address: c.Address, Action: plans.Import, ID: c.ImportID})
		}
		gone := c.Action == plans.Forget && c.Deposed == "" && !inState[c.Address]
		if (c.Action == plans.Forget || c.Action == plans.CreateAndForget) && (succeeded || gone) {
			forgets = append(forgets, views.Operation{Address: c.Address, Action: plans.Forget})
		}
	}
	others := slices.DeleteFunc(r.result.Completed, func(o views.Operation) bool { return o.Action == plans.Import || o.Action == plans.Forget })
	r.result.Completed = slices.Concat(imports, others, forgets)
}

// Unconfirmed lists the planned changes for which the result has no end.
func (r *Recorder) Unconfirmed() (addresses []string) {
	if r.result.Plan == nil {
		return nil
	}
	ends := map[string]int{}
	for _, o := range slices.Concat(r.result.Completed, r.result.Failed) {
		ends[o.Address]++
	}
	for _, c := range r.result.Plan.Changes {
		needed := map[plans.Action]int{plans.Create: 1, plans.Update: 1, plans.Delete: 1, plans.Replace: 2, plans.CreateAndForget: 1}[c.Action]
		if ends[c.Address] < needed {
			addresses = append(addresses, c.Address)
		}
		ends[c.Address] -= needed // a deposed object has the same address
	}
	return addresses
}
