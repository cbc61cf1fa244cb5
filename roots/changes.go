package roots

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
)

// changes is a set of changed files, arranged so that each question takes constant time.
// An answer is one of the files, or "" for none.
type changes struct {
	paths []string
	is    map[string]bool
	// below holds a changed file for each folder that has one, at any depth.
	below map[string]string
	// owned holds one for each folder of configuration, without those in other such folders below it.
	owned map[string]string
	// unowned is one that is in no folder of configuration.
	unowned string
}

// ancestors gives the folders above path, nearest first.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for parent := filepath.Dir(path); parent != path && yield(parent); {
			path, parent = parent, filepath.Dir(parent)
		}
	}
}

func newChanges(paths []string, tree *survey.Tree) *changes {
	c := &changes{is: map[string]bool{}, below: map[string]string{}, owned: map[string]string{}}
	for _, path := range slices.Backward(paths) { // so that the first stays
		if isWrittenByEngine(path, tree) {
			continue
		}
		c.paths = append(c.paths, path)
		c.is[path] = true
		owner := ""
		for dir := range ancestors(path) {
			c.below[dir] = path
			if owner == "" && tree.Folders[dir] != nil {
				owner = dir
			}
		}
		c.owned[owner] = path
	}
	c.unowned = c.owned[""]
	return c
}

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

func (c *changes) anyFile() string {
	if len(c.paths) == 0 {
		return ""
	}
	return c.paths[len(c.paths)-1]
}
