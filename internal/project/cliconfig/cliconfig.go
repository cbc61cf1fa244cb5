// Package cliconfig reads the few settings of the engine's own CLI
// configuration that change what tfrun must do.
package cliconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Config is the part of the CLI configuration that tfrun needs.
type Config struct {
	// PluginCacheDir is the shared provider cache, or "".
	PluginCacheDir string
	// DevOverrides maps provider source addresses, as written, to folders.
	DevOverrides map[string]string
	// Methods lists the blocks of provider_installation. It is nil if there is no such block.
	Methods []Method
	// Tokens holds the tokens of credentials blocks, and Services those of host blocks, by host name.
	Tokens   map[string]string
	Services map[string]map[string]any
	// HasHelper says that a program gives the credentials of the other hosts.
	HasHelper bool
}

// Load reads the files that the engine would read under env. With an error it
// still returns what the other files said.
func Load(env environ.Env, openTofu bool) (Config, error) {
	c := Config{DevOverrides: map[string]string{}, Tokens: map[string]string{}, Services: map[string]map[string]any{}}
	var errs []error
	for _, path := range engine.CLIConfigFiles(env, openTofu) {
		if err := c.read(path, env); err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("reading %s: %w", path, err))
		}
	}
	if dir := env.Get(engine.EnvPluginCache); dir != "" {
		c.PluginCacheDir = dir
	}
	return c, errors.Join(errs...)
}

// read parses HCL 1: the quoted names in dev_overrides are not valid HCL 2.
func (c *Config) read(path string, env environ.Env) error {
	src, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The parser recurses. No real file has this many brackets in all, so none need be matched.
	if bytes.Count(src, []byte("["))+bytes.Count(src, []byte("{")) > textfile.MaxChain {
		return textfile.ErrTooDeep
	}
	file, err := hcl.ParseBytes(src)
	if err != nil {
		return err
	}
	var settings struct {
		PluginCacheDir string                    `hcl:"plugin_cache_dir"`
		Credentials    map[string]map[string]any `hcl:"credentials"`
		Helpers        map[string]map[string]any `hcl:"credentials_helper"`
		Hosts          map[string]*struct {
			Services map[string]any `hcl:"services"`
		} `hcl:"host"`
	}
	if err := hcl.DecodeObject(&settings, file); err != nil {
		return err
	}
	if c.PluginCacheDir == "" {
		c.PluginCacheDir = os.Expand(settings.PluginCacheDir, env.Get)
	}
	c.HasHelper = c.HasHelper || len(settings.Helpers) > 0
	for host, credentials := range settings.Credentials {
		c.Tokens[host], _ = credentials["token"].(string)
	}
	for host, block := range settings.Hosts {
		c.Services[host] = block.Services
	}
	err = c.readInstallation(file)
	ast.Walk(file.Node, func(n ast.Node) (ast.Node, bool) {
		if item, ok := n.(*ast.ObjectItem); ok && len(item.Keys) > 0 && item.Keys[len(item.Keys)-1].Token.Value() == "dev_overrides" {
			err = errors.Join(err, hcl.DecodeObject(&c.DevOverrides, item.Val))
		}
		return n, true
	})
	return err
}
