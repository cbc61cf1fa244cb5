package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
)

// Limits on the module tree, which a module that calls itself would make endless.
const (
	maxModuleDepth = 64
	maxModuleCalls = 100_000
)

// Tree is a root module and the modules that it calls.
type Tree struct {
	Root *Module
	// Modules holds each folder once, the root first.
	Modules []*Module
	// Uninstalled lists the calls, such as "network.subnets", that need init.
	// Those with a local source are in Modules all the same.
	Uninstalled []string
}

// installed is a record of the engine's modules.json.
type installed struct{ Key, Source, Version, Dir string }

type treeLoader struct {
	Tree
	openTofu bool
	manifest map[string]installed
	byDir    map[string]*Module
	calls    int
	problems hcl.Diagnostics
}

// LoadTree reads the root module in dir, and its modules as far as they are
// local or installed under dataDir. It returns what it could read even with errors.
func LoadTree(dir, dataDir string, openTofu bool) (*Tree, hcl.Diagnostics) {
	l := treeLoader{openTofu: openTofu, manifest: map[string]installed{}, byDir: map[string]*Module{}}
	var manifest struct{ Modules []installed }
	if src, err := os.ReadFile(filepath.Join(dataDir, "modules", "modules.json")); err == nil && json.Unmarshal(src, &manifest) == nil {
		for _, record := range manifest.Modules {
			l.manifest[record.Key] = record
		}
	}
	l.Root, l.problems = Load(dir, openTofu)
	l.Modules, l.byDir["."] = []*Module{l.Root}, l.Root
	l.walk(l.Root, ".", nil)
	return &l.Tree, l.problems
}

// walk returns false once a limit is passed.
func (l *treeLoader) walk(m *Module, dir string, path []string) bool {
	for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
		call, childPath := m.Calls[name], append(slices.Clip(path), name)
		if l.calls++; l.calls > maxModuleCalls || len(childPath) > maxModuleDepth {
			l.problems = append(l.problems, &hcl.Diagnostic{
				Severity: hcl.DiagError,
				Summary:  "Too many modules",
				Detail: fmt.Sprintf("Modules may nest %d deep and be called %d times. Check whether module %q in %s calls itself.",
					maxModuleDepth, maxModuleCalls, name, dir),
			})
			return false
		}
		key := strings.Join(childPath, ".")
		record, ok := l.manifest[key]
		childDir := filepath.FromSlash(record.Dir)
		if call.Local() {
			childDir = filepath.Join(dir, filepath.FromSlash(strings.ReplaceAll(call.Source, `\`, "/")))
			ok = ok && l.sameDir(childDir, filepath.FromSlash(record.Dir))
		} else {
			ok = ok && l.sameDir(childDir, childDir) && record.satisfies(call)
		}
		if !ok {
			l.Uninstalled = append(l.Uninstalled, key)
			if !call.Local() || !l.sameDir(childDir, childDir) {
				continue
			}
		}
		if l.byDir[childDir] == nil {
			child, problems := load(l.Root.Dir, childDir, l.openTofu)
			l.byDir[childDir], l.Modules = child, append(l.Modules, child)
			l.problems = append(l.problems, problems...)
		}
		if !l.walk(l.byDir[childDir], childDir, childPath) {
			return false
		}
	}
	return true
}

// sameDir reports whether both paths exist and are one folder.
func (l *treeLoader) sameDir(a, b string) bool {
	infoA, errA := os.Stat(Resolve(l.Root.Dir, a))
	infoB, errB := os.Stat(Resolve(l.Root.Dir, b))
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// satisfies checks the version alone. The manifest holds sources in a form that
// only the engine can derive, so a changed source is left for it to report.
func (r installed) satisfies(call *Call) bool {
	constraints, err := version.NewConstraint(call.Version)
	if err != nil {
		return true
	}
	v, err := version.NewVersion(r.Version)
	return err == nil && constraints.Check(v)
}
