package config

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// BuiltInProvider is the provider inside the engine, which is never installed.
const BuiltInProvider = "terraform.io/builtin/terraform"

// ProviderAddress completes a source, such as "aws" or "hashicorp/aws", with the
// engine's default registry and namespace.
func ProviderAddress(source string, openTofu bool) string {
	if strings.EqualFold(source, "terraform") {
		return BuiltInProvider
	}
	if !strings.Contains(source, "/") {
		source = "hashicorp/" + source
	}
	if strings.Count(source, "/") == 1 {
		source = engine.Registry(openTofu) + "/" + source
	}
	address, err := tfaddr.ParseProviderSource(source)
	if err != nil {
		return source // the engine reports it
	}
	return address.String()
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
		need := func(localName, constraint string) {
			address := m.ProviderAddress(localName, openTofu)
			constraints := needed[address]
			if constraint != "" {
				constraints = append(constraints, constraint)
			}
			needed[address] = constraints
		}
		for name, r := range m.Requirements {
			need(name, r.Version)
		}
		for _, block := range m.ProviderConfigs {
			need(block.Name, block.Version)
		}
		for _, r := range m.Resources {
			need(r.Provider, "")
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

// ParseLocks reads the text of a lock file, by provider address.
func ParseLocks(src []byte) (map[string]Locked, error) {
	file, problems := textfile.Parse(src, engine.LockFileName, false)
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
