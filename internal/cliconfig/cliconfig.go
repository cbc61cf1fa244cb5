// Package cliconfig reads the few settings of the engine's own CLI
// configuration that change what tfrun must do.
package cliconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"github.com/tfrun-sdk/tfrun/internal/environ"
)

// Config is the part of the CLI configuration that tfrun needs.
type Config struct {
	// PluginCacheDir is the shared provider cache, or "".
	PluginCacheDir string
	// DevOverrides maps provider source addresses, as written, to folders.
	DevOverrides map[string]string
}

// Load reads the files that the engine would read under env. With an error it
// still returns what the other files said.
func Load(env environ.Env, openTofu bool) (Config, error) {
	c := Config{DevOverrides: map[string]string{}}
	var errs []error
	for _, path := range files(env, openTofu) {
		if err := c.read(path, env); err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("reading %s: %w", path, err))
		}
	}
	if dir := env.Get("TF_PLUGIN_CACHE_DIR"); dir != "" {
		c.PluginCacheDir = dir
	}
	return c, errors.Join(errs...)
}

func files(env environ.Env, openTofu bool) []string {
	for _, name := range []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"} {
		if path := env.Get(name); path != "" {
			return []string{path}
		}
	}
	home, main, dir := env.Get("HOME"), []string{".tofurc", ".terraformrc"}, ".terraform.d"
	if runtime.GOOS == "windows" {
		home, main, dir = env.Get("APPDATA"), []string{"tofu.rc", "terraform.rc"}, "terraform.d"
	}
	candidates := []string{filepath.Join(home, main[1])}
	if openTofu {
		candidates = []string{filepath.Join(home, main[0]), candidates[0]}
		if xdg := env.Get("XDG_CONFIG_HOME"); xdg != "" {
			candidates = append(candidates, filepath.Join(xdg, "opentofu", "tofurc"))
		}
	}
	var paths []string
	for _, path := range candidates {
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
			break
		}
	}
	for _, pattern := range []string{"*.tfrc", "*.tfrc.json"} {
		names, _ := fs.Glob(os.DirFS(filepath.Join(home, dir)), pattern)
		for _, name := range names {
			paths = append(paths, filepath.Join(home, dir, name))
		}
	}
	return paths
}

// read parses HCL 1: the quoted names in dev_overrides are not valid HCL 2.
func (c *Config) read(path string, env environ.Env) error {
	src, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := hcl.ParseBytes(src)
	if err != nil {
		return err
	}
	var settings struct {
		PluginCacheDir string `hcl:"plugin_cache_dir"`
	}
	if err := hcl.DecodeObject(&settings, file); err != nil {
		return err
	}
	if c.PluginCacheDir == "" {
		c.PluginCacheDir = os.Expand(settings.PluginCacheDir, env.Get)
	}
	ast.Walk(file.Node, func(n ast.Node) (ast.Node, bool) {
		if item, ok := n.(*ast.ObjectItem); ok && len(item.Keys) > 0 && item.Keys[len(item.Keys)-1].Token.Value() == "dev_overrides" {
			err = errors.Join(err, hcl.DecodeObject(&c.DevOverrides, item.Val))
		}
		return n, true
	})
	return err
}
