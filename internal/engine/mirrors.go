package engine

import (
	"cmp"
	"path/filepath"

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
