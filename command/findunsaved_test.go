package command_test

import (
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestFindUnsavedState(t *testing.T) {
	for name, unsaved := range map[string]bool{"errored.tfstate": true, "app/prod.errored.tfstate": true, "terraform.tfstate": false} {
		dir, want := t.TempDir(), ""
		testenv.Write(t, dir, name, "{}")
		if unsaved {
			want = filepath.Join(dir, name)
		}
		if got, err := command.FindUnsavedState(dir); got != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
