package command_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfrun-sdk/tfrun/command"
)

// The fixture is the user's state folder as 57c2ae9 left it, with the run of a folder that had this mark.
func TestReleasedJournalFoldersFollowTheMark(t *testing.T) {
	home := t.TempDir()
	must(t, os.CopyFS(home, os.DirFS("testdata/journal-folders/57c2ae9")))
	t.Setenv("XDG_STATE_HOME", home)
	t.Setenv("TFRUN_STATE_DIR", "")
	dir := t.TempDir()
	must(t, unix.Setxattr(dir, "user.tfrun.folder", []byte("J3VHRDA3KYAC225XMJ73T25L2P"), 0))

	result, err := command.Attach{Host: command.Host{Dir: dir, Env: []string{}}, ID: "first"}.Run(t.Context())
	if err != nil || len(result.Completed) != 1 {
		t.Errorf("the run gives %v, %v", result.Completed, err)
	}
}
