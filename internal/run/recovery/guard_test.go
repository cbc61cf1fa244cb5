package recovery_test

import (
	"testing"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/recovery"
	"github.com/tfrun-sdk/tfrun/internal/testkit/scriptedrun"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestAnUnsavedStateStopsOnlyAnApplyInItsWorkspace(t *testing.T) {
	run := scriptedrun.Chain(t)
	if err := run.Journal.Write(journal.KeptState, []byte(`{"version": 4}`)); err != nil {
		t.Fatal(err)
	}
	earlier := []recovery.Earlier{{Journal: run.Journal, Result: views.Result{Workspace: "prod"}}}
	for _, c := range []struct {
		workspace         string
		applying, refused bool
	}{{"prod", true, true}, {"prod", false, false}, {"staging", true, false}} {
		if told := recovery.Check(earlier, run.Preparer.Options.Folder, backend.Backend{Workspace: c.workspace}, c.applying); len(told) != 1 || told.HasErrors() != c.refused {
			t.Errorf("%+v: %v", c, told)
		}
	}
}
