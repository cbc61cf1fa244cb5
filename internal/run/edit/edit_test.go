package edit_test

import (
	"os"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/scripted"
	"github.com/tfrun-sdk/tfrun/internal/run/edit"
	"github.com/tfrun-sdk/tfrun/internal/testkit/scriptedrun"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestAPushIsJudgedByTheStateWhenItsEngineIsKilled(t *testing.T) {
	const before, pushed = `{"version": 4, "lineage": "a", "resources": []}`, `{"version": 4, "lineage": "b", "resources": []}`
	for _, left := range []string{before, pushed} {
		path, err := scripted.Install(t.TempDir(), scripted.Script{Calls: []scripted.Call{
			{Command: scripted.Identify, Stdout: []string{`{"type":"version","tofu":"1.11.5"}`}},
			{Command: "state push", Status: scripted.Killed, Files: map[string][]byte{engine.StateFileName: []byte(left)}},
		}})
		if err != nil {
			t.Fatal(err)
		}
		dir := testenv.Dir(t, "")
		testenv.Write(t, dir, engine.StateFileName, before)
		run := scriptedrun.New(t, dir, path)
		prepared, err := run.Prepare(t)
		if err != nil {
			t.Fatal(err)
		}
		editor := edit.Editor{Steps: run.Steps, Record: run.Record, Journal: run.Journal}
		end, err := editor.Run(t.Context(), prepared.Folder, edit.Edit{Kind: engine.StatePush, State: []byte(pushed)})
		if kept, _ := os.ReadFile(end.StateBefore); string(kept) != before {
			t.Errorf("the copy is %q", kept)
		}
		if unknown := diags.CausesOf(err).OutcomeUnknown != nil; unknown != (left == before) || (end.Changed == nil) != unknown {
			t.Errorf("with %s left: %v", left, err)
		}
	}
}
