package engine

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// ImpliedMirrors lists the folders in which either engine looks for providers
// when its configuration does not say, for a root module in dir. Most do not exist.
func ImpliedMirrors(dir string, env environ.Env) []string {
	home := env.Get("HOME")
	parents := []string{
		filepath.Join(dir, "terraform.d"), filepath.Join(env.Get("PWD"), "terraform.d"), filepath.Join(home, ".terraform.d"),
		filepath.Join(home, "Library/Application Support/io.terraform"), "/Library/Application Support/io.terraform",
	}
	shared := filepath.SplitList(cmp.Or(env.Get("XDG_DATA_DIRS"), "/usr/local/share:/usr/share"))
	for _, data := range append(shared, cmp.Or(env.Get("XDG_DATA_HOME"), filepath.Join(home, ".local/share"))) {
		parents = append(parents, filepath.Join(data, "terraform"), filepath.Join(data, "opentofu"))
	}
	for i, parent := range parents {
		parents[i] = filepath.Join(parent, "plugins")
	}
	return parents
}

// DownloadedSince adds up the archives of providers that engines under env have been fetching since then.
func DownloadedSince(env environ.Env, began time.Time) (bytes int64) {
	temporary := os.DirFS(cmp.Or(env.Get("TMPDIR"), os.TempDir()))
	names, _ := fs.Glob(temporary, "terraform-provider*") // the pattern is well formed
	for _, name := range names {
		if info, err := fs.Stat(temporary, name); err == nil && info.ModTime().After(began) {
			bytes += info.Size()
		}
	}
	return bytes
}
