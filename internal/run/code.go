package run

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// A plan holds its configuration files and no others. Its apply takes the rest, such as
// a script or an archive, from the folder as it then is.

// filesOfPlan reads those that an apply of the plan may take: its fetched modules, and what its
// changes and its provisioners name. The plan is nil if it could not be read.
func filesOfPlan(snapshot *project.Snapshot, plan *plans.Plan) code.Digests {
	paths := code.FetchedModules(snapshot)
	if plan == nil || !plan.HasChanges() {
		return code.Of(snapshot.Dir, paths)
	}
	var texts []string
	for _, change := range plan.Changes {
		var attributes map[string]any
		after, _ := change.After.Reveal()
		text, _ := after.MarshalJSON()
		_ = jsontree.Decode(text, &attributes) // what is deleted has none
		delete(attributes, engine.WrittenPath(change.Type))
		texts = append(texts, jsontree.Leaves(attributes)...)
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(text, "*") })
	return code.Of(snapshot.Dir, slices.Concat(paths, code.Existing(snapshot.Dir, texts), code.NamedByProvisioners(snapshot)))
}

// checkFiles refuses to apply a plan with files other than those that it was made with.
func checkFiles(dir string, planned code.Digests) error {
	changed := planned.Changed(dir)
	if changed == nil {
		return nil
	}
	const mostNamed = 5
	if more := len(changed) - mostNamed; more > 0 {
		changed = append(changed[:mostNamed], fmt.Sprintf("%d more", more))
	}
	return diags.Failure(&diags.StalePlanError{}, "The plan was made with other files", fmt.Sprintf(
		"The apply would use these as they are now, and they have changed since the plan was made: %s. Nothing was changed. Plan again, and review the new plan.", strings.Join(changed, ", ")))
}

// useFilesOfPlan fetches again each of a saved plan's modules of which the folder has another, and
// then holds the folder to the plan's files.
func useFilesOfPlan(ctx context.Context, d *driver, plan *planfile.File) error {
	modules := config.ParseManifest(plan.ModuleManifest())
	planned := code.Digests{}
	for key, module := range modules {
		if files.Within(d.host.DataDir(), files.Resolve(d.host.Dir, module.Dir)) {
			for name, text := range plan.Sources(key) { // all that the plain engine's plan tells
				planned[path.Join(module.Dir, name)] = code.Digest(text)
			}
		}
	}
	maps.Copy(planned, plan.Note.Files)
	changed := planned.Changed(d.host.Dir)
	installed := d.project.Source().Manifest()
	var others []config.Installed
	for _, key := range slices.Sorted(maps.Keys(modules)) {
		module, top := modules[key], packageDir(d.host, key)
		inPackage := func(name string) bool { return files.Within(top, files.Resolve(d.host.Dir, name)) }
		if module.Fetched() && inPackage(module.Dir) && (installed[key] != module || slices.ContainsFunc(changed, inPackage)) {
			others = append(others, module)
		}
	}
	if len(others)+len(changed) == 0 {
		return nil
	}
	if err := fetchModules(ctx, d, others, modules); err != nil {
		return err
	}
	return checkFiles(d.host.Dir, planned)
}

func packageDir(host Host, key string) string {
	return filepath.Join(filepath.Dir(config.ManifestPath(host.DataDir())), key)
}

// fetchModules installs exactly these sources and versions, whatever the folder's configuration now asks for.
func fetchModules(ctx context.Context, d *driver, wanted []config.Installed, planned config.Manifest) error {
	if len(wanted) == 0 {
		return nil
	}
	unlock, err := lockFolder(ctx, d.host.Folder)
	defer unlock()
	if err != nil {
		return err
	}
	manifest := config.Manifest{}
	maps.Copy(manifest, d.project.Current().Source().Manifest())
	for _, module := range wanted {
		d.record.Log("Fetching module %q as the plan had it.", module.Key)
		if err := fetchModule(ctx, d, module); err != nil {
			return err
		}
		for key, record := range planned {
			if key == module.Key || strings.HasPrefix(key, module.Key+".") && !record.Fetched() {
				manifest[key] = record
			}
		}
		if err := files.Replace(config.ManifestPath(d.host.DataDir()), manifest.Text(), 0o644); err != nil {
			return err
		}
	}
	d.project = d.project.AfterInit()
	return nil
}

func fetchModule(ctx context.Context, d *driver, module config.Installed) error {
	dir, err := os.MkdirTemp(d.host.DataDir(), "tfrun-install-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fetched, err := d.scratch(dir).FetchModule(ctx, module.Source, module.Version)
	if err != nil {
		return err
	}
	target := packageDir(d.host, module.Key)
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.Rename(fetched, target)
}
