package run

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// request is what a run was asked to do. It is part of the journal's format. A part that could not
// be read is left out. So are ephemeral variables and the backend's credentials, which a retry may renew.
type request struct {
	journal.Request
	OpenTofu bool `json:"opentofu,omitempty"`
}

// indifferentFlags change how a run goes or looks, and not what it does.
var indifferentFlags = []string{"auto-approve", "run-id", "parallelism", "lock", "lock-timeout", "reconfigure", "migrate-state", "force-copy", "minimal-refresh"}

// describeRequest takes variables that are nil if the root module does not parse.
func describeRequest(salt string, wants setup, variables *inputs.Variables, settings inputs.BackendConfig) journal.Request {
	r := journal.NewRequest(salt)
	viewFlags := new(arguments.View).Flags()
	for _, f := range wants.flags {
		ofView := slices.ContainsFunc(viewFlags, func(v arguments.Flag) bool { return v.Name == f.Name })
		if !ofView && !slices.Contains(indifferentFlags, f.Name) {
			r.Add("-"+f.Name, slices.Sorted(slices.Values(f.Given())))
		}
	}
	if wants.plan != nil {
		r.Add("the saved plan", fmt.Sprintf("%x", sha256.Sum256(wants.plan.Content)))
	} else if wants.planPath == "" {
		r.Add("the saved plan", nil)
	}
	if wants.planPath != "" {
		return r // which has its own values and backend
	}
	if len(settings.Files) > 0 {
		r.Add("the backend's settings", engine.WithoutCredentials(settings.Settings()))
	}
	if variables != nil {
		r.AddVariables(variables.Effective())
	}
	return r
}

// noteRequest stores the request of a run whose id a host chose, before its first event.
func noteRequest(s *session, wants setup, p prepared, settings inputs.BackendConfig) {
	if wants.runID == "" {
		return
	}
	r := request{Request: describeRequest(rand.Text(), wants, p.variables, settings), OpenTofu: p.project.OpenTofu}
	_ = s.journal.Store(journal.RequestFile, jsontree.Marshal(r)) // on a full disk, no step begins either
}

// checkSameRequest refuses to give a run's result for a command that asks for something else.
func checkSameRequest(ctx context.Context, host Host, j *journal.Journal, wants setup) error {
	// A run that began a moment ago has yet to note its request. One of format 1 never did.
	for j.Format > 1 && !j.Has(journal.RequestFile) && !j.Finished() && ctx.Err() == nil && !j.TryOwn() {
		time.Sleep(pollInterval / 5)
	}
	defer j.Release()
	var first request
	if json.Unmarshal(j.Load(journal.RequestFile), &first) != nil {
		if j.Has(journal.RequestFile) {
			return damagedJournal(fmt.Errorf("%w, so it cannot be told whether this is the same command", journal.ErrDamaged))
		}
		return nil
	}

	var variables *inputs.Variables
	if snapshot := project.Open(host.Folder).Snapshot(first.OpenTofu); !snapshot.RootMistakes.HasErrors() {
		variables, _ = inputs.ReadVariables(snapshot.Root, host.Env, wants.init.Vars, &redact.Set{})
	}
	settings, _ := inputs.ReadBackendConfig(host.Dir, wants.init.Backend.Config)
	if wants.planPath != "" {
		wants.plan, _ = inputs.ReadPlan(host.Dir, wants.planPath) // a host may remove a plan once it is applied
	}
	differing := first.Differences(describeRequest(first.Salt, wants, variables, settings))
	if differing == "" {
		return nil
	}
	return report.InvalidArguments("The run id is taken", "Run %q of this folder differs from this command in: %s. Choose a new id, or see that run with `tfrun attach %[1]s`.",
		j.ID, differing)
}
