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
	mayDelete := func(path string) bool {
		return manifest.IsFileName(filepath.Base(path)) || describesRoots(path) && !files.Exists(path)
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
		inPlaces := slices.ContainsFunc(places, func(p place) bool { return p.holds(root) })
		// A root that has only moved, or gained a variant's name, has its state still.
		if !inPlaces || r.tree.IsExcluded(root.Dir) || kept[root.Dir+"@"+root.Variant] || keptStates[state] || c.below[root.Dir] == "" {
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
	if err := repo.extract(ctx, dir, scratch, describesRoots); err != nil {
		return nil, err
	}
	before := newRepository(r.query, survey.New(dir, r.tree.DataDir))
	if err := before.tree.Walk(ctx, []string{before.tree.Dir}, nil).Err(); err != nil {
		return nil, err
	}
	for _, folder := range before.tree.Roots {
		before.add(folder.Dir)
	}
	return before, nil
}
