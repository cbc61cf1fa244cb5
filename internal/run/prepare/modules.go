package prepare

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/run/bundle"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// ByFilesOfPlan fetches again each of a saved plan's modules of which the folder has another, and
// then holds the folder to the plan's files.
func (r Preparer) ByFilesOfPlan(ctx context.Context, f step.Folder, plan *planfile.File) (step.Folder, error) {
	f = f.Current()
	if b, _ := bundle.Open(plan); b != nil { // it has been opened before
		return byFilesOfBundle(ctx, f, b)
	}
	modules := config.ParseManifest(plan.ModuleManifest())
	planned := code.Digests{}
	for key, module := range modules {
		if files.Within(f.Project.DataDir(), files.Resolve(f.Project.Dir, module.Dir)) {
			for name, text := range plan.Sources(key) { // all that the plain engine's plan tells
				planned[path.Join(module.Dir, name)] = code.Digest(text)
			}
		}
	}
	maps.Copy(planned, plan.Note.Files)
	changed := planned.Changed(f.Project.Folder)
	installed := f.Project.Source().Manifest()
	var others []config.Installed
	for _, key := range slices.Sorted(maps.Keys(modules)) {
		module, top := modules[key], packageDir(f.Project.DataDir(), key)
		inPackage := func(name string) bool { return files.Within(top, files.Resolve(f.Project.Dir, name)) }
		if module.Fetched() && inPackage(module.Dir) && (installed[key] != module || slices.ContainsFunc(changed, inPackage)) {
			others = append(others, module)
		}
	}
	if len(others)+len(changed) == 0 {
		return f, nil
	}
	if len(others) > 0 {
		if err := r.fetchModules(ctx, f, others, modules); err != nil {
			return f, err
		}

		f.Project = f.Project.AfterInit()
	}
	return f, planned.Check(f.Project.Folder)
}

func packageDir(dataDir, key string) string {
	return filepath.Join(config.PackagesDir(dataDir), key)
}

// fetchModules installs exactly these sources and versions, whatever the folder's configuration now asks for.
func (r Preparer) fetchModules(ctx context.Context, f step.Folder, wanted []config.Installed, planned config.Manifest) error {
	unlock, err := lockFolder(ctx, f.Project.Folder)
	defer unlock()
	if err != nil {
		return err
	}
	manifest := config.Manifest{}
	maps.Copy(manifest, f.Project.Current().Source().Manifest())
	for _, module := range wanted {
		r.Record.Log("Fetching module %q as the plan had it.", module.Key)
		if err := fetchModule(ctx, f, module); err != nil {
			return err
		}
		for key, record := range planned {
			if key == module.Key || strings.HasPrefix(key, module.Key+".") && !record.Fetched() {
				manifest[key] = record
			}
		}
		if err := f.Project.Bounds.Replace(config.ManifestPath(f.Project.DataDir()), manifest.Text(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func fetchModule(ctx context.Context, f step.Folder, module config.Installed) error {
	dir, err := os.MkdirTemp(f.Private, "install-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scratch := f.Scratch(dir)
	fetched, err := scratch.FetchModule(ctx, module.Source, module.Version)
	if err != nil {
		return err
	}
	return takeFromScratch(scratch, fetched, f.Project.Bounds, packageDir(f.Project.DataDir(), module.Key))
}

// takeFromScratch copies what the engine has installed in a scratch folder to its place in the run's.
func takeFromScratch(scratch engine.Scratch, installed string, bounds files.Bounds, place string) error {
	if err := (files.Bounds{files.Physical(scratch.Dir)}).Check(filepath.Dir(installed)); err != nil {
		return err
	}
	return bounds.Place(installed, place)
}
