package views

import (
	"context"
	"errors"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Status is how a run ended.
type Status string

// The statuses.
const (
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	// Declined means that the plan was not approved, and nothing was changed.
	Declined Status = "declined"
	// Running is the status of a run that has no result yet. It never ends a stream.
	Running Status = "running"
)

// ErrDeclined is the error of a run whose plan was not approved.
var ErrDeclined = errors.New("the plan was not approved")

// Result is what a run did. Its JSON form is the "result" of the stream's last line.
type Result struct {
	Status Status `json:"status"`
	// Operation is the command, such as "plan", "apply" or "destroy".
	Operation string `json:"operation,omitempty"`
	RunID     string `json:"run_id,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// Commit is the git commit that many roots were planned at, if they are in a checkout.
	Commit string `json:"commit,omitempty"`
	// Replayed says that an earlier command began the run, and that this one only gives its result.
	Replayed bool `json:"replayed,omitempty"`
	// ExitCode is the engine's convention: 0, 1, or 2 under -detailed-exitcode.
	ExitCode int `json:"exit_code"`

	// Changed says that the plan has changes, if only of outputs.
	Changed bool          `json:"changed"`
	Planned plans.Summary `json:"planned"`
	// Verdict is the plan's under the run's noise rules. Drift lists what changed outside
	// the engine, with the attributes, and Noise the drift that does not count. All
	// are empty for a run that has no plan to read.
	Verdict plans.Verdict   `json:"verdict,omitempty"`
	Drift   []plans.Finding `json:"drift,omitempty"`
	Noise   []plans.Finding `json:"noise,omitempty"`
	// Unchecked counts the instances that -minimal-refresh did not check for drift.
	Unchecked int `json:"unchecked,omitempty"`
	// Completed and Failed list the operations of the apply, in the order that
	// they ended. They are filled however the run ends. Completed has the imports first and the forgets last.
	Completed []Operation `json:"completed,omitempty"`
	Failed    []Operation `json:"failed,omitempty"`
	// Outputs is filled by a successful apply.
	Outputs plans.Outputs `json:"outputs,omitempty"`

	// Unlogged says why an apply had no log of its operations, from which to rebuild the state had its engine been killed.
	Unlogged string `json:"unlogged,omitempty"`
	// Repairs is filled by a recover, with one entry for each run that needed it.
	Repairs []Repair `json:"repairs,omitempty"`

	// Tests is filled by a test, however it ends.
	Tests []TestFile `json:"tests,omitempty"`
	// StateBefore is a private copy of the state before a command that edits it.
	StateBefore string `json:"state_before,omitempty"`

	// DeclineReason is the approver's reason, if it gave one.
	DeclineReason string `json:"decline_reason,omitempty"`
	// Durations is zero for a run that started no step.
	Durations Durations `json:"durations,omitzero"`

	// PlanFile is where the plan was saved, and StateOut where -state-out put the state.
	PlanFile string `json:"plan_file,omitempty"`
	StateOut string `json:"state_out,omitempty"`
	// BundleFile is where a plan was saved as a bundle, and BundleDigest is what an approval of that can name.
	BundleFile   string `json:"bundle_file,omitempty"`
	BundleDigest string `json:"bundle_digest,omitempty"`

	Diagnostics diags.Diagnostics `json:"diagnostics,omitempty"`
	// ErrorKind is set when the run failed, and when a cancelled run needs attention.
	ErrorKind diags.Kind   `json:"error_kind,omitempty"`
	Errors    diags.Causes `json:"errors,omitzero"`
}

// Operation is a create, update, delete, import or forget of one instance, or the invoking of an action.
type Operation struct {
	Address string       `json:"address"`
	Action  plans.Action `json:"action"`
	ID      string       `json:"id,omitempty"`
}

// Repair is what a recover did about one earlier run.
type Repair struct {
	RunID string `json:"run_id"`
	// Unlocked says that the run's lock was released, and Pushed that its state was saved.
	Unlocked bool `json:"unlocked,omitempty"`
	Pushed   bool `json:"pushed,omitempty"`
	// StateBefore is a private copy of the state before the push, if there was one.
	StateBefore string `json:"state_before,omitempty"`
	// Restored lists the finished operations, which the state now has. Tainted names the
	// objects among them that failed part-way, or whose provisioners had not finished.
	Restored []Operation `json:"restored,omitempty"`
	Tainted  []string    `json:"tainted,omitempty"`
	// Unknown lists the operations that were under way, and may or may not have taken effect.
	Unknown []UnknownOperation `json:"unknown,omitempty"`
	// Missing lists the objects that were created, and that the state lacks since it could not be rebuilt.
	Missing []diags.Unrecorded `json:"missing,omitempty"`
}

// UnknownOperation is an operation whose end nobody saw.
type UnknownOperation struct {
	Address string       `json:"address"`
	Action  plans.Action `json:"action,omitempty"`
	// Name is what to look for at the provider, such as `bucket = "logs"`, if the plan has that.
	Name string `json:"name,omitempty"`
}

// NewResult gives the result of an operation that ended with these diagnostics:
// failed if any is an error, cancelled if the context's end caused one, and
// otherwise succeeded.
func NewResult(operation string, problems diags.Diagnostics) Result {
	r := Result{Status: Succeeded, Operation: operation, Diagnostics: problems.Folded().Sorted()}
	err := problems.Err()
	if err == nil {
		return r
	}
	r.Status = Failed
	r.ExitCode = 1
	r.ErrorKind = diags.KindOf(err)
	r.Errors = diags.CausesOf(err)
	if errors.Is(err, context.Canceled) {
		r.Status = Cancelled
		if r.ErrorKind == diags.KindUnknown {
			r.ErrorKind = ""
		}
	}
	return r
}

// Err returns the run's error, or nil if it succeeded. It is the same for a
// result that was read back from JSON: errors.As finds the types of package
// diags, and errors.Is finds context.Canceled and [ErrDeclined].
func (r Result) Err() error {
	switch r.Status {
	case Succeeded:
		return nil
	case Declined:
		if r.DeclineReason != "" {
			return &DeclinedError{Reason: r.DeclineReason}
		}
		return ErrDeclined
	}
	cause := r.Errors.Err()
	if r.Status == Cancelled {
		cause = errors.Join(cause, context.Canceled)
	}
	problems := slices.Clone(r.Diagnostics)
	if !problems.HasErrors() {
		problems.Fail(nil, "The run did not succeed", "Its status is "+string(r.Status)+".")
	}
	first := slices.IndexFunc(problems, func(d diags.Diagnostic) bool { return d.Severity != diags.SeverityWarning })
	problems[first].Cause = errors.Join(cause, problems[first].Cause)
	return &diags.Error{Diagnostics: problems}
}
