package upgrade

import (
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Verdict is what became of a root: its plan's verdict, or why it has none.
type Verdict string

// The verdicts. The first four are those of [plans.Verdict].
const (
	Clean            = Verdict(plans.VerdictClean)
	Drift            = Verdict(plans.VerdictDrift)
	Cosmetic         = Verdict(plans.VerdictCosmetic)
	Changes          = Verdict(plans.VerdictChanges)
	Failed   Verdict = "failed"
	Skipped  Verdict = "skipped"
)

// Result is what an upgrade did. It is never nil. Printing or marshalling it shows no secret.
type Result struct {
	views.Result
	Report
}

// Report is what an upgrade found. Its members join those of the JSON stream's result.
type Report struct {
	// Target is the engine that the roots move to.
	Target command.Engine `json:"target,omitzero"`
	// Roots are in path order, with an entry for each workspace that was looked at.
	Roots []Root `json:"roots"`
	// Edits are those that were written or, without Written, those that would be.
	Edits   []Edit `json:"edits"`
	Written bool   `json:"written"`
}

// Root is the outcome for one workspace of a root module.
type Root struct {
	// Dir is relative to the tree, with forward slashes.
	Dir string `json:"dir"`
	// Variant is set if the root's manifest has variants.
	Variant   string  `json:"variant,omitempty"`
	Verdict   Verdict `json:"verdict"`
	Workspace string  `json:"workspace,omitempty"`
	// Reason says why the root failed or was skipped.
	Reason string `json:"reason,omitempty"`
	// Needs lists the Terraform versions that must apply the root first, in order,
	// when its state is too old for the target.
	Needs []string `json:"needs,omitempty"`

	Planned        plans.Summary        `json:"planned,omitzero"`
	Classification plans.Classification `json:"classification,omitzero"`
	// Diff is the engine's own rendering of a plan that has changes, masked.
	Diff string `json:"diff,omitempty"`
	// Plan is nil for a root that was not planned in this run.
	Plan *plans.Plan `json:"-"`

	// Resumed says that the outcome is that of an earlier, unfinished run.
	Resumed bool `json:"resumed,omitempty"`
	Applied bool `json:"applied,omitempty"`
	// Backup is the copy of the state from before the apply.
	Backup string `json:"backup,omitempty"`

	ErrorKind   diags.Kind        `json:"error_kind,omitempty"`
	Diagnostics diags.Diagnostics `json:"diagnostics,omitempty"`
}

// planned reports whether the root has a plan's verdict.
func (r *Root) planned() bool { return r.Verdict != "" && r.Verdict != Failed && r.Verdict != Skipped }

// Edit is one change to a file.
type Edit struct {
	// File is relative to the tree, with forward slashes.
	File string `json:"file"`
	// Line is zero for a lock file, which the engine rewrites as a whole.
	Line int `json:"line,omitempty"`
	// Old and New are the constraint, the version or the locked providers. Old is empty for a new file.
	Old string `json:"old"`
	New string `json:"new"`
}
