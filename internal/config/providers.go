package config

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/tfrun-sdk/tfrun/internal/textfile"
)

// LockFileName is the dependency lock file of a root module.
const LockFileName = ".terraform.lock.hcl"

// BuiltInProvider is the provider inside the engine, which is never installed.
const BuiltInProvider = "terraform.io/builtin/terraform"

// ProviderAddress completes a source, such as "aws" or "hashicorp/aws", with the
// engine's default registry and namespace.
func ProviderAddress(source string, openTofu bool) string {
	registry := "registry.terraform.io/"
	if openTofu {
		registry = "registry.opentofu.org/"
	}
	source = strings.ToLower(source)
	switch slashes := strings.Count(source, "/"); {
	case source == "terraform":
		return BuiltInProvider
	case slashes == 0:
		return registry + "hashicorp/" + source
	case slashes == 1:
		return registry + source
	}
	return source
}

// ProviderAddress gives the full address that a local name stands for in m.
func (m *Module) ProviderAddress(localName string, openTofu bool) string {
	if source := m.Requirements[localName].Source; source != "" {
		return ProviderAddress(source, openTofu)
	}
	return ProviderAddress(localName, openTofu)
}

// Providers maps each provider that the tree needs installed to its version constraints.
func (t *Tree) Providers(openTofu bool) map[string][]string {
	needed := map[string][]string{}
	for _, m := range t.Modules {
		need := func(localName string, constraints ...string) {
			address := m.ProviderAddress(localName, openTofu)
			needed[address] = append(needed[address], constraints...)
		}
		for name, r := range m.Requirements {
			if need(name); r.Version != "" {
				need(name, r.Version)
			}
		}
		for _, name := range m.ProviderConfigs {
			need(name)
		}
		for _, r := range m.Resources {
			need(r.Provider)
		}
	}
	delete(needed, BuiltInProvider)
	return needed
}

// Locked is a provider's entry in the lock file.
type Locked struct {
	Address string   `hcl:"address,label"`
	Version string   `hcl:"version"`
	Hashes  []string `hcl:"hashes,optional"`
	Rest    hcl.Body `hcl:",remain"`
}

// InstallDir is where init puts the provider's package for this platform.
func (l Locked) InstallDir(dataDir string) string {
	return filepath.Join(dataDir, "providers", filepath.FromSlash(l.Address), l.Version, runtime.GOOS+"_"+runtime.GOARCH)
}

// ReadLocks reads a root module's lock file, by provider address. A missing
// file locks nothing.
func ReadLocks(dir string) (map[string]Locked, error) {
	src, err := textfile.Read(filepath.Join(dir, LockFileName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ParseLocks(src)
}

// ParseLocks reads the text of a lock file, by provider address.
func ParseLocks(src []byte) (map[string]Locked, error) {
	file, problems := textfile.Parse(src, LockFileName, false)
	if problems.HasErrors() {
		return nil, problems
	}
	var content struct {
		Providers []Locked `hcl:"provider,block"`
		Rest      hcl.Body `hcl:",remain"`
	}
	if problems := gohcl.DecodeBody(file.Body, nil, &content); problems.HasErrors() {
		return nil, problems
	}
	locks := map[string]Locked{}
	for _, l := range content.Providers {
		locks[l.Address] = l
	}
	return locks, nil
}
