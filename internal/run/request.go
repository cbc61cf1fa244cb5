package run

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// request is what a run was asked to do, as keyed hashes. It is part of the journal's format.
type request struct {
	Salt     string `json:"salt"`
	OpenTofu bool   `json:"opentofu,omitempty"`
	// Parts is keyed by the words for each part, such as `variable "size"`. One that
	// could not be read is left out. So are ephemeral variables and the backend's
	// credentials, which a retry may renew.
	Parts map[string][]byte `json:"parts"`
}

// indifferentFlags change how a run goes or looks, and not what it does.
var indifferentFlags = []string{"auto-approve", "run-id", "parallelism", "lock", "lock-timeout", "reconfigure", "migrate-state", "force-copy", "minimal-refresh"}

func (r request) add(part string, value any) {
	mac := hmac.New(sha256.New, []byte(r.Salt))
	mac.Write(jsontree.Marshal(value))
	r.Parts[part] = mac.Sum(nil)
}

// describeRequest takes variables that are nil if the root module does not parse.
func describeRequest(salt string, wants setup, variables *inputs.Variables, settings inputs.BackendConfig) request {
	r := request{Salt: salt, Parts: map[string][]byte{}}
	viewFlags := new(arguments.View).Flags()
	for _, f := range wants.flags {
		ofView := slices.ContainsFunc(viewFlags, func(v arguments.Flag) bool { return v.Name == f.Name })
		if !ofView && !slices.Contains(indifferentFlags, f.Name) {
			r.add("-"+f.Name, slices.Sorted(slices.Values(f.Given())))
		}
	}
	if wants.plan != nil {
		r.add("the saved plan", fmt.Sprintf("%x", sha256.Sum256(wants.plan.Content)))
	} else if wants.planPath == "" {
		r.add("the saved plan", nil)
	}
	if wants.planPath != "" {
		return r // which has its own values and backend
	}
	if len(settings.Files) > 0 {
		r.add("the backend's settings", engine.WithoutCredentials(settings.Settings()))
	}
	if variables != nil {
		for name, value := range variables.Effective() {
			r.add(fmt.Sprintf("variable %q", name), value)
		}
	}
	return r
}

// noteRequest stores the request of a run whose id a host chose, before its first event.
func noteRequest(s *session, wants setup, p prepared, settings inputs.BackendConfig) {
	if wants.runID == "" {
		return
	}
	r := describeRequest(rand.Text(), wants, p.variables, settings)
	r.OpenTofu = p.project.OpenTofu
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
	again := describeRequest(first.Salt, wants, variables, settings)

	var differing []string
	for _, part := range slices.Sorted(maps.Keys(again.Parts)) {
		if before, known := first.Parts[part]; known && !hmac.Equal(before, again.Parts[part]) {
			differing = append(differing, part)
		}
	}
	if differing == nil {
		return nil
	}
	return invalidArguments("The run id is taken", "Run %q of this folder differs from this command in: %s. Choose a new id, or see that run with `tfrun attach %[1]s`.",
		j.ID, strings.Join(differing, ", "))
}
