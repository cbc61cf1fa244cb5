package sandbox

import (
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// No pinned provider has archive_file, so its argument is moved into an output for the engine to evaluate.
func TestAnArchiveIsWrittenInTheCopy(t *testing.T) {
	t.Parallel()
	const opening = "data \"archive_file\" \"a\" {\noutput_path"
	for path, want := range map[string]string{
		`"/tr.ee/a.zip"`: "/copy/tr.ee/a.zip", `abspath("/copy/tr.ee/a.zip")`: "/copy/tr.ee/a.zip", `"/tr.ee2/a.zip"`: "/tr.ee2/a.zip",
	} {
		src := Disguise{"/copy", "/tr.ee", "/tr.ee"}.File([]byte(opening+" = "+path+"\n}\n"), "main.tf")
		dir, env := testenv.Dir(t, "output \"a\" {\nvalue"+string(src[len(opening):])), testenv.Env(t)
		testenv.OpenTofu.Run(t, dir, env, "apply", "-auto-approve")
		if got := testenv.OpenTofu.Run(t, dir, env, "output", "-raw", "a"); got != want {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}
