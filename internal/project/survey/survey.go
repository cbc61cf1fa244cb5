// Package survey finds the root modules in a tree of folders, and the local modules that each uses.
package survey

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// PrivatePrefix starts the name of an upgrade's private copy, which a survey passes over.
const PrivatePrefix = "tfrun-upgrade-"

// Tree is the folders of configuration under one folder. Its paths are absolute, with links resolved.
type Tree struct {
	Dir string
	// DataDir is each root's data directory, relative to the root.
	DataDir string
	// Roots are in path order. Excluded ones are among them.
	Roots []*Folder
	// Unused holds the folders of configuration that are no roots, and that no root reaches.
	Unused []*Folder
	// Units holds the folders that have a file of Terragrunt's.
	Units []string
	// Folders holds every folder that has been loaded, by its path.
	Folders map[string]*Folder
	// Manifests reads those in the tree and above it.
	Manifests manifest.Lookup
	excluded  []string
	uses      uses
}

// Folder is one folder of configuration.
type Folder struct {
	Dir string
	// Readings holds the module as Terraform reads it, and then, if it has .tofu files, as OpenTofu does.
	Readings []*config.Module
	// Unparsable says that it has errors, so it may have calls that are not known.
	Unparsable bool
	// Modules, for a root, is the root and all the local modules that it reaches.
	Modules []string

	// WhyNoRoot says how the folder serves others, if a walk found it and it is no root.
	WhyNoRoot string

	// calls holds the folders that it calls, and callees the same by the paths in the calls.
	calls   []string
	callees map[string]*Folder
	// hasState says that it has a local state. backendFile is the file with its backend block, if any.
	hasState    bool
	backendFile string

	// These are nil until they are asked for.
	configurations []*config.Tree
	links          []string
}

// New returns a tree that has not been walked.
func New(dir, dataDir string) *Tree {
	return &Tree{Dir: files.Physical(dir), DataDir: filepath.Clean(dataDir), Folders: map[string]*Folder{}, uses: uses{byTests: map[string]bool{}, linked: map[string]bool{}}}
}

// Rel gives a path from the tree's top, with forward slashes.
func (t *Tree) Rel(path string) string {
	if rel, err := filepath.Rel(t.Dir, path); err == nil {
		path = rel
	}
	return filepath.ToSlash(path)
}

// IsExcluded reports whether path is in a folder that Walk was told to exclude.
func (t *Tree) IsExcluded(path string) bool {
	return slices.ContainsFunc(t.excluded, func(dir string) bool { return files.Within(dir, path) })
}

// IsDataDir reports whether path is where init keeps its work for some folder.
func (t *Tree) IsDataDir(path string) bool {
	owner, ok := strings.CutSuffix(path, string(filepath.Separator)+t.DataDir)
	return ok && t.Folders[owner] != nil || filepath.Base(path) == engine.DefaultDataDir
}

// Walk fills Roots and Unused from the folders under the tops, none of which may lie in another.
func (t *Tree) Walk(ctx context.Context, tops, exclude []string) (problems diags.Diagnostics) {
	// Folders are matched by identity, so that any spelling of one excludes it.
	unmatched := map[string]fs.FileInfo{}
	for _, name := range exclude {
		info, err := os.Stat(files.Resolve(t.Dir, name))
		if err != nil {
			info, _ = os.Stat(name) // as a shell completes it
		}
		unmatched[name] = info
	}
	var found []*Folder
	for _, top := range tops {
		if _, err := os.ReadDir(top); err != nil {
			problems.Fail(&diags.InvalidArgumentsError{}, "Cannot read the tree", err.Error()+".")
			return problems
		}
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrPermission):
				problems.Warn("A folder cannot be read", fmt.Sprintf("Any roots in %s are left out.", t.Rel(path)))
				return nil
			case err != nil:
				return err
			case !entry.IsDir():
				t.note(path, entry)
				return nil
			}
			info, _ := entry.Info()
			for name, wanted := range unmatched {
				if os.SameFile(info, wanted) {
					t.excluded = append(t.excluded, path)
					delete(unmatched, name)
				}
			}
			if path != top && t.isPassedOver(path) {
				return fs.SkipDir
			}
			if HasConfiguration(path) && !t.Manifests.Ignores(path) {
				found = append(found, t.load(path))
			}
			return ctx.Err()
		})
		if err != nil {
			problems.AddError(err)
			return problems
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		problems.Fail(&diags.InvalidArgumentsError{}, "Nothing to exclude", fmt.Sprintf("%q is not a folder in %s. Give its path from there.", name, t.Dir))
	}
	t.chooseRoots(found)
	return problems
}

func (t *Tree) isPassedOver(dir string) bool {
	name := filepath.Base(dir)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, PrivatePrefix) || name == "node_modules" || t.IsDataDir(dir)
}

// HasConfiguration reports whether either engine would find a file to read in dir.
func HasConfiguration(dir string) bool {
	names, _ := config.FileNames(dir, true)
	return len(names) > 0
}

// HasTofuFiles reports whether dir has files that only OpenTofu reads.
func HasTofuFiles(dir string) bool {
	names, _ := config.FileNames(dir, true)
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu") })
}

// load reads a folder and those that it calls, as either engine would. Mistakes
// in them are the engine's to report.
func (t *Tree) load(dir string) *Folder {
	if f := t.Folders[dir]; f != nil {
		return f
	}
	f := &Folder{Dir: dir, callees: map[string]*Folder{}}
	f.hasState = files.Exists(filepath.Join(dir, engine.StateFileName)) || files.Exists(filepath.Join(dir, engine.WorkspacesDir))
	t.Folders[dir] = f
	for _, openTofu := range []bool{false, true} {
		if openTofu && !HasTofuFiles(dir) {
			break
		}
		m, mistakes := config.Load(dir, openTofu)
		f.Readings = append(f.Readings, m)
		if m.Backend != nil {
			f.backendFile = filepath.Join(dir, m.Backend.Body.MissingItemRange().Filename)
		}
		f.Unparsable = f.Unparsable || mistakes.HasErrors()
		for _, call := range m.Calls {
			path := files.Physical(filepath.Join(dir, call.Path()))
			if call.Local() && files.Exists(path) {
				f.callees[call.Path()] = t.load(path)
				f.calls = append(f.calls, path)
			}
		}
	}
	return f
}

// Declares reports whether the folder has a variable of that name, as either engine reads it. One that does not parse may have any.
func (f *Folder) Declares(variable string) bool {
	return f.Unparsable || slices.ContainsFunc(f.Readings, func(m *config.Module) bool { return m.Variables[variable] != nil })
}

// Root loads a folder as a root, whether or not a walk would choose it.
func (t *Tree) Root(dir string) *Folder {
	f := t.load(dir)
	if f.Modules != nil {
		return f
	}
	reached := map[string]bool{}
	for queue := []string{f.Dir}; len(queue) > 0; queue = queue[1:] {
		if dir := queue[0]; !reached[dir] {
			reached[dir] = true
			queue = append(queue, t.Folders[dir].calls...)
		}
	}
	f.Modules = slices.Sorted(maps.Keys(reached))
	return f
}
