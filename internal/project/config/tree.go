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
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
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
	// ByCall holds the module of each call, such as "network.subnets". The root's is "".
	ByCall map[string]*Module
	// Fetched holds the modules that are reached through a call which is not local.
	Fetched map[*Module]bool
	// Uninstalled lists the calls, such as "network.subnets", that need init.
	// Those with a local source are in Modules all the same.
	Uninstalled []string
	// NeedsFetching says that one of those is not local.
	NeedsFetching bool
	// Tests has the test files and their calls, if they were asked for.
	Tests *Module
	// HasTestModules says that init has installed modules for test files.
	HasTestModules bool
	// RootMistakes and ModuleMistakes are what could not be read or parsed.
	RootMistakes, ModuleMistakes hcl.Diagnostics
	// TooLarge, which is among the second, is set when the calls pass the limits.
	TooLarge hcl.Diagnostics
}

// Manifest is init's record of the modules that it installed, by the path of their calls.
type Manifest map[string]Installed

// Installed is one module of a manifest.
type Installed struct {
	Key, Source string
	Version     string `json:",omitempty"`
	Dir         string
}

// Fetched reports whether the module is the top of a package, and not a folder of its caller's.
func (r Installed) Fetched() bool { return r.Source != "" && !(Call{Source: r.Source}).Local() }

// ManifestPath is where init keeps the manifest.
func ManifestPath(dataDir string) string { return filepath.Join(PackagesDir(dataDir), "modules.json") }

// PackagesDir is where init puts each fetched module's package, under the module's key.
func PackagesDir(dataDir string) string { return filepath.Join(dataDir, "modules") }

// ParseManifest reads the manifest's text. A damaged one records nothing.
func ParseManifest(text []byte) Manifest {
	var file struct{ Modules []Installed }
	// A saved plan has the list alone.
	if json.Unmarshal(text, &file) != nil && json.Unmarshal(text, &file.Modules) != nil {
		return nil
	}
	manifest := Manifest{}
	for _, record := range file.Modules {
		manifest[record.Key] = record
	}
	return manifest
}

// Text gives the manifest as init writes it.
func (m Manifest) Text() []byte {
	records := slices.SortedFunc(maps.Values(m), func(a, b Installed) int { return strings.Compare(a.Key, b.Key) })
	return jsontree.Marshal(map[string]any{"Modules": records})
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
	tree := NewReader(dir).Tree(ParseManifest(manifest), openTofu, "")
	return tree, slices.Concat(tree.RootMistakes, tree.ModuleMistakes)
}

// Tree reads the root module, and its modules as far as they are local or installed.
// Unless testDir is empty it adds the modules that the test files there and in the root call.
func (r *Reader) Tree(manifest Manifest, openTofu bool, testDir string) *Tree {
	l := treeLoader{reader: r, openTofu: openTofu, manifest: manifest}
	l.Root, l.RootMistakes = r.Module(".", openTofu)
	l.Modules = []*Module{l.Root}
	l.ByCall = map[string]*Module{"": l.Root}
	l.Fetched = map[*Module]bool{}
	l.byDir = map[string]*Module{".": l.Root}
	for key := range manifest {
		l.HasTestModules = l.HasTestModules || strings.HasPrefix(key, "test.")
	}
	err := l.walk(l.Root, ".", nil)
	if err == nil && testDir != "" {
		l.Tests = r.Tests(testDir, openTofu)
		err = l.walk(l.Tests, ".", nil)
	}
	if err != nil {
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
			l.Fetched[child] = l.Fetched[m] || !m.Calls[name].Local()
			l.Modules = append(l.Modules, child)
			l.ModuleMistakes = append(l.ModuleMistakes, mistakes...)
		}
		l.ByCall[strings.Join(childPath, ".")] = l.byDir[childDir]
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
		l.NeedsFetching = l.NeedsFetching || !call.Local()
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
func (r Installed) satisfies(call *Call) bool {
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
