package manifest

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Lookup finds the manifests that speak of a folder, and reads each once. Its paths are absolute,
// with links resolved. The zero value is ready to use. It is not safe for concurrent use.
type Lookup struct {
	// Bounds is nil unless the folders are not trusted.
	Bounds files.Bounds
	chains map[string][]*file
}

// chain gives the manifests in a folder and above it, the farthest first. It goes up to the top of
// a git checkout, and never into a folder such as /tmp, where anybody could have put one.
func (l *Lookup) chain(dir string) []*file {
	if found, known := l.chains[dir]; known {
		return found
	}
	var found []*file
	parent := filepath.Dir(dir)
	if info, err := os.Stat(parent); err == nil && parent != dir && info.Mode()&os.ModeSticky == 0 && !files.Exists(filepath.Join(dir, ".git")) {
		found = slices.Clip(l.chain(parent))
	}
	if own := readIn(l.Bounds.IfEntered(dir), dir); own != nil {
		found = append(found, own)
	}
	if l.chains == nil {
		l.chains = map[string][]*file{}
	}
	l.chains[dir] = found
	return found
}

// MakesRoot reports whether a folder's own manifest speaks of a root there.
func (l *Lookup) MakesRoot(dir string) bool {
	return slices.ContainsFunc(l.chain(dir), func(f *file) bool { return filepath.Dir(f.path) == dir && f.speaksOfOwnRoot() })
}

// Ignores reports whether a manifest above a file or a folder ignores it, or a folder that holds it.
func (l *Lookup) Ignores(path string) bool {
	for _, f := range l.chain(filepath.Dir(path)) {
		relative, _ := filepath.Rel(filepath.Dir(f.path), path) // both are absolute
		for _, pattern := range f.Ignore {
			pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "./"), "/")
			if doublestar.MatchUnvalidated(pattern, filepath.ToSlash(relative)) || doublestar.MatchUnvalidated(pattern+"/**", filepath.ToSlash(relative)) {
				return true
			}
		}
	}
	return false
}

// For gathers what the manifests say of the root in a folder. With an error, they say nothing. A default value
// goes only to a root that declares its variable; declares may be nil where values do not matter.
func (l *Lookup) For(dir string, declares func(variable string) bool) (Root, error) {
	root := Root{dir: dir, declares: declares}
	isIgnored := l.Ignores(dir)
	for _, f := range l.chain(dir) {
		if f.err != nil {
			return Root{Paths: []string{f.path}}, f.err
		}
		if f.Defaults != nil && !isIgnored {
			root.layers = append(root.layers, layer{*f.Defaults, true})
			root.Paths = append(root.Paths, f.path)
		}
		if filepath.Dir(f.path) == dir && f.speaksOfOwnRoot() {
			root.layers = append(root.layers, layer{f.Layer, false})
			root.Paths = slices.Compact(append(root.Paths, f.path))
		}
	}
	for _, each := range root.layers {
		if each.VariantsFrom != "" {
			root.FromWorkspaces = each.VariantsFrom == FromWorkspaces
		}
	}
	return root, nil
}

// Of is [Lookup.For] for one folder, however its path is spelled.
func Of(dir string, declares func(variable string) bool) (Root, error) {
	absolute, _ := filepath.Abs(dir) // if the working directory is gone, reading the configuration reports it
	return new(Lookup).For(files.Physical(cmp.Or(absolute, dir)), declares)
}

// DefaultVariables names the variables that the defaults of a folder's own manifest set, and gives that manifest's path.
func (l *Lookup) DefaultVariables(dir string) (path string, names []string) {
	for _, f := range l.chain(dir) {
		if filepath.Dir(f.path) != dir || f.Defaults == nil {
			continue
		}
		path = f.path
		names = f.Defaults.variables()
		for _, variant := range f.Defaults.Variants {
			names = append(names, variant.variables()...)
		}
	}
	slices.Sort(names)
	return path, slices.Compact(names)
}
