// Package code knows a configuration by its content: by digests of its own files, of its
// fetched modules, and of the other files that it names.
package code

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Digests holds a digest of each file, by its path from the root module, with slashes.
type Digests map[string]string

// Digest is that of a file with this content.
func Digest(content []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(content)) }

func digestFile(bounds files.Bounds, path string) (string, error) {
	file, err := bounds.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%.16x", hash.Sum(nil)), err
}

// mostInFolder bounds the files that are read because their folder is named.
const mostInFolder = 100_000

// Of reads the files at the paths, and those below the folders among them. It leaves out
// what is not there, and what runs and tools write: states, and hidden folders.
func Of(folder project.Folder, paths []string) Digests {
	root := folder.Dir
	digests := Digests{}
	for _, top := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if folder.Bounds.Check(files.Resolve(root, top)) != nil {
			continue
		}
		for _, path := range Below(root, top) {
			if digests[path] != "" {
				continue
			}
			if digest, err := digestFile(folder.Bounds, files.Resolve(root, path)); err == nil {
				digests[path] = digest
			}
		}
	}
	return digests
}

// Below lists the files that [Of] reads for one path.
func Below(root, top string) (paths []string) {
	full := files.Resolve(root, top)
	add := func(path string) {
		info, err := os.Stat(files.Resolve(root, path))
		if err == nil && info.Mode().IsRegular() && !strings.Contains(filepath.Base(path), ".tfstate") && filepath.Base(path) != engine.LockFileName {
			paths = append(paths, filepath.ToSlash(path))
		}
	}
	add(filepath.Clean(top))
	_ = fs.WalkDir(os.DirFS(full), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case len(paths) >= mostInFolder:
			return fs.SkipAll
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__"):
			return fs.SkipDir
		default:
			add(filepath.Join(top, name))
		}
		return nil
	})
	return paths
}

// Changed lists the files that now have another content. One that is gone is for the engine to miss, if it needs it.
func (d Digests) Changed(folder project.Folder) (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(d)) {
		full := files.Resolve(folder.Dir, filepath.FromSlash(path))
		if info, err := os.Stat(full); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if now, err := digestFile(folder.Bounds, full); err == nil && now != d[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

// FetchedModules lists the folders of the modules that init has fetched.
func FetchedModules(snapshot *project.Snapshot) (dirs []string) {
	for _, m := range snapshot.Modules {
		if snapshot.Fetched[m] {
			dirs = append(dirs, relative(snapshot.Dir, m.Dir))
		}
	}
	return dirs
}

// Configuration is a digest of the configuration files of the root and its local modules. Those name the fetched ones.
func Configuration(snapshot *project.Snapshot) string {
	hash := sha256.New()
	for _, m := range snapshot.Modules {
		if snapshot.Fetched[m] {
			continue
		}
		for _, file := range m.Files {
			fmt.Fprintf(hash, "%q %s\n", file.Body.MissingItemRange().Filename, Digest(file.Bytes))
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// relative gives a path from the root module, unless it lies outside and was given whole.
func relative(root, path string) string {
	if rest, below := strings.CutPrefix(path, root+string(filepath.Separator)); below {
		return filepath.Clean(rest)
	}
	if path == root {
		return "."
	}
	return path
}
