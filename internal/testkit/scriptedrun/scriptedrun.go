// Package scriptedrun gives the test of one stage the parts of a run, around a scripted engine.
package scriptedrun

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/tfruntest"
)

// Run is an apply that has begun, and has done nothing yet.
type Run struct {
	account.Teller
	Preparer prepare.Preparer
}

// New returns a run of the engine in dir.
func New(t *testing.T, dir, engine string) Run {
	t.Helper()
	j, _, err := journal.Store{Dir: t.TempDir()}.Create(journal.Info{ID: "run", Operation: journal.Apply, Started: time.Now()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.Release)
	record := report.NewRecorder(t.Context(), journal.Apply, nil, time.Second)
	steps := step.NewSupervisor(record, nil, nil)
	steps.Journal = j
	teller := account.Teller{Steps: steps, Record: record, Journal: j}
	return Run{teller, prepare.Preparer{
		Options: prepare.Options{Folder: project.Folder{Dir: dir, Env: testenv.Env(t)}, Engine: engine},
		Steps:   steps, Record: record, Publish: teller.Publish, Hosted: steps.Hosted, Private: j.Private(), AtEnd: t.Cleanup,
	}}
}

// Chain returns a run of testdata/cases/chain, whose script has its first apply.
func Chain(t *testing.T, faults ...tfruntest.Fault) Run {
	t.Helper()
	return New(t, testenv.Case(t, "chain"), tfruntest.Engine(t, filepath.Join(testenv.Root(), "tfruntest", "testdata", "chain-1.json"), faults...))
}

// End ends the run with a stage's error, which may be nil, and returns all that it has told.
func (r Run) End(t *testing.T, err error) diags.Diagnostics {
	r.Record.Fail(err)
	r.Record.Conclude(t.Context())
	return r.Record.Close(t.Context()).Diagnostics
}

// Prepare prepares the folder for a plan with the variables.
func (r Run) Prepare(t *testing.T, vars ...arguments.Var) (prepare.Prepared, error) {
	return r.Preparer.ByConfig(t.Context(), prepare.ToChange(nil, vars, arguments.State{}, arguments.Backend{}))
}
