package clicmd_test

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// folder is a place to run the tfrun program.
type folder struct {
	t   *testing.T
	dir string
	env []string
}

func newFolder(t *testing.T, e testenv.Engine, mainTF string) folder {
	return folder{t, testenv.Dir(t, mainTF), testenv.Env(t, "TFRUN_ENGINE="+e.Path(t))}
}

func (f folder) command(args ...string) *exec.Cmd {
	cmd := exec.Command("tfrun", args...)
	cmd.Dir, cmd.Env = f.dir, f.env
	return cmd
}

// run returns stdout and the exit status.
func (f folder) run(args ...string) (string, int) {
	f.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := f.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		f.t.Fatal(err)
	}
	if stderr.Len() > 0 {
		f.t.Logf("tfrun %v: %s", args, &stderr)
	}
	return stdout.String(), cmd.ProcessState.ExitCode()
}
