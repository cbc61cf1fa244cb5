package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

func TestAnIndexOfVersion1LeadsToTheRun(t *testing.T) {
	home, runs := t.TempDir(), t.TempDir()
	j := create(t, runs, Info{ID: "a"})
	recorded, _ := filepath.Glob("testdata/states-v1/*.json")
	text, err := os.ReadFile(recorded[0])
	if err == nil {
		err = os.CopyFS(home, os.DirFS("testdata"))
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(home, "states-v1", filepath.Base(recorded[0])), bytes.ReplaceAll(text, []byte("/journals/a"), []byte(j.dir)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	env := environ.Env{"TFRUN_STATE_DIR=" + home}
	found := IndexOf("a state", t.TempDir(), env).Outside(Store{Dir: t.TempDir()})
	for other, run := range found {
		if other.ID != "a" || run.Dir != "/infra" || run.DataDir != "/infra/.terraform" {
			t.Errorf("got %s, %+v", other.ID, run)
		}
	}
	if len(found) != 1 || len(IndexOf("another state", t.TempDir(), env).Outside(Store{Dir: t.TempDir()})) != 0 {
		t.Errorf("the state has %d runs, or another state has one", len(found))
	}
}
