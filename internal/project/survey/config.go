package survey

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Configurations gives a root with its modules as Terraform reads it, and then, if that differs, as OpenTofu
// does. Local modules are shared with the other roots. A fetched one is there if the root's data directory has it.
func (t *Tree) Configurations(root *Folder) []*config.Tree {
	if root.configurations == nil {
		root.configurations = []*config.Tree{t.configuration(root, false)}
		if slices.ContainsFunc(root.Modules, func(dir string) bool { return len(t.Folders[dir].Readings) > 1 }) {
			root.configurations = append(root.configurations, t.configuration(root, true))
		}
	}
	return root.configurations
}

func (t *Tree) configuration(root *Folder, openTofu bool) *config.Tree {
	const deepest, mostCalls = 64, 100_000 // a run refuses more
	tree := &config.Tree{ByCall: map[string]*config.Module{}, Fetched: map[*config.Module]bool{}}
	var installed config.Manifest
	var add func(call string, f *Folder, fetched bool)
	add = func(call string, f *Folder, fetched bool) {
		m := f.Readings[0]
		if openTofu {
			m = f.Readings[len(f.Readings)-1]
		}
		if _, met := tree.Fetched[m]; !met {
			tree.Modules = append(tree.Modules, m)
			tree.Fetched[m] = fetched
		}
		tree.ByCall[call] = m
		for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
			key := strings.TrimPrefix(call+"."+name, ".")
			switch {
			case strings.Count(key, ".") >= deepest || len(tree.ByCall) >= mostCalls:
			case m.Calls[name].Local():
				if child := f.callees[m.Calls[name].Path()]; child != nil {
					add(key, child, fetched)
				}
			default:
				tree.NeedsFetching = true
				if installed == nil {
					text, _ := textfile.Read(config.ManifestPath(files.Resolve(root.Dir, t.DataDir))) // there is none before init
					installed = config.ParseManifest(text)
				}
				if dir := files.Resolve(root.Dir, filepath.FromSlash(installed[key].Dir)); installed[key].Fetched() && files.Exists(dir) {
					add(key, t.load(files.Physical(dir)), true)
				}
			}
		}
	}
	add("", root, false)
	tree.Root = tree.Modules[0]
	return tree
}

// Links lists the symbolic links in the folder.
func (f *Folder) Links() []string {
	if f.links == nil {
		f.links = []string{}
		entries, _ := os.ReadDir(f.Dir) // the engine reports it
		for _, entry := range entries {
			if entry.Type() == os.ModeSymlink {
				f.links = append(f.links, filepath.Join(f.Dir, entry.Name()))
			}
		}
	}
	return f.links
}

// CallsDirectly reports whether the folder calls a module at the path, which exists and leads through no link.
func (f *Folder) CallsDirectly(path string) bool { return slices.Contains(f.calls, path) }
