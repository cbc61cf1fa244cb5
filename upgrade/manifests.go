package upgrade

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/roots"
)

// jobsFor gives a job for a root, or one for each variant in its manifest.
func jobsFor(ctx context.Context, u *setup, root *survey.Folder) (jobs []*job) {
	host := u.Host
	host.Dir = root.Dir
	m, _ := manifest.Of(root.Dir, nil) // Resolve reports mistakes, and those of listing the workspaces
	var workspaces []string
	if m.FromWorkspaces {
		common := m.Listings(nil)[""]
		workspaces, _ = all.WorkspacesOf(host)(ctx, roots.Root{Dir: root.Dir, Engine: common.Engine, BackendConfig: common.BackendConfig, Env: common.Env})
	}
	for _, variant := range slices.Sorted(maps.Keys(m.Listings(workspaces))) {
		j := &job{folder: root, Root: Root{Dir: u.estate.Rel(root.Dir), Variant: variant}, setup: u}
		var err error
		j.followed, err = all.Single{Host: host, Variant: variant, NoValues: true}.Resolve(ctx)
		if u.estate.IsExcluded(root.Dir) {
			err = skipError("excluded")
		}
		j.record(err)
		jobs = append(jobs, j)
	}
	return jobs
}

// addManifestValues puts the manifest's values before the job's own. Other roots' outputs are read in the copy of the tree.
func (j *job) addManifestValues(ctx context.Context, box *sandbox.Sandbox) error {
	if !j.followed.IgnoreManifest { // which Resolve sets when it follows one
		return nil
	}
	host := j.setup.Host
	host.Dir = box.Path(j.folder.Dir)
	host.Engine = j.setup.target.Path
	host.RunsDir = filepath.Join(j.private, "runs")
	host.Env = j.setup.env.With(engine.EnvDataDir, filepath.Join(j.private, "lenders")) // their own jobs may be using theirs
	resolved, err := all.Single{Host: host, Variant: j.Variant}.Resolve(ctx)
	j.givenVars = slices.Concat(resolved.Vars, j.givenVars)
	j.followed.Secrets = resolved.Secrets
	return err
}

// refuseSharedStates fails the jobs of different roots that have one state. Each would destroy the other's objects.
func refuseSharedStates(jobs []*job) {
	byState := map[backend.StateID][]*job{}
	for _, j := range jobs {
		if j.state.Known() && j.hasState {
			byState[j.state] = append(byState[j.state], j)
		}
	}
	for id, sharing := range byState {
		var names []string
		for _, j := range sharing {
			names = append(names, j.label())
		}
		for i := 0; len(sharing) > 1 && i < len(sharing); i++ {
			sharing[i].record(roots.SameState(names, id))
		}
	}
}
