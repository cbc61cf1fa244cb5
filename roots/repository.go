package roots

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// repository holds the roots that a query has met.
type repository struct {
	query Query
	tree  *survey.Tree
	// entries is in the order that they were met.
	entries []*entry
	byDir   map[string][]*entry
	byName  map[string]*entry
	// workspaces gives those of a root that takes its variants from them.
	workspaces func(Root) ([]string, error)
	owners     owners
	evaluator  *evaluator
}

// entry is a root, with what is known of it.
type entry struct {
	Root
	folder *survey.Folder
	// written is what the manifests say, with other roots as paths.
	written   manifest.Settings
	manifests manifest.Root
	// independent names the roots whose states it may read without depending on them.
	// independentDirs holds folders of roots that it is not taken to read.
	independent, independentDirs []string
	// unplaced holds the terraform_remote_state blocks that may read any of several states.
	unplaced []unplaced
	// These are zero until they are asked for.
	state     location
	workspace string
	evaluated []*static.Root
	// problems count only if the root is selected, or needed by one that is.
	problems diags.Diagnostics
	// why says why it is selected. It is empty if it is not.
	why string
}

func newRepository(query Query, tree *survey.Tree, workspaces func(Root) ([]string, error)) *repository {
	ev := &evaluator{query: query, tree: tree, library: static.NewLibrary(), used: map[*config.Module]map[string][]string{}}
	return &repository{query: query, tree: tree, byDir: map[string][]*entry{}, byName: map[string]*entry{}, workspaces: workspaces, evaluator: ev}
}

// add returns the roots of a folder: one, or one for each variant.
func (r *repository) add(dir string) []*entry {
	if known := r.byDir[dir]; known != nil {
		return known
	}
	folder := r.tree.Root(dir)
	m, err := r.tree.Manifests.For(dir, folder.Declares)
	var workspaces []string
	var listErr error
	if m.FromWorkspaces {
		workspaces, listErr = r.workspaces(r.rootOf(dir, "", m.Listings(nil)[""]))
	}
	listings := m.Listings(workspaces)
	for _, variant := range sortedKeys(listings) {
		listing := listings[variant]
		e := &entry{folder: folder, written: listing.Settings, manifests: m, Root: r.rootOf(dir, variant, listing)}
		if mistake, ok := errors.AsType[*manifest.Error](err); ok {
			e.problems.Fail(&diags.InvalidConfigError{}, "Invalid manifest", fmt.Sprintf("%s: %s.", r.tree.Rel(mistake.Path), mistake.Err))
		}
		if listing.Err != nil {
			r.refuse(e, "%s", listing.Err)
		}
		if listErr != nil {
			e.problems.Fail(listErr, "Cannot list the workspaces of "+e.Name, listErr.Error())
		}
		if other := r.byName[e.Name]; other != nil {
			e.problems.Fail(&diags.InvalidConfigError{}, "Two roots have one name", fmt.Sprintf("%q is both a folder and a variant. Rename one.", e.Name))
			other.problems = e.problems
		}
		r.entries = append(r.entries, e)
		r.byDir[dir] = append(r.byDir[dir], e)
		r.byName[e.Name] = e
	}
	return r.byDir[dir]
}

func (r *repository) rootOf(dir, variant string, l manifest.Listing) Root {
	name := r.tree.Rel(dir)
	if variant != "" {
		name += "@" + variant
	}
	return Root{
		Name: name, Dir: dir, Variant: variant, After: l.After,
		Workspace: l.Workspace, Engine: l.Engine, BackendConfig: l.BackendConfig, State: l.State, Env: l.Env,
		VarFiles: l.VarFiles, Vars: l.Vars, Secrets: l.Secrets, Placeholders: l.Placeholders,
	}
}

// manifestsOf names the manifests that speak of a root.
func (r *repository) manifestsOf(e *entry) string {
	var paths []string
	for _, path := range e.manifests.Paths {
		paths = append(paths, r.tree.Rel(path))
	}
	return strings.Join(paths, " and ")
}

