package engine

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// CLIConfigFiles lists the files of the engine's own configuration under env. Some may not exist.
func CLIConfigFiles(env environ.Env, openTofu bool) []string {
	if path := cmp.Or(env.Get(EnvCLIConfig), env.Get("TERRAFORM_CONFIG")); path != "" {
		return []string{path}
	}
	home, tofuFile, terraformFile, dir := env.Get("HOME"), ".tofurc", ".terraformrc", ".terraform.d"
	if runtime.GOOS == "windows" {
		home, tofuFile, terraformFile, dir = env.Get("APPDATA"), "tofu.rc", "terraform.rc", "terraform.d"
	}
	dir = filepath.Join(home, dir)
	candidates := []string{filepath.Join(home, terraformFile)}
	if openTofu {
		candidates = []string{filepath.Join(home, tofuFile), candidates[0]}
	}
	if xdg := env.Get("XDG_CONFIG_HOME"); openTofu && xdg != "" && runtime.GOOS != "windows" {
		candidates = append(candidates, filepath.Join(xdg, "opentofu", "tofurc"))
		if !files.Exists(dir) {
			dir = filepath.Join(xdg, "opentofu")
		}
	}
	var paths []string
	if i := slices.IndexFunc(candidates, files.Exists); i >= 0 {
		paths = append(paths, candidates[i])
	}
	for _, pattern := range []string{"*.tfrc", "*.tfrc.json"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// TokensInEnv returns the tokens of TF_TOKEN_ variables, by host name.
func TokensInEnv(env environ.Env) map[string]string {
	tokens := map[string]string{}
	for name, token := range env.Map() {
		if host, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok {
			tokens[strings.NewReplacer("__", "-", "_", ".").Replace(host)] = token
		}
	}
	return tokens
}

// InstallationRules returns the variables that decide which packages an engine accepts.
func InstallationRules(env environ.Env) environ.Env {
	return env.Without(func(name string) bool {
		return !strings.HasPrefix(name, "OPENTOFU_ENFORCE_") && !strings.HasPrefix(name, "TF_PLUGIN_CACHE_")
	})
}

// ChecksKeyExpiry reports whether a package that the engine accepted before may be refused only because time has passed.
func ChecksKeyExpiry(env environ.Env) bool {
	return env.Get("OPENTOFU_ENFORCE_GPG_EXPIRATION") == "true"
}
