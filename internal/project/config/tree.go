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

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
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
	// HasTestModules says that test files call modules, which are not in Modules.
	HasTestModules bool
	// RootMistakes and ModuleMistakes are what could not be read or parsed.
	RootMistakes, ModuleMistakes hcl.Diagnostics
	// TooLarge, which is among the second, is set when the calls pass the limits.
	TooLarge hcl.Diagnostics
}

// Manifest is init's record of the modules that it installed, by the path of their calls.
type Manifest map[string]installed

type installed struct{ Key, Source, Version, Dir string }

// ManifestPath is where init keeps the manifest.
func ManifestPath(dataDir string) string { return filepath.Join(dataDir, "modules", "modules.json") }

// ParseManifest reads the manifest's text. A damaged one records nothing.
func ParseManifest(text []byte) Manifest {
	var file struct{ Modules []installed }
	if json.Unmarshal(text, &file) != nil {
		return nil
	}
	manifest := Manifest{}
	for _, record := range file.Modules {
		manifest[record.Key] = record
	}
	return manifest
}

type treeLoader struct {
	Tree
	reader   *Reader
	openTofu bool
	manifest Manifest
	byDir    map[string]*Module
	calls    int
}

// LoadTree reads the root module in dir, and its modules as far as they are
// local or installed under dataDir. It returns what it could read even with errors.
func LoadTree(dir, dataDir string, openTofu bool) (*Tree, hcl.Diagnostics) {
	manifest, _ := os.ReadFile(ManifestPath(dataDir)) // there is none before init
	tree := NewReader(dir).Tree(ParseManifest(manifest), openTofu)
	return tree, slices.Concat(tree.RootMistakes, tree.ModuleMistakes)
}

// Tree reads the root module, and its modules as far as they are local or installed.
func (r *Reader) Tree(manifest Manifest, openTofu bool) *Tree {
	l := treeLoader{reader: r, openTofu: openTofu, manifest: manifest}
	l.Root, l.RootMistakes = r.Module(".", openTofu)
	l.Modules = []*Module{l.Root}
	l.byDir = map[string]*Module{".": l.Root}
	for key := range manifest {
		l.HasTestModules = l.HasTestModules || strings.HasPrefix(key, "test.")
	}
	if err := l.walk(l.Root, ".", nil); err != nil {
		l.TooLarge = hcl.Diagnostics{err}
		l.ModuleMistakes = append(l.ModuleMistakes, err)
	}
	return &l.Tree
}

// walk loads the modules that m calls. It fails once a limit is passed.
func (l *treeLoader) walk(m *Module, dir string, path []string) *hcl.Diagnostic {
	for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
		childPath := append(slices.Clip(path), name)
		l.calls++
		if l.calls > maxModuleCalls || len(childPath) > maxModuleDepth {
			return &hcl.Diagnostic{
				Severity: hcl.DiagError,
				Summary:  "Too many modules",
				Detail: fmt.Sprintf("Modules may nest %d deep and be called %d times. Check whether module %q in %s calls itself.",
					maxModuleDepth, maxModuleCalls, name, dir),
			}
		}
		childDir, found := l.locate(m.Calls[name], dir, strings.Join(childPath, "."))
		if !found {
			continue
		}
		if l.byDir[childDir] == nil {
			child, mistakes := l.reader.Module(childDir, l.openTofu)
			l.byDir[childDir] = child
			l.Modules = append(l.Modules, child)
			l.ModuleMistakes = append(l.ModuleMistakes, mistakes...)
		}
		if err := l.walk(l.byDir[childDir], childDir, childPath); err != nil {
			return err
		}
	}
	return nil
}

// locate finds the folder of a call that is made in dir, and notes whether the call needs init.
func (l *treeLoader) locate(call *Call, dir, key string) (childDir string, found bool) {
	record, recorded := l.manifest[key]
	recordedDir := filepath.FromSlash(record.Dir)
	if call.Local() {
		childDir = filepath.Join(dir, filepath.FromSlash(call.Path()))
		found = files.Exists(files.Resolve(l.Root.Dir, childDir))
	} else {
		childDir = recordedDir
		found = recorded && files.Exists(files.Resolve(l.Root.Dir, childDir)) && record.satisfies(call)
	}
	if !found || !recorded || !l.sameDir(childDir, recordedDir) {
		l.Uninstalled = append(l.Uninstalled, key)
	}
	return childDir, found
}

// sameDir reports whether both paths exist and are one folder.
func (l *treeLoader) sameDir(a, b string) bool {
	infoA, errA := os.Stat(files.Resolve(l.Root.Dir, a))
	infoB, errB := os.Stat(files.Resolve(l.Root.Dir, b))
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

// HasDynamicBlock reports whether a resource of that type and name, in any module, makes the block with a dynamic one.
func (t *Tree) HasDynamicBlock(resourceType, name, block string) bool {
	return slices.ContainsFunc(t.Modules, func(m *Module) bool {
		resource := m.Resources["resource."+resourceType+"."+name]
		return resource != nil && slices.Contains(resource.Dynamic, block)
	})
}
