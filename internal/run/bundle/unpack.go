package bundle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Target is where a bundle is unpacked.
type Target struct {
	// Folder is the root module. Nothing is written outside Top, but for its data directory.
	project.Folder
	Top string
	// Checkout says that the configuration is the user's own.
	Checkout bool
}

// Unpack gives the target the bundle's files. It returns the plan as it is to be applied
// there, and the paths at which the target keeps other files that a program may read.
func (b *Bundle) Unpack(target Target) (plan *planfile.File, differing []string, err error) {
	if err := cmp.Or(b.checkPlace(target.Folder), b.CheckFiles(target.Folder)); err != nil {
		return nil, nil, err
	}
	top := files.Bounds{files.Physical(target.Top)}
	var lacking []file
	for _, f := range b.Files {
		path := filepath.Join(files.Physical(target.Dir), filepath.FromSlash(f.Path))
		isThere := files.Exists(path)
		switch {
		case target.Checkout && config.IsFileName(f.Path):
		case isThere && len(code.Digests{f.Path: f.Digest}.Changed(target.Folder)) == 0:
		case isThere && f.Role != built:
			differing = append(differing, f.Path)
		case top.Check(path) == nil:
			lacking = append(lacking, f)
		case f.Role != mayBeRead:
			return nil, nil, unusable(fmt.Errorf("it needs %s, which it may not write. Apply it in an empty folder, or name the top of this checkout with -bundle-top", f.Path))
		}
	}
	for _, f := range lacking {
		if err := b.write(f, top, filepath.Join(files.Physical(target.Dir), filepath.FromSlash(f.Path))); err != nil {
			return nil, nil, err
		}
	}
	plan, err = b.withDataDir(spelledDataDir(target.Folder))
	if err != nil {
		return nil, nil, unusable(err)
	}
	b.plan = plan
	return plan, differing, b.PlaceModules(target.Folder)
}

func (b *Bundle) write(f file, bounds files.Bounds, path string) error {
	content, err := b.content(f)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if f.Executable {
		mode = 0o755
	}
	if err := bounds.Replace(path, content, mode); err != nil {
		return unusable(err)
	}
	return nil
}

func (b *Bundle) checkPlace(folder project.Folder) error {
	switch {
	case b.NeedsDir != "" && b.NeedsDir != files.Physical(folder.Dir):
		return unusable(fmt.Errorf("its values hold an absolute path, from abspath or path.cwd, so its root module must be at %s, and not at %s", b.NeedsDir, folder.Dir))
	case b.NeedsDataDir && b.DataDir != spelledDataDir(folder):
		return unusable(fmt.Errorf("its values hold the path of a fetched module, so %s must be %s", engine.EnvDataDir, b.DataDir))
	}
	return nil
}

// CheckFiles refuses a folder that has other files than the bundle, among those that the apply reads.
func (b *Bundle) CheckFiles(folder project.Folder) error {
	wanted := code.Digests{}
	for _, f := range b.Files {
		if f.Role == read {
			wanted[f.Path] = f.Digest
		}
	}
	return wanted.Check(folder)
}

// withDataDir returns the plan with its fetched modules in that data directory.
func (b *Bundle) withDataDir(dataDir string) (*planfile.File, error) {
	if dataDir == b.DataDir {
		return b.plan, nil
	}
	var modules []config.Installed
	if err := json.Unmarshal(b.plan.ModuleManifest(), &modules); err != nil {
		return nil, err
	}
	for i, module := range modules {
		if rest, isFetched := strings.CutPrefix(module.Dir, b.DataDir+"/"); isFetched {
			modules[i].Dir = dataDir + "/" + rest
		}
	}
	b.DataDir = dataDir
	return b.plan.WithEntries(map[string][]byte{planfile.ManifestEntry: jsontree.Marshal(modules), planfile.BundleEntry: jsontree.Marshal(b.manifest)}), nil
}

// PlaceModules installs the bundle's modules, in place of any others that the folder has.
func (b *Bundle) PlaceModules(folder project.Folder) error {
	dir := modulesDir(folder)
	byKey := map[string][]file{}
	for _, f := range b.Modules {
		key, _, _ := strings.Cut(f.Path, "/")
		byKey[key] = append(byKey[key], f)
	}
	for _, key := range fetchedKeys(b.plan) {
		if err := b.placePackage(folder, key, byKey[key]); err != nil {
			return err
		}
	}
	before := project.Open(folder).Manifest()
	after := config.Manifest{}
	maps.Copy(after, before)
	maps.Copy(after, config.ParseManifest(b.plan.ModuleManifest()))
	if len(after) <= 1 || maps.Equal(before, after) {
		return nil
	}
	if err := folder.Bounds.Check(dir); err != nil {
		return unusable(err)
	}
	return files.Bounds{files.Physical(folder.DataDir())}.Replace(config.ManifestPath(folder.DataDir()), after.Text(), 0o644)
}

func (b *Bundle) placePackage(folder project.Folder, key string, wanted []file) error {
	dir := modulesDir(folder)
	digests := code.Digests{}
	for _, f := range wanted {
		digests[f.Path] = f.Digest
	}
	present, _ := packageFiles(dir, key) // what cannot be read is replaced
	isWanted := func(name string) bool { return digests[name] != "" }
	if len(slices.DeleteFunc(slices.Clone(present), isWanted)) == 0 && len(present) == len(wanted) && digests.Changed(project.Folder{Dir: dir, Bounds: folder.Bounds}) == nil {
		return nil
	}
	root, err := folder.Bounds.OpenRoot(dir)
	if err != nil {
		return unusable(err)
	}
	defer root.Close()
	if err := errors.Join(root.RemoveAll(key), root.Mkdir(key, 0o755)); err != nil {
		return unusable(err)
	}
	for _, f := range wanted {
		if err := b.write(f, files.Bounds{files.Physical(dir)}, filepath.Join(dir, filepath.FromSlash(f.Path))); err != nil {
			return err
		}
	}
	return nil
}
