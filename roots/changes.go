package roots

import (
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
)

// changes is a set of changed files, arranged so that each question takes constant time.
// An answer is one of the files, or "" for none.
type changes struct {
	paths []string
	is    map[string]bool
	// below holds a changed file for each folder that has one, at any depth.
	below map[string]string
	// owned holds those of each folder of configuration, without those in other such folders below it.
	owned map[string][]string
	// manifests holds the changed manifest of each folder that has one.
	manifests map[string]string
	// loose holds those that are no engine's settings, such as a configuration file or a root's variables.
	loose []string
}

// ancestors gives the folders above path, nearest first.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for parent := filepath.Dir(path); parent != path && yield(parent); {
			path, parent = parent, filepath.Dir(parent)
		}
	}
}

// newChanges takes the paths of the files that some root takes settings from.
func newChanges(paths []string, tree *survey.Tree, settings map[string]bool) *changes {
	c := &changes{is: map[string]bool{}, below: map[string]string{}, owned: map[string][]string{}, manifests: map[string]string{}}
	for _, path := range slices.Backward(paths) { // so that the first stays
		if isWrittenByEngine(path, tree) {
			continue
		}
		c.paths = append(c.paths, path)
		c.is[path] = true
		if manifest.IsFileName(filepath.Base(path)) {
			c.manifests[filepath.Dir(path)] = path
		}
		owner := ""
		for dir := range ancestors(path) {
			c.below[dir] = path
			if owner == "" && tree.Folders[dir] != nil {
				owner = dir
			}
		}
		c.owned[owner] = append(c.owned[owner], path)
		if !settings[path] && !isSettings(filepath.Base(path)) {
			c.loose = append(c.loose, path)
		}
	}
	return c
}

// isSettings picks the files that are for the engine or for tfrun.
func isSettings(name string) bool {
	return config.IsFileName(name) || config.IsTestFile(name) || manifest.IsFileName(name) || name == engine.LockFileName ||
		strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
}

// isProse picks the files that are for people.
var isProse = regexp.MustCompile(`(?i)\.(md|markdown|rst|adoc)$|^(readme|changelog|licen[sc]e|notice|codeowners)(\.txt)?$`).MatchString

// isWrittenByEngine picks the states and data directories, which a repository may have failed to ignore.
func isWrittenByEngine(path string, tree *survey.Tree) bool {
	for dir := range ancestors(path) {
		if dir == tree.Dir {
			break
		}
		if tree.IsDataDir(dir) || filepath.Base(dir) == engine.WorkspacesDir {
			return true
		}
	}
	name := filepath.Base(path)
	return strings.HasSuffix(name, ".tfstate") || strings.Contains(name, ".tfstate.")
}

// at finds a change of path, of anything below it, or of a link or a submodule above it.
func (c *changes) at(path string) string {
	if c.is[path] {
		return path
	}
	for dir := range ancestors(path) {
		if c.is[dir] {
			return dir
		}
	}
	return c.below[path]
}

// first gives one of the paths that passes the test. A nil test passes all.
func first(paths []string, test func(string) bool) string {
	for _, path := range slices.Backward(paths) {
		if test == nil || test(path) {
			return path
		}
	}
	return ""
}
