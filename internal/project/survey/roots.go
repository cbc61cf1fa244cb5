package survey

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// TerragruntFile marks a folder as one of Terragrunt's units.
const TerragruntFile = "terragrunt.hcl"

// uses holds the ways in which the folders of a tree serve others.
type uses struct {
	// byTests holds the folders that a test file calls, and linked the files that a link in another folder leads to.
	byTests, linked map[string]bool
	// unitSources holds the ends of the paths that Terragrunt's units run.
	unitSources []string
}

// note looks at one file that the walk has met.
func (t *Tree) note(path string, entry os.DirEntry) {
	dir, name := filepath.Dir(path), entry.Name()
	switch {
	case entry.Type() == os.ModeSymlink && config.IsFileName(name):
		if target := files.Physical(path); filepath.Dir(target) != dir {
			t.uses.linked[target] = true
		}
	case config.IsTestFile(name):
		t.noteTests(dir)
	case strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".hcl") && !strings.HasPrefix(name, "."):
		text, _ := textfile.Read(path) // Terragrunt reports it
		if strings.TrimSuffix(name, ".json") == TerragruntFile && saysSomething.Match(text) {
			t.Units = append(t.Units, dir)
		}
		for _, found := range unitSource.FindAllSubmatch(text, -1) {
			t.uses.unitSources = append(t.uses.unitSources, endOfSource(string(found[1])))
		}
	}
}

var (
	// saysSomething fits a line that is no comment. With none, Terragrunt runs a folder just as the engine does.
	saysSomething = regexp.MustCompile(`(?m)^\s*[^\s#/]`)
	unitSource    = regexp.MustCompile(`(?m)^[^#]*?\bsource"?\s*[=:]\s*"(.*)"`)
	// beforeTheEnd fits a source up to its last interpolation or its last step upwards.
	beforeTheEnd = regexp.MustCompile(`^.*(\}|\.\./|\.git/)`)
)

func endOfSource(source string) string {
	source, _, _ = strings.Cut(source, "?")
	return filepath.Clean("/" + filepath.FromSlash(beforeTheEnd.ReplaceAllString(source, "")))
}

// noteTests finds the modules that the test files in dir call. Their sources start at the root, which is dir or a folder above it.
func (t *Tree) noteTests(dir string) {
	for root := dir; files.Within(t.Dir, root); root = filepath.Dir(root) {
		if !HasConfiguration(root) {
			continue
		}
		for _, call := range config.NewReader(root).Tests(dir, true).Calls {
			if path := files.Physical(filepath.Join(root, call.Path())); call.Local() && path != root {
				t.uses.byTests[path] = true
			}
		}
		if root != dir {
			return
		}
	}
}

// whyNoRoot says how a folder serves others, or gives "" if it is a root. Called holds the folders that are called as modules.
func (t *Tree) whyNoRoot(f *Folder, called map[string]bool) string {
	isSource := func(end string) bool { return t.Units != nil && len(end) > 1 && strings.HasSuffix(f.Dir, end) }
	switch {
	case t.Manifests.MakesRoot(f.Dir):
		return ""
	case slices.Contains(t.Units, f.Dir) || slices.ContainsFunc(t.uses.unitSources, isSource):
		return "Terragrunt runs it"
	case f.hasState || f.backendFile != "" && !t.uses.linked[f.backendFile]:
		return ""
	case called[f.Dir] || slices.Contains(strings.Split(t.Rel(f.Dir), "/"), "modules"):
		return AsModule
	case t.uses.byTests[f.Dir]:
		return "a test calls it"
	case t.lendsFiles(f) && !t.hasOwnRun(f):
		return "other folders link to its files"
	}
	return ""
}

// AsModule is the usual reason that a folder is no root.
const AsModule = "it is a module"

func (t *Tree) lendsFiles(f *Folder) bool {
	names, _ := config.FileNames(f.Dir, true) // the folder has been read
	return slices.ContainsFunc(names, func(name string) bool { return t.uses.linked[filepath.Join(f.Dir, name)] })
}

// hasOwnRun reports whether the engine has been run in the folder itself.
func (t *Tree) hasOwnRun(f *Folder) bool {
	return files.Exists(filepath.Join(f.Dir, t.DataDir, engine.StateFileName))
}

func (t *Tree) chooseRoots(found []*Folder) {
	called, used := map[string]bool{}, map[string]bool{}
	for _, f := range found {
		for _, dir := range f.calls {
			// A test's module may call the very root that it tests.
			called[dir] = called[dir] || dir != f.Dir && !t.uses.byTests[f.Dir]
		}
	}
	for _, f := range found {
		if f.WhyNoRoot = t.whyNoRoot(f, called); f.WhyNoRoot != "" {
			continue
		}
		t.Roots = append(t.Roots, t.Root(f.Dir))
		for _, dir := range f.Modules {
			used[dir] = true
		}
	}
	for _, f := range found {
		if !used[f.Dir] && !t.IsExcluded(f.Dir) {
			t.Unused = append(t.Unused, f)
		}
	}
}
