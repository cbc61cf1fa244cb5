package fleet

import (
	"errors"
	"fmt"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Phase is how far a root has come.
type Phase string

// The phases of a run that goes on.
const (
	Planning         Phase = "planning"
	WaitingForLock   Phase = "waiting_for_lock"
	AwaitingApproval Phase = "awaiting_approval"
	Applying         Phase = "applying"
)

// The phases that end a run.
const (
	Applied   Phase = "applied"
	Unchanged Phase = "unchanged"
	// Drifted means that a drift check's plan has changes.
	Drifted Phase = "drifted"
	// Planned means that a preview's plan has changes, or is provisional.
	Planned   Phase = "planned"
	Declined  Phase = "declined"
	Failed    Phase = "failed"
	Cancelled Phase = "cancelled"
	// Skipped means that the root was not started. Status.Error says why.
	Skipped Phase = "skipped"
)

// Done reports whether the phase ends a run.
func (p Phase) Done() bool {
	return p != Planning && p != WaitingForLock && p != AwaitingApproval && p != Applying
}

func (p Phase) succeeded() bool {
	return p == Applied || p == Unchanged || p == Drifted || p == Planned
}

// Run identifies one run of a root.
type Run struct {
	// WorkflowID is what [WorkflowID] gives.
	WorkflowID string `json:"workflow_id"`
	// RunID is Temporal's. Empty means the latest run.
	RunID string `json:"run_id,omitempty"`
}

// Status is where one run of a root stands.
type Status struct {
	Root string `json:"root"`
	Run
	Phase Phase `json:"phase"`
	// Changes counts what the latest plan does, and Drift the instances that it
	// found changed outside the engine.
	Changes plans.Summary `json:"changes,omitzero"`
	Drift   int           `json:"drift,omitempty"`
	// Commit is what the latest plan was made from.
	Commit string `json:"commit,omitempty"`
	// Plan is set while a plan awaits approval.
	Plan *Plan `json:"plan,omitempty"`
	// Preview has the diff of a root that is Planned, until that state's next preview.
	Preview *Plan `json:"preview,omitempty"`
	// Provisional says that a preview rests on placeholders for outputs that do not exist yet.
	Provisional bool `json:"provisional,omitempty"`
	// DecidedBy is the By of the latest plan's decision.
	DecidedBy string `json:"decided_by,omitempty"`
	// Machine is where the latest plan or apply ran.
	Machine string `json:"machine,omitempty"`
	// Progress is the latest heartbeat. Only [Client.Status] fills it.
	Progress *Progress `json:"progress,omitempty"`
	// Lost lists the applies whose end is unknown.
	Lost []Loss `json:"lost,omitempty"`

	ErrorKind diags.Kind `json:"error_kind,omitempty"`
	// Error says in short why the run did not succeed, or what lock it waits for.
	Error string `json:"error,omitempty"`
}

// Plan identifies a saved plan in the store.
type Plan struct {
	// ID is what a [Decision] must name. No two plans have the same.
	ID  string `json:"id"`
	Key string `json:"key"`
	// SHA256 is the hash of the plan file, and DiffSHA256 of its diff.
	SHA256     string `json:"sha256"`
	DiffSHA256 string `json:"diff_sha256,omitempty"`
}

// DecisionSignal is the signal that takes a [Decision] to a root's workflow.
const DecisionSignal = "tfrun.decision"

// Decision approves or declines one plan. One that names another plan is ignored.
type Decision struct {
	PlanID  string `json:"plan_id"`
	Approve bool   `json:"approve"`
	// By is recorded as it is given. Who may decide is for Temporal's authorisation.
	By string `json:"by,omitempty"`
}

// Progress is what an activity's heartbeat carries.
type Progress struct {
	// Step is "init", "plan" or "apply", and empty before the engine starts.
	Step string `json:"step,omitempty"`
	// Started and Ended count the step's operations on resources.
	Started int `json:"started"`
	Ended   int `json:"ended"`
}

// Loss is an apply whose machine did not come back. It may have done any part
// of its plan, and the state may lack what it created.
type Loss struct {
	Machine string `json:"machine"`
	PlanID  string `json:"plan_id"`
	// Progress is the last that was heard of it.
	Progress Progress `json:"progress"`
}

// Result is how one run of a root ended.
type Result struct {
	Status
	// Diagnostics are masked and shortened, and quote no source.
	Diagnostics diags.Diagnostics `json:"diagnostics,omitempty"`
	Errors      diags.Causes      `json:"errors,omitzero"`
	// Outputs holds those that Root.Publish names.
	Outputs plans.Outputs `json:"outputs,omitempty"`
}

// Err is nil if the run succeeded. errors.As finds the types of package diags in
// it, and errors.Is finds context.Canceled and views.ErrDeclined.
func (r Result) Err() error {
	status := views.Failed
	switch {
	case r.Phase.succeeded():
		return nil
	case r.Phase == Declined:
		status = views.Declined
	case r.Phase == Cancelled:
		status = views.Cancelled
	}
	return views.Result{Status: status, Diagnostics: r.Diagnostics, ErrorKind: r.ErrorKind, Errors: r.Errors}.Err()
}

// Report is how a rollout ended.
type Report struct {
	// Roots is in the order of the request, without the read-only ones.
	Roots []Status `json:"roots"`
}

// Err names the roots that did not succeed. [Client.Result] has each one's typed error.
func (r Report) Err() error {
	var errs []error
	for _, root := range r.Roots {
		if !root.Phase.succeeded() {
			errs = append(errs, errors.New(views.SafeLine(fmt.Sprintf("%s: %s: %s", root.Root, root.Phase, root.Error))))
		}
	}
	return errors.Join(errs...)
}
