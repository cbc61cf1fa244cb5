package upgrade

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
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/treecopy"
)

// estate is what a tree holds. Its paths are absolute, with links resolved.
type estate struct {
	dir string
	// spelled is dir with its links as the user gave them, which is what abspath and path.cwd give.
	spelled string
	// dataDir is each root's data directory, relative to the root.
	dataDir  string
	excluded []string
	// roots are in path order.
	roots []*folder
	// folders holds every folder of configuration in the tree, and the modules outside it that they call.
	folders map[string]*folder
	// linkedLocks holds the lock files that a root reaches through a link.
	linkedLocks map[string]bool
}

// folder is one folder of configuration.
type folder struct {
	dir   string
	calls []string
	// ownsState says that it has a backend or a state, and so is a root even if it is called.
	ownsState bool
	// garbled says that it does not parse, so it may have calls that are not known.
	garbled bool
	// modules, for a root, is the root and all the local modules that it reaches.
	modules []string
}

func physical(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (e *estate) rel(path string) string {
	if rel, err := filepath.Rel(e.dir, path); err == nil {
		path = rel
	}
	return filepath.ToSlash(path)
}

func (e *estate) isExcluded(path string) bool {
	return slices.ContainsFunc(e.excluded, func(dir string) bool { return treecopy.Within(dir, path) })
}

// isDataDir reports whether path is where init keeps its work for some folder.
func (e *estate) isDataDir(path string) bool {
	owner, ok := strings.CutSuffix(path, string(filepath.Separator)+e.dataDir)
	return ok && e.folders[owner] != nil || filepath.Base(path) == ".terraform"
}

// survey finds the roots under dir, and the local modules that each uses.
func survey(ctx context.Context, dir, dataDir string, exclude []string) (e *estate, problems diags.Diagnostics) {
	e = &estate{dataDir: filepath.Clean(dataDir), folders: map[string]*folder{}, linkedLocks: map[string]bool{}}
	var err error
	if e.dir, err = physical(dir); err == nil {
		_, err = os.ReadDir(e.dir)
	}
	if err != nil {
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot read the tree", err.Error()+".")
		return e, problems
	}
	e.spelled, _ = filepath.Abs(dir) // physical has done the same
	// Folders are matched by identity, so that any spelling of one excludes it.
	unmatched := map[string]fs.FileInfo{}
	for _, name := range exclude {
		if unmatched[name], err = os.Stat(config.Resolve(e.dir, name)); err != nil {
			unmatched[name], _ = os.Stat(name) // as a shell completes it
		}
	}
	var inTree []*folder
	err = filepath.WalkDir(e.dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrPermission):
			problems.Warn("A folder cannot be read", fmt.Sprintf("Any roots in %s are left out.", e.rel(path)))
			return nil
		case err != nil || !entry.IsDir():
			return err
		}
		info, _ := entry.Info()
		for name, wanted := range unmatched {
			if os.SameFile(info, wanted) {
				e.excluded = append(e.excluded, path)
				delete(unmatched, name)
			}
		}
		if name := entry.Name(); path != e.dir && (strings.HasPrefix(name, ".") || strings.HasPrefix(name, privatePrefix) || name == "node_modules" || e.isDataDir(path)) {
			return fs.SkipDir
		}
		if names, _ := config.FileNames(path, true); len(names) > 0 {
			inTree = append(inTree, e.load(path))
		}
		return ctx.Err()
	})
	if problems.AddError(err); err != nil {
		return e, problems
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		problems.Fail(&diags.InvalidArgumentsError{}, "Nothing to exclude", fmt.Sprintf("%q is not a folder in %s. Give its path from there.", name, e.dir))
	}
	if unused := e.chooseRoots(inTree); len(e.roots) == 0 {
		problems.Fail(&diags.InvalidArgumentsError{}, "No root module found", fmt.Sprintf("There is no folder of configuration in %s, other than modules.", e.dir))
	} else if len(unused) > 0 {
		problems.Warn("Some modules are used by no root", "They are left as they are: "+strings.Join(unused, ", ")+".")
	}
	return e, problems
}

// load reads a folder and those that it calls, as either engine would. Mistakes
// in them are the engine's to report.
func (e *estate) load(dir string) *folder {
	if f := e.folders[dir]; f != nil {
		return f
	}
	f := &folder{dir: dir, ownsState: exists(filepath.Join(dir, "terraform.tfstate")) || exists(filepath.Join(dir, "terraform.tfstate.d"))}
	e.folders[dir] = f
	for _, openTofu := range []bool{false, true} {
		if openTofu && !hasTofuFiles(dir) {
			break
		}
		m, mistakes := config.Load(dir, openTofu)
		f.ownsState, f.garbled = f.ownsState || m.Backend != nil, f.garbled || mistakes.HasErrors()
		for _, call := range m.Calls {
			if path, err := physical(filepath.Join(dir, strings.ReplaceAll(call.Source, `\`, "/"))); err == nil && call.Local() {
				f.calls = append(f.calls, e.load(path).dir)
			}
		}
	}
	return f
}

func hasTofuFiles(dir string) bool {
	names, _ := config.FileNames(dir, true)
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu") })
}

// chooseRoots takes each folder that owns a state, and each that nothing calls
// unless it lies under one named "modules". It returns the folders that no root reaches.
func (e *estate) chooseRoots(inTree []*folder) (unused []string) {
	called, used := map[string]bool{}, map[string]bool{}
	for _, f := range inTree {
		for _, dir := range f.calls {
			called[dir] = called[dir] || dir != f.dir
		}
	}
	for _, f := range inTree {
		if !f.ownsState && (called[f.dir] || slices.Contains(strings.Split(e.rel(f.dir), "/"), "modules")) {
			continue
		}
		reached := map[string]bool{}
		for queue := []string{f.dir}; len(queue) > 0; queue = queue[1:] {
			if dir := queue[0]; !reached[dir] {
				reached[dir], used[dir], queue = true, true, append(queue, e.folders[dir].calls...)
			}
		}
		f.modules, e.roots = slices.Sorted(maps.Keys(reached)), append(e.roots, f)
		if path, err := physical(filepath.Join(f.dir, lockFileName)); err == nil && filepath.Dir(path) != f.dir {
			e.linkedLocks[path] = true
		}
	}
	for _, f := range inTree {
		if !used[f.dir] && !e.isExcluded(f.dir) {
			unused = append(unused, e.rel(f.dir))
		}
	}
	return unused
}

// ownsAlone reports whether a file is directly in the root, and no link from a root elsewhere leads to it.
func (e *estate) ownsAlone(root *folder, path string) bool {
	return filepath.Dir(path) == root.dir && !e.linkedLocks[path]
}
