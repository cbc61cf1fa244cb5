package upgrade

import (
	"bytes"
	"context"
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
	"github.com/tfrun-sdk/tfrun/internal/treecopy"
	"github.com/tfrun-sdk/tfrun/internal/verdicttext"
)

// rehearse gives each root its verdict, in an edited copy of the tree. It takes
// no lock, which a killed engine would leave behind.
func (u *upgrade) rehearse(ctx context.Context) error {
	var roots []*folder
	stage := &treecopy.Copy{
		Prefix:  filepath.Join(u.progress.private, "tree"),
		Folders: []string{u.estate.dir},
		Omit:    u.omits,
	}
	for _, j := range u.jobs {
		if j.Verdict != "" {
			continue
		}
		// The files are summed up before they are copied, so that an edit made meanwhile never passes for rehearsed.
		if _, err := u.progress.stamp(ctx, j); err != nil {
			return err
		}
		roots = append(roots, j.folder)
		for _, dir := range j.modules {
			if !treecopy.Within(u.estate.dir, dir) && !slices.Contains(stage.Folders, dir) {
				stage.Folders = append(stage.Folders, dir)
			}
		}
	}
	u.log("Rehearsing %s on %s.", verdicttext.Count(len(roots), "root"), title(u.target))
	defer os.RemoveAll(stage.Prefix)
	if err := stage.Fill(ctx); err != nil {
		return fmt.Errorf("copying the tree for the rehearsal: %w", err)
	}
	if err := u.files.write(stage.Path); err != nil {
		return err
	}
	disguised := map[string]bool{}
	for _, root := range roots {
		for _, dir := range root.modules {
			if !disguised[dir] {
				if err := u.disguiseAll(stage, dir, false); err != nil {
					return err
				}
			}
			disguised[dir] = true
		}
	}
	u.each(ctx, func(j *job) bool { return j.Verdict == "" }, func(j *job) {
		u.rehearseRoot(ctx, j, stage)
		j.unmask(stage.Prefix)
		if j.planned() {
			j.check(u.progress.keep(ctx, j))
		}
		u.log("%s: %s", j.Dir, j.Verdict)
	})
	return nil
}

// omits picks what is neither copied nor counted as a root's input.
func (u *upgrade) omits(path string) bool {
	return u.estate.isDataDir(path) || path == u.progress.private || path == u.progress.cache
}

func (u *upgrade) rehearseRoot(ctx context.Context, j *job, stage *treecopy.Copy) {
	b := u.backendOf(u.hostFor(j, j.dir))
	if j.Workspace = b.Workspace; b.Remote() {
		j.skip("its runs may happen on a remote service, which has its own setting for the version")
		return
	}
	if !u.checkReadable(j) {
		return
	}
	if b.Type == "local" {
		// Before init, which would stop at the old syntax that goes with an old state.
		if state, _ := os.ReadFile(b.StatePath); !u.checkAge(j, state) {
			return
		}
	}

	// Installed modules and providers are copied, so that they are the ones used, and go as soon as they can.
	host, dataDir := u.hostFor(j, stage.Path(j.dir)), filepath.Join(j.dir, u.estate.dataDir)
	defer os.RemoveAll(stage.Path(dataDir))
	private, err := os.MkdirTemp(u.progress.private, "root-")
	if !j.check(err) || !j.check(stage.Add(ctx, dataDir, func(path string) bool { return path == filepath.Join(dataDir, "tfrun") })) {
		return
	}
	j.settings = j.recordedSettings(u.estate.dataDir)
	if !u.initialise(ctx, j, host, private) || !u.checkWorkspace(ctx, j, host, private) {
		return
	}
	j.noteLockFile(host.Dir)
	state, err := u.readState(ctx, j, host)
	if !j.check(err) || !u.checkAge(j, state) {
		return
	}
	if j.stateMark = markOf(state); u.progress.resume(ctx, j) {
		return
	}
	if !j.check(u.disguiseAll(stage, filepath.Join(dataDir, "modules"), true)) ||
		!j.ran(command.Validate{Host: host, Args: arguments.Validate{Vars: j.vars}}.Run(ctx)) ||
		!u.plan(ctx, j, host, arguments.Plan{State: arguments.State{NoLock: true}}) {
		return
	}
	if len(state) == 0 && j.Planned.Add > 0 {
		j.Diagnostics.Warn(fmt.Sprintf("There is no state in workspace %q", j.Workspace), "The plan creates everything. If the root has been applied, check its backend's settings and TF_WORKSPACE.")
	}
	if strings.Contains(j.Diff, filepath.Base(u.progress.private)) {
		j.Diagnostics.Warn("The plan depends on where the root is", "The rehearsal's own path is in it, so it may list changes that a plan in place would not.")
	}
}

// initialise runs init -reconfigure.
func (u *upgrade) initialise(ctx context.Context, j *job, host command.Host, private string) bool {
	args, err := u.initArgs(j, private)
	if !j.check(err) {
		return false
	}
	if host.Workspace = j.Workspace; u.backendOf(host).Type == "local" {
		host.Workspace = backend.DefaultWorkspace // in any other, init would make its folder
	}
	result, err := command.Init{Host: host, Args: args}.Run(ctx)
	if host.Workspace = j.Workspace; err != nil && u.explainInit(j, host, result.Diagnostics) {
		return false
	}
	return j.ran(result, err)
}

// disguiseAll disguises the copy of a folder's configuration files.
func (u *upgrade) disguiseAll(stage *treecopy.Copy, dir string, deep bool) error {
	top := stage.Path(dir)
	if !exists(top) {
		return nil
	}
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			if err == nil && path != top && !deep {
				return fs.SkipDir
			}
			return err
		}
		if ext := filepath.Ext(strings.TrimSuffix(path, ".json")); ext != ".tf" && (ext != ".tofu" || u.target.Name != engine.OpenTofu) {
			return nil
		}
		src, _ := readRaw(path) // the engine reports what cannot be read
		after := disguise{stage.Prefix, u.estate.dir, u.estate.spelled}.file(src, path)
		if bytes.Equal(after, src) {
			return nil
		}
		// It may be a link, and is replaced so as not to write through it.
		if err := os.Remove(path); err != nil {
			return err
		}
		return os.WriteFile(path, after, 0o600)
	})
}

// unmask puts the original paths in place of the copy's, in the texts that people read.
func (j *job) unmask(prefix string) {
	original := strings.NewReplacer(prefix, filepath.VolumeName(j.dir)).Replace
	j.Reason = original(j.Reason)
	for i, d := range j.Diagnostics {
		j.Diagnostics[i].Summary, j.Diagnostics[i].Detail = original(d.Summary), original(d.Detail)
		if d.Range != nil {
			d.Range.Filename = original(d.Range.Filename)
		}
		if d.Snippet != nil && strings.Contains(d.Snippet.Code, privatePrefix) {
			j.Diagnostics[i].Snippet = nil // it is of a disguised line
		}
	}
}
