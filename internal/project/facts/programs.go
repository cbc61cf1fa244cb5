package facts

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/modules"
)

// programs lists what runs a program in one module. The prefix is the module's address.
func programs(m *config.Module, prefix string) (all []modules.Program) {
	add := func(kind, name, address string, where hcl.Range) {
		all = append(all, modules.Program{Kind: kind, Type: name, Address: prefix + address, Place: place(where)})
	}
	typed := m.Blocks("resource", "type", "name")
	for _, kind := range []string{"data", "ephemeral", "action"} {
		typed = append(typed, m.Blocks(kind, "type", "name")...)
	}
	for _, check := range m.Blocks("check", "name") {
		typed = append(typed, config.Blocks(check.Body, "data", "type", "name")...)
	}
	for _, block := range slices.Concat(typed, m.Blocks("removed")) {
		address := strings.TrimPrefix(strings.Join(append([]string{block.Type}, block.Labels...), "."), "resource.")
		for _, provisioner := range config.Blocks(block.Body, "provisioner", "type") {
			add(modules.Provisioner, provisioner.Labels[0], address, provisioner.DefRange)
		}
		switch {
		case block.Type == "removed":
		case engine.RunsProgram(block.Labels[0]):
			add(modules.Block, block.Labels[0], address, block.DefRange)
		case block.Labels[0] == engine.RemoteStateType && remoteStateMayExecute(block):
			add(modules.CredentialCommand, "exec", address, block.DefRange)
		}
	}
	for _, block := range m.Blocks("provider", "name") {
		if hasExec(m, block.Body) {
			add(modules.CredentialCommand, "exec", "provider."+block.Labels[0], block.DefRange)
		}
	}
	for _, settings := range m.Blocks("terraform") {
		for _, block := range config.Blocks(settings.Body, "backend", "type") {
			if hasExec(m, block.Body) {
				add(modules.CredentialCommand, "exec", "backend."+block.Labels[0], block.DefRange)
			}
		}
		for _, encryption := range config.Blocks(settings.Body, "encryption") {
			for _, block := range slices.Concat(config.Blocks(encryption.Body, "key_provider", "type", "name"), config.Blocks(encryption.Body, "method", "type", "name")) {
				if block.Labels[0] == "external" {
					add(modules.Encryption, "external", block.Type+".external."+block.Labels[1], block.DefRange)
				}
			}
		}
	}
	return all
}

// remoteStateMayExecute is true for the one backend that takes a command, and for one that is computed.
func remoteStateMayExecute(block *hcl.Block) bool {
	expr := config.Attribute(block.Body, "backend")
	backend, _ := config.Text(expr)
	return expr != nil && (backend == "" || backend == "kubernetes" || strings.ContainsAny(backend, "$%"))
}

// execSetting fits a block, a dynamic block or a member of that name, in either syntax.
var execSetting = regexp.MustCompile(`\bexec"?\s*[{=:]`)

// hasExec goes by the text, since providers take the setting at different depths.
func hasExec(m *config.Module, body hcl.Body) bool {
	if native, ok := body.(*hclsyntax.Body); ok {
		return execSetting.MatchString(m.Source(native.Range()))
	}
	attrs, _ := body.JustAttributes() // in JSON they are the blocks too
	for name, attr := range attrs {
		if name == "exec" || execSetting.MatchString(m.Source(attr.Expr.Range())) {
			return true
		}
	}
	return false
}

// ownPlugins finds the folder from which the engine installs providers in place of their registries'.
func ownPlugins(root string) []modules.Program {
	dir := path.Join(engine.PluginsDir, "plugins")
	if _, err := os.Lstat(filepath.Join(root, dir)); err != nil {
		return nil
	}
	return []modules.Program{{Kind: modules.Plugin, Type: dir, Address: "the root module", Place: dir}}
}
