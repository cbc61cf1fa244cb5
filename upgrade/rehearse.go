package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// rehearse gives each root its verdict, in an edited copy of the tree. It takes
// no lock, which a killed engine would leave behind.
func (u *upgrade) rehearse(ctx context.Context) error {
	pending := func(j *job) bool { return j.Verdict == "" }
	roots := 0
	var modules []string
	for _, j := range u.jobs {
		if !pending(j) {
			continue
		}
		// The files are summed up before they are copied, so that an edit made meanwhile never passes for rehearsed.
		if _, err := u.progress.stamp(ctx, j); err != nil {
			return err
		}
		roots++
		j.private = filepath.Join(u.progress.private, fmt.Sprint("root-", roots))
		if err := os.Mkdir(j.private, 0o700); err != nil {
			return err
		}
		modules = append(modules, j.folder.Modules...)
	}
	slices.Sort(modules)
	modules = slices.Compact(modules)
	u.log("Rehearsing %s on %s.", verdicttext.Count(roots, "root"), title(u.target))

	outside := slices.DeleteFunc(slices.Clone(modules), func(dir string) bool { return files.Within(u.estate.Dir, dir) })
	box := &sandbox.Sandbox{Prefix: filepath.Join(u.progress.private, "tree"), Copied: append([]string{u.estate.Dir}, outside...), Omit: u.progress.omits}
	defer os.RemoveAll(box.Prefix)
	if err := box.Fill(ctx); err != nil {
		return fmt.Errorf("copying the tree for the rehearsal: %w", err)
	}
	if err := u.files.write(box.Path); err != nil {
		return err
	}
	for _, dir := range modules {
		if _, err := u.disguise(box).Module(box.Path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	u.each(ctx, pending, func(j *job) { u.rehearseRoot(ctx, j, box) })
	var jobs []*job
	for _, j := range u.jobs {
		jobs = append(append(jobs, j), j.others...)
	}
	u.jobs = jobs
	refuseSharedStates(jobs)
	return nil
}

// rehearseRoot initialises the root's copy, and rehearses each of its workspaces there.
func (u *upgrade) rehearseRoot(ctx context.Context, j *job, box *sandbox.Sandbox) {
	defer os.RemoveAll(box.Path(j.dataDir())) // What init installs can be large.
	workspaces, err := u.initCopy(ctx, j, box)
	for _, name := range workspaces[min(1, len(workspaces)):] {
		other := *j
		other.Root = Root{Dir: j.Dir, Variant: j.Variant, Workspace: name}
		other.others = nil
		other.isOther = true
		j.others = append(j.others, &other)
	}
	for _, each := range append([]*job{j}, j.others...) {
		each.record(err)
		if err == nil {
			each.record(u.rehearseWorkspace(ctx, each, box, workspaces))
		}
		restorePaths(&each.Root, box.Prefix, filepath.VolumeName(j.folder.Dir))
		if each.planned() {
			each.record(u.progress.keep(ctx, each))
		}
		u.log("%s: %s", each.label(), each.Verdict)
	}
}

// hostIn gives the host that runs the target in the root's copy.
func hostIn(box *sandbox.Sandbox, j *job) command.Host {
	host := j.host()
	host.Dir = box.Path(j.folder.Dir)
	host.RunsDir = ""
	return host
}

// checkRoot refuses what can be seen without the engine.
func (u *upgrade) checkRoot(j *job, b *backend.Backend) error {
	if b.Remote() {
		return skipError("its runs may happen on a remote service, which has its own setting for the version")
	}
	if u.target.Name != engine.OpenTofu {
		if err := refuseTofuFiles(u.estate, j.folder); err != nil {
			return err
		}
	}
	// Init would stop at the old syntax that goes with an old state, and say less. Only a local state has a path.
	state, _ := os.ReadFile(b.StatePath)
	return refuseOldState(state, u.target)
}

// initCopy initialises the root's copy. It returns the workspaces to rehearse, and gives the job the first of them.
func (u *upgrade) initCopy(ctx context.Context, j *job, box *sandbox.Sandbox) ([]string, error) {
	b := u.backendOf(j.host())
	j.Workspace = b.Workspace
	if err := u.checkRoot(j, b); err != nil {
		return nil, err
	}
	if err := j.addManifestValues(ctx, box); err != nil {
		return nil, err
	}
	dataDir := j.dataDir()
	if err := box.AddDataDir(ctx, j.folder.Dir, dataDir); err != nil {
		return nil, err
	}
	settings, warnings := recordedSettings(j.module.Backend, project.Open(project.Folder{Dir: j.folder.Dir, Env: j.host().Env}).BackendRecord())
	j.settings = settings
	j.note(warnings)
	j.vars, _ = workspaceVars(j.givenVars, j.folder.Dir, j.Workspace, nil) // The selected workspace may be one that is not used.
	host := hostIn(box, j)
	if err := j.init(ctx, host); err != nil {
		return nil, err
	}
	j.lock, warnings = lockFileChange(j.folder.Dir, host.Dir)
	j.note(warnings)
	if err := disguiseFetched(u.disguise(box), box.Path(filepath.Join(dataDir, "modules"))); err != nil {
		return nil, err
	}
	workspaces, err := chooseWorkspaces(ctx, j, host)
	if err != nil {
		return nil, err
	}
	j.Workspace = workspaces[0]
	return workspaces, nil
}

func (u *upgrade) rehearseWorkspace(ctx context.Context, j *job, box *sandbox.Sandbox, workspaces []string) (err error) {
	j.vars, err = workspaceVars(j.givenVars, j.folder.Dir, j.Workspace, workspaces)
	if err != nil {
		return err
	}
	host := hostIn(box, j)
	state, hasState, err := j.readState(ctx, host)
	if err := cmp.Or(err, refuseOldState(state, u.target)); err != nil {
		return err
	}
	j.hasState = hasState
	j.state = u.backendOf(host).State
	j.state.Place = strings.TrimPrefix(j.state.Place, box.Prefix)
	j.stateID = stateID(state)
	if earlier, valid := u.progress.earlier(ctx, j); valid {
		j.Root = earlier
		j.Resumed = true
		return nil
	}

	validated, err := command.Validate{Host: host, Args: arguments.Validate{Vars: j.vars}}.Run(ctx)
	if err != nil {
		return err
	}
	j.note(validated.Diagnostics)
	if err := j.plan(ctx, host, arguments.Plan{State: arguments.State{NoLock: true}}); err != nil {
		return err
	}
	if !hasState && j.Planned.Add > 0 {
		j.Diagnostics.Warn(fmt.Sprintf("There is no state in workspace %q", j.Workspace), "The plan creates everything. If the root has been applied, check its backend's settings and TF_WORKSPACE.")
	}
	if strings.Contains(j.Diff, filepath.Base(u.progress.private)) {
		j.Diagnostics.Warn("The plan depends on where the root is", "The rehearsal's own path is in it, so it may list changes that a plan in place would not.")
	}
	return nil
}

func (u *upgrade) disguise(box *sandbox.Sandbox) sandbox.Disguise {
	return sandbox.Disguise{Prefix: box.Prefix, Tree: u.estate.Dir, GivenDir: u.estate.givenDir}
}

// disguiseFetched disguises every module that init has put below a folder of the copy.
func disguiseFetched(disguise sandbox.Disguise, top string) error {
	if !files.Exists(top) {
		return nil
	}
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_, err = disguise.Module(path)
		}
		return err
	})
}

// restorePaths puts the original paths in place of the copy's, in the texts that people read.
func restorePaths(root *Root, prefix, volume string) {
	original := strings.NewReplacer(prefix, volume).Replace
	root.Reason = original(root.Reason)
	for i := range root.Diagnostics {
		d := &root.Diagnostics[i]
		d.Summary = original(d.Summary)
		d.Detail = original(d.Detail)
		if d.Range != nil {
			d.Range.Filename = original(d.Range.Filename)
		}
		if d.Snippet != nil && strings.Contains(d.Snippet.Code, survey.PrivatePrefix) {
			d.Snippet = nil // it is of a disguised line
		}
	}
}
