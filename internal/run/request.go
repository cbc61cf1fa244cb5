package run

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/views"
)

// request is what a run was asked to do. It is part of the journal's format. A part that could not
// be read is left out. So are ephemeral variables and the backend's credentials, which a retry may renew.
type request struct {
	journal.Request
	OpenTofu bool `json:"opentofu,omitempty"`
	// Files holds the other files that the configuration names, as the run left them. It may have written some.
	Files code.Digests `json:"files,omitempty"`

	journal *journal.Journal
	// snapshot is nil until the folder has been read, and for a saved plan.
	snapshot *project.Snapshot
}

// indifferentFlags change how a run goes or looks, and not what it does.
var indifferentFlags = []string{"auto-approve", "run-id", "parallelism", "lock", "lock-timeout", "reconfigure", "migrate-state", "force-copy", "minimal-refresh", "bundle-top"}

// describeRequest takes a folder that has been read, whose backend may not be set up yet.
func describeRequest(salt string, wants prepare.Wants, p prepare.Prepared) journal.Request {
	r := journal.NewRequest(salt)
	viewFlags := new(arguments.View).Flags()
	for _, f := range wants.Flags {
		ofView := slices.ContainsFunc(viewFlags, func(v arguments.Flag) bool { return v.Name == f.Name })
		if !ofView && !slices.Contains(indifferentFlags, f.Name) {
			r.Add("-"+f.Name, slices.Sorted(slices.Values(f.Given())))
		}
	}
	if wants.Plan != nil {
		digest := wants.Plan.BundleDigest
		if digest == "" {
			digest, _ = wants.Plan.SHA256() // that of a part is no plan's, and the apply reports the error
		}
		r.Add("the saved plan", digest)
	} else if wants.PlanPath == "" {
		r.Add("the saved plan", nil)
	}
	if wants.PlanPath != "" {
		return r // which has its own values and backend
	}
	r.Add("the configuration", code.Configuration(p.Project))
	if id := p.Backend.State; id.Known() {
		if files.Within(files.Physical(p.Project.Dir), id.Place) { // it follows a rename of the folder, as the runs do
			id.Place, _ = filepath.Rel(files.Physical(p.Project.Dir), id.Place)
		}
		r.Add("the state", id)
	}
	if p.Variables != nil {
		r.AddVariables(p.Variables.Effective())
	}
	return r
}

// note stores the request before the run's first event. It is nil for a run whose id no host chose.
func (r *request) note(wants prepare.Wants, p prepare.Prepared) {
	if r == nil {
		return
	}
	r.Request = describeRequest(rand.Text(), wants, p)
	r.OpenTofu = p.Project.OpenTofu
	_ = r.journal.Store(journal.RequestFile, jsontree.Marshal(r)) // on a full disk, no step begins either
	if wants.PlanPath == "" {
		r.snapshot = p.Project
	}
}

// noteNamedFiles completes the stored request once the run has done its work.
func (r *request) noteNamedFiles() {
	if r.snapshot == nil {
		return
	}
	r.Files = r.Keyed(code.Of(r.snapshot.Folder, code.Named(r.snapshot)))
	if len(r.Files) > 0 {
		_ = r.journal.Store(journal.RequestFile, jsontree.Marshal(r)) // the earlier one stays
	}
}

// freeForRetry lets an id be used again if its run has ended without success, and changed nothing.
func freeForRetry(ctx context.Context, host Host, journals journal.Runs, id string) {
	if id == "" {
		return
	}
	j, err := journals.Open(id)
	if err != nil || j.Format == 1 { // whose results do not tell which steps began
		return
	}
	settle(ctx, host, j)
	if !changedNothing(j.StoredResult()) || !j.TryOwn() {
		return
	}
	defer j.Release()
	if changedNothing(j.StoredResult()) { // and is still that run, now that nobody else can free it
		_ = journals.Unname(j) // if this fails, the command attaches
	}
}

// changedNothing reports whether a run that did not succeed is sure to have left everything as it was.
func changedNothing(r views.Result) bool {
	if r.Status == views.Succeeded || r.Status == views.Running || r.Errors.OutcomeUnknown != nil || r.Errors.StateNotSaved != nil {
		return false
	}
	refused := r.Errors.StateLocked != nil || r.Errors.StalePlan != nil
	return len(r.Completed)+len(r.Failed)+len(r.Tests) == 0 && (r.Durations.Apply == 0 || refused)
}

// checkSameRequest refuses to give a run's result for a command that asks for something else.
func checkSameRequest(ctx context.Context, preparer prepare.Preparer, j *journal.Journal, wants prepare.Wants) error {
	// A run that began a moment ago has yet to note its request. One of format 1 never did.
	for j.Format > 1 && !j.Has(journal.RequestFile) && !j.Finished() && ctx.Err() == nil && !j.TryOwn() {
		time.Sleep(journal.PollInterval / 5)
	}
	defer j.Release()
	var first request
	if json.Unmarshal(j.Load(journal.RequestFile), &first) != nil {
		if j.Has(journal.RequestFile) {
			return account.DamagedJournal(fmt.Errorf("%w, so it cannot be told whether this is the same command", journal.ErrDamaged))
		}
		return nil
	}

	host := preparer.Options
	p, given := preparer.Peek(ctx, wants, first.OpenTofu)
	if wants.PlanPath != "" {
		wants.Plan, _ = inputs.ReadPlan(host.Bounds, host.Dir, wants.PlanPath) // a host may remove a plan once it is applied
	}
	now := describeRequest(first.Salt, wants, p)
	if len(given.Files) > 0 { // 57c2ae9 stored this in place of the state
		now.Add("the backend's settings", engine.WithoutCredentials(given.Settings()))
	}
	differing := first.Differences(now)
	for path, digest := range first.Keyed(code.Of(host.Folder, slices.Collect(maps.Keys(first.Files)))) {
		if differing == "" && first.Files[path] != "" && digest != first.Files[path] {
			differing = "the file " + path
		}
	}
	if differing == "" {
		return nil
	}
	return report.InvalidArguments("The run id is taken", "Run %q of this folder differs from this command in: %s. Choose a new id, or see that run with `tfrun attach %[1]s`.",
		j.ID, differing)
}
