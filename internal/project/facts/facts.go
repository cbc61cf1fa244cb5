// Package facts describes a configuration for a host, as a [modules.Tree].
package facts

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/modules"
)

// Of describes the modules of a folder, or of a saved plan that is to be applied in it.
func Of(folder *project.Snapshot, tree *config.Tree, locks map[string]config.Locked) *modules.Tree {
	t := &modules.Tree{Variables: variables(tree.Root), Outputs: outputs(tree.Root), Providers: providers(tree, locks, folder.OpenTofu), Calls: []modules.Call{}}
	if tree.Root.Backend != nil {
		t.Backend = tree.Root.Backend.Type
	}
	t.Programs = append([]modules.Program{}, ownPlugins(folder.Dir)...)
	secrets := redact.Set{}
	secrets.Add(tree.SourceCredentials()...)
	described := map[*config.Module]bool{}
	for _, key := range slices.Sorted(maps.Keys(tree.ByCall)) {
		m, prefix := tree.ByCall[key], ""
		if key != "" {
			prefix = "module." + strings.ReplaceAll(key, ".", ".module.") + "."
		}
		t.Calls = append(t.Calls, calls(tree, m, key, prefix, &secrets)...)
		if !described[m] { // a module that is called many times has its programs listed once
			t.Programs = append(t.Programs, programs(m, prefix)...)
		}
		described[m] = true
	}
	if tree.Tests != nil {
		t.Calls = append(t.Calls, calls(tree, tree.Tests, "", "", &secrets)...)
		t.Programs = append(t.Programs, programs(tree.Tests, "")...)
	}
	return t
}

func place(r hcl.Range) string {
	return fmt.Sprintf("%s:%d", filepath.ToSlash(r.Filename), r.Start.Line)
}

func calls(tree *config.Tree, m *config.Module, key, prefix string, secrets *redact.Set) (all []modules.Call) {
	for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
		call := m.Calls[name]
		all = append(all, modules.Call{
			Address: prefix + "module." + name, Source: secrets.Text(withoutUser.ReplaceAllString(call.Source, "$1")), Version: call.Version,
			Local: call.Local(), Read: tree.ByCall[strings.TrimPrefix(key+"."+name, ".")] != nil, Place: place(call.Range),
		})
	}
	return all
}

// withoutUser fits the user and the password in a web address. They end before any character that ends the host.
var withoutUser = regexp.MustCompile(`^((?:\w+::)?https?://)[^/?#\\]*@`)

func outputs(m *config.Module) []modules.Output {
	byName := map[string]modules.Output{}
	for _, block := range m.Blocks("output", "name") {
		output := cmp.Or(byName[block.Labels[0]], modules.Output{Name: block.Labels[0], Place: place(block.DefRange)})
		if text, ok := config.Text(config.Attribute(block.Body, "description")); ok {
			output.Description = text
		}
		if expr := config.Attribute(block.Body, "sensitive"); expr != nil {
			output.Sensitive = config.MayBeTrue(expr)
		}
		byName[output.Name] = output
	}
	all := []modules.Output{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all
}

func providers(tree *config.Tree, locks map[string]config.Locked, openTofu bool) []modules.Provider {
	needed := tree.Providers(openTofu)
	for address := range locks {
		needed[address] = slices.Clip(needed[address])
	}
	all := []modules.Provider{}
	for _, address := range slices.Sorted(maps.Keys(needed)) {
		constraints := slices.Compact(slices.Sorted(slices.Values(needed[address])))
		all = append(all, modules.Provider{Address: address, Constraints: constraints, Version: locks[address].Version})
	}
	return all
}
