// Package statedir finds the folder in which tfrun keeps what it cannot make again, or must not share.
package statedir

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Variable names the folder.
const Variable = "TFRUN_STATE_DIR"

// Find returns the folder, and whether the environment chose it. A user who has no home
// that can be written, or whose home is within the folder to avoid, gets a temporary one.
func Find(env environ.Env, avoid string) (dir string, chosen bool, err error) {
	if dir := cmp.Or(env.Get(Variable), os.Getenv(Variable)); dir != "" {
		return dir, true, nil
	}
	base := os.Getenv("XDG_STATE_HOME")
	if home, err := os.UserHomeDir(); err == nil && !filepath.IsAbs(base) {
		base = filepath.Join(home, ".local", "state")
	}
	dir = filepath.Join(base, "tfrun")
	if filepath.IsAbs(dir) && !files.Within(avoid, files.Physical(dir)) && makePrivate(dir) == nil {
		return dir, false, nil
	}
	dir = filepath.Join(os.TempDir(), fmt.Sprint("tfrun-state-", os.Getuid()))
	return dir, false, makePrivate(dir)
}
