// Package shadow makes a stand-in for a root module, in which the engine can run init and plan, and files can be
// added, while the original stays as it is however the process ends.
//
// A configuration can read any file by a relative path, such as ../keys/ca.pem, so the stand-in is not a copy of one
// folder. The modules' folders and all their ancestors are recreated, and everything else in them is a symbolic link
// to the original. The few files that the engine writes are copies.
package shadow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/config"
)

// Folder is a stand-in.
type Folder struct {
	// Dir and DataDir stand for the originals.
	Dir, DataDir string
	// Prefix is what the stand-in's absolute paths have before the original's. It is a private folder, in which the
	// caller may keep files too.
	Prefix string

	// folders are recreated, and the keys of copied are copied. Both hold original paths.
	folders, copied, omitted map[string]bool
}

// New makes a stand-in for the root module in dir. It copies the files in copies too, such as a local state.
func New(dir, dataDir string, copies ...string) (*Folder, error) {
	dir, dataDir = physical(dir), physical(dataDir)
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	f := &Folder{folders: map[string]bool{}, copied: map[string]bool{}, omitted: map[string]bool{filepath.Join(dataDir, "tfrun"): true}}
	// Init resolves links in a module's path, and path.module would change with it. Mistakes are the engine's to report.
	for _, openTofu := range []bool{false, true} {
		tree, _ := config.LoadTree(dir, dataDir, openTofu)
		for _, m := range tree.Modules {
			if path := physical(config.Resolve(dir, m.Dir)); !strings.HasPrefix(path, dataDir+string(filepath.Separator)) {
				f.recreate(path)
			}
		}
	}
	f.recreate(dir)
	// Init adds to these folders: HOST/NAMESPACE/TYPE/VERSION, and one for each module.
	f.recreateTree(filepath.Join(dataDir, "providers"), 4)
	f.recreateTree(filepath.Join(dataDir, "modules"), 0)
	for _, path := range slices.Concat(copies, []string{filepath.Join(dir, config.LockFileName), filepath.Join(dataDir, "modules", "modules.json")}) {
		path = filepath.Join(physical(filepath.Dir(path)), filepath.Base(path))
		f.recreate(filepath.Dir(path))
		f.copied[path] = true
	}
	entries, _ := os.ReadDir(dataDir)
	for _, entry := range entries {
		f.copied[filepath.Join(dataDir, entry.Name())] = !entry.IsDir()
	}

	temp, err := os.MkdirTemp("", "tfrun-rehearsal-")
	if err != nil {
		return nil, err
	}
	f.Prefix = physical(temp)
	f.Dir, f.DataDir = f.path(dir), f.path(dataDir)
	for folder := range f.folders {
		if err := f.fill(folder); err != nil {
			return nil, errors.Join(fmt.Errorf("making a stand-in for %s: %w", dir, err), f.Close())
		}
	}
	return f, nil
}

// Close removes the stand-in.
func (f *Folder) Close() error { return os.RemoveAll(f.Prefix) }

// physical makes a path absolute and resolves its links, as far as it exists.
func physical(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(physical(parent), filepath.Base(path))
	}
	return path
}

func (f *Folder) path(original string) string {
	return filepath.Join(f.Prefix, strings.TrimPrefix(original, filepath.VolumeName(original)))
}

func (f *Folder) recreate(folder string) {
	for ; !f.folders[folder]; folder = filepath.Dir(folder) {
		f.folders[folder] = true
	}
}

func (f *Folder) recreateTree(folder string, depth int) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return
	}
	f.recreate(folder)
	for _, entry := range entries {
		if depth > 0 {
			f.recreateTree(filepath.Join(folder, entry.Name()), depth-1)
		}
	}
}

func (f *Folder) fill(folder string) error {
	if err := os.MkdirAll(f.path(folder), 0o700); err != nil {
		return err
	}
	// An ancestor that cannot be listed, or a folder that does not exist yet, stays empty.
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		original := filepath.Join(folder, entry.Name())
		var err error
		switch {
		case f.folders[original] || f.omitted[original] || original == f.Prefix:
		case f.copied[original]:
			err = copyFile(original, f.path(original))
		default:
			err = f.link(original, entry)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f *Folder) link(original string, entry fs.DirEntry) error {
	target := original
	if entry.Type() == fs.ModeSymlink {
		// A relative link to a module must lead to that module's stand-in.
		if text, err := os.Readlink(original); err == nil && f.folders[physical(original)] {
			target = text
		}
	}
	if err := os.Symlink(target, f.path(original)); err != nil {
		return fmt.Errorf("%w (on Windows, symbolic links need Developer Mode)", err)
	}
	return nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}