// refuse notes a mistake in what the manifests say of a root.
func (r *repository) refuse(e *entry, format string, args ...any) {
	path := r.manifestsOf(e)
	if filepath.Dir(e.manifests.Paths[0]) != e.Dir {
		path += ", for " + e.Name
	} else if e.Variant != "" {
		path += ", for " + e.Variant
	}
	e.problems.Fail(&diags.InvalidConfigError{}, "Invalid manifest", path+": "+fmt.Sprintf(format, args...)+".")
}

// link turns the paths in the manifests into names. It adds the roots that no walk has found.
func (r *repository) link() {
	for i := 0; i < len(r.entries); i++ {
		e := r.entries[i]
		for _, path := range e.written.DependsOn {
			e.DependsOn = append(e.DependsOn, r.resolve(e, path)...)
		}
		for _, path := range e.written.IndependentOf {
			if dir, _, err := locate(e.Dir, path); err == nil && (files.Within(dir, e.Dir) || !survey.HasConfiguration(dir)) {
				e.independentDirs = append(e.independentDirs, dir)
				if !survey.HasConfiguration(dir) {
					continue
				}
			}
			e.independent = append(e.independent, r.resolve(e, path)...)
		}
		for _, variable := range sortedKeys(e.written.Inputs) {
			r.linkInput(e, variable)
		}
	}
}

func (r *repository) linkInput(e *entry, variable string) {
	input := e.written.Inputs[variable]
	if input.Root == "" || input.Output == "" {
		r.refuse(e, `the input %q needs a "root" and an "output"`, variable)
		return
	}
	switch names := r.resolve(e, input.Root); {
	case len(names) > 1:
		r.refuse(e, "the input %q could come from any of %s. Name one, as in %q", variable, strings.Join(names, ", "), input.Root+"@"+r.byName[names[0]].Variant)
	case len(names) == 1:
		if e.Inputs == nil {
			e.Inputs = map[string]Input{}
		}
		e.Inputs[variable] = Input{Root: names[0], Output: input.Output}
	}
}

// resolve names the roots that a path in e's manifest stands for. Of a folder with variants,
// that is the one with e's own variant, if there is one.
func (r *repository) resolve(e *entry, path string) (names []string) {
	dir, variant, err := locate(e.Dir, path)
	if err != nil {
		r.refuse(e, "%s", err)
		return nil
	}
	found := r.add(dir)
	wanted := cmp.Or(variant, e.Variant)
	if i := slices.IndexFunc(found, func(other *entry) bool { return other.Variant == wanted }); i >= 0 {
		found = found[i : i+1]
	} else if variant != "" && !found[0].problems.HasErrors() {
		r.refuse(e, "%s has no variant %q", r.tree.Rel(dir), variant)
		return nil
	}
	for _, other := range found {
		names = append(names, other.Name)
	}
	return names
}

// locate finds the folder of DIR or DIR@VARIANT, however it is spelled.
func locate(from, path string) (dir, variant string, err error) {
	dir = path
	if at := strings.LastIndexByte(path, '@'); at > 0 && !files.IsDir(files.Resolve(from, path)) {
		dir, variant = path[:at], path[at+1:]
	}
	if !files.IsDir(files.Resolve(from, dir)) {
		return "", "", fmt.Errorf("%q is not a folder", path)
	}
	return files.Physical(files.Resolve(from, dir)), variant, nil
}

// withDependencies returns the entries and all that they depend on, at any depth, in the order that they were met.
func (r *repository) withDependencies(entries []*entry) []*entry {
	reached := r.reached(entries)
	return slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool { return !reached[e] })
}

func (r *repository) reached(entries []*entry) map[*entry]bool {
	reached := map[*entry]bool{}
	for queue := slices.Clone(entries); len(queue) > 0; queue = queue[1:] {
		if e := queue[0]; !reached[e] {
			reached[e] = true
			for _, name := range e.Dependencies() {
				queue = append(queue, r.byName[name])
			}
		}
	}
	return reached
}

func rootsOf(entries []*entry) []Root {
	roots := make([]Root, len(entries))
	for i, e := range entries {
		roots[i] = e.Root
		roots[i].ReadOnly = e.why == ""
	}
	return roots
}
