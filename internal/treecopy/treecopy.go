// Package treecopy copies folders to a private place in which every relative path
// still leads somewhere that reads the same. The folders are real copies, so that
// whatever runs in them can write; their surroundings are links to the originals.
package treecopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Limits on one folder's copy.
const (
	MaxBytes = 16 << 30
	MaxFiles = 2_000_000
)

// Copy holds copies of folders, each at Prefix followed by its own absolute path.
type Copy struct {
	// Prefix is an empty private folder. It and Folders have no links in their paths.
	Prefix string
	// Folders are copied whole, but for the entries that Omit picks.
	Folders []string
	Omit    func(path string) bool
}

// Within reports whether path is dir or lies below it, judged by their text.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// Path gives the place of an original in the copy.
func (c *Copy) Path(original string) string {
	return filepath.Join(c.Prefix, strings.TrimPrefix(original, filepath.VolumeName(original)))
}

func (c *Copy) holds(path string) bool {
	return slices.ContainsFunc(c.Folders, func(dir string) bool { return Within(dir, path) })
}

// Fill makes the copy.
func (c *Copy) Fill(ctx context.Context) error {
	ancestors := map[string]bool{}
	for _, dir := range c.Folders {
		if parent := filepath.Dir(dir); parent != dir && c.holds(parent) {
			continue
		}
		if err := c.Add(ctx, dir, c.Omit); err != nil {
			return err
		}
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			ancestors[filepath.Dir(dir)] = true
		}
	}
	for dir := range ancestors {
		entries, _ := os.ReadDir(dir) // one that cannot be listed stays empty
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !ancestors[path] && !c.holds(path) && path != c.Prefix {
				target := path
				if resolved, err := filepath.EvalSymlinks(path); err == nil && (ancestors[resolved] || c.holds(resolved)) {
					target = c.Path(resolved)
				}
				if err := c.link(target, path); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Add copies one folder, such as one that Fill omitted.
func (c *Copy) Add(ctx context.Context, dir string, omit func(path string) bool) error {
	var files, size int64
	// The separator makes the walk enter a folder that is itself a link.
	return filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if path = filepath.Clean(path); err == nil {
			info, err = entry.Info()
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
			return nil // the engine could not read it either
		case err != nil:
			return err
		case path == c.Prefix || omit(path):
			return skip(entry, nil)
		case entry.Name() == ".git":
			return skip(entry, c.link(path, path))
		}
		if files, size = files+1, size+info.Size(); files > MaxFiles || size > MaxBytes {
			return fmt.Errorf("%s holds more than the limit of %d files or %d GiB", dir, MaxFiles, MaxBytes>>30)
		}
		switch {
		case entry.IsDir():
			return errors.Join(os.MkdirAll(c.Path(path), 0o700), os.Chmod(c.Path(path), info.Mode().Perm()|0o700))
		case entry.Type() == fs.ModeSymlink:
			return c.copyLink(path)
		case entry.Type().IsRegular():
			return c.copyFile(path, info.Mode())
		}
		return c.link(path, path)
	})
}

func skip(entry fs.DirEntry, err error) error {
	if err == nil && entry.IsDir() {
		return fs.SkipDir
	}
	return err
}

// copyLink never leaves a way to write to an original of the copied folders.
func (c *Copy) copyLink(path string) error {
	text, err := os.Readlink(path)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		if filepath.IsAbs(text) && c.holds(text) {
			text = c.Path(text)
		}
		return c.link(text, path)
	}
	if c.holds(target) && !c.omitted(target) {
		// It stays relative, since the engine puts a module's resolved path in path.module.
		if filepath.IsAbs(text) {
			text = c.Path(target)
		}
		return c.link(text, path)
	}
	if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() {
		return c.copyFile(path, info.Mode())
	}
	return c.link(target, path)
}

func (c *Copy) omitted(path string) bool {
	for ; c.holds(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if c.Omit(path) {
			return true
		}
	}
	return false
}

func (c *Copy) link(target, path string) error {
	if err := os.Symlink(target, c.Path(path)); err != nil {
		return fmt.Errorf("%w (on Windows, symbolic links need Developer Mode)", err)
	}
	return nil
}

// copyFile keeps the mode, which is part of an archive's checksum.
func (c *Copy) copyFile(path string, mode fs.FileMode) error {
	from, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return c.link(path, path) // reading it fails in the same way
	} else if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(c.Path(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(mode.Perm()), to.Close())
}
