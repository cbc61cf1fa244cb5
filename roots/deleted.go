package roots

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// describesRoots picks the files that decide which roots there are.
func describesRoots(path string) bool {
	return config.IsFileName(path) || manifest.IsFileName(filepath.Base(path))
}

// deletedRoots names the roots in the places that only the merge base has, and warns of each.
func (r *repository) deletedRoots(ctx context.Context, repo checkout, c *changes, places []place) (deleted []string, problems diags.Diagnostics) {
	decidesVariants := r.variantFiles()
	mayDelete := func(path string) bool {
		return manifest.IsFileName(filepath.Base(path)) || (describesRoots(path) || decidesVariants[filepath.Base(path)]) && !files.Exists(path)
	}
	if !slices.ContainsFunc(c.paths, mayDelete) {
		return nil, nil
	}
	scratch, err := os.MkdirTemp("", "tfrun-base-")
	if err != nil {
		problems.AddError(err)
		return nil, problems
	}
	defer os.RemoveAll(scratch)
	before, err := r.atBase(ctx, repo, scratch)
	if err != nil {
		problems.AddError(err)
		return nil, problems
	}

	kept := map[string]bool{}
	keptStates := map[backend.StateID]bool{}
	for _, e := range r.entries {
		kept[e.Dir+"@"+e.Variant] = true
		keptStates[r.evaluator.stateOf(e).id] = true
	}
	delete(keptStates, backend.StateID{})
	for _, e := range before.entries {
		state := before.evaluator.stateOf(e).id
		if e.backendType() == engine.LocalBackend {
			state.Place = strings.Replace(state.Place, before.tree.Dir, repo.top, 1)
		}
		root := Root{Dir: filepath.Join(repo.top, before.tree.Rel(e.Dir)), Variant: e.Variant}
		inPlaces := slices.ContainsFunc(places, func(p place) bool { return p.holds(root) }) && (r.query.Variant == "" || r.query.Variant == e.Variant)
		// A root that has only moved, or gained a variant's name, has its state still.
		if !inPlaces || r.tree.IsExcluded(root.Dir) || kept[root.Dir+"@"+root.Variant] || keptStates[state] || c.below[root.Dir] == "" && len(c.manifests) == 0 {
			continue
		}
		name := strings.TrimSuffix(r.tree.Rel(root.Dir)+"@"+root.Variant, "@")
		deleted = append(deleted, name)
		problems.Warn("The root "+name+" was deleted", fmt.Sprintf(
			"Its objects still exist, and nothing manages them now. To remove them, run `tfrun all destroy` on it in a checkout of %.12s.", repo.base))
	}
	return deleted, problems
}

// atBase finds the roots of the merge base, in a copy of its configuration under scratch.
func (r *repository) atBase(ctx context.Context, repo checkout, scratch string) (*repository, error) {
	dir := filepath.Join(scratch, "base")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	workspacesNow := func(root Root) (names []string, _ error) {
		for _, e := range r.byDir[strings.Replace(root.Dir, files.Physical(dir), repo.top, 1)] {
			names = append(names, e.Variant)
		}
		return slices.DeleteFunc(names, func(name string) bool { return name == "" }), nil
	}
	read := func(wanted func(path string) bool) (*repository, error) {
		if err := repo.extract(ctx, dir, scratch, wanted); err != nil {
			return nil, err
		}
		before := newRepository(r.query, survey.New(dir, r.tree.DataDir), workspacesNow)
		err := before.tree.Walk(ctx, []string{before.tree.Dir}, nil).Err()
		for _, folder := range before.tree.Roots {
			before.add(folder.Dir)
		}
		return before, err
	}
	before, err := read(describesRoots)
	if err != nil {
		return nil, err
	}
	// Only its manifests tell which other files decide on the variants.
	if more := before.variantFiles(); len(more) > 0 {
		return read(func(path string) bool { return more[filepath.Base(path)] && !describesRoots(path) })
	}
	return before, nil
}

// variantFiles has the names of the files by which roots have default variants.
func (r *repository) variantFiles() map[string]bool {
	names := map[string]bool{}
	for _, variants := range r.byDir {
		for _, path := range variants[0].manifests.VariantFiles() {
			names[filepath.Base(path)] = true
		}
	}
	return names
}
