// Package sandbox makes a private stand-in for some folders. The engine can run in it, and
// what it writes there does not reach the user's files.
//
// A configuration can read any file by a relative path, such as ../keys/ca.pem, so each copy
// lies at its original's absolute path below a prefix. The folders are real copies, and so are
// the neighbours that their files name. Everything else around them is a symbolic link to the
// original, so a write that goes there by a computed path, or anywhere by an absolute one, is
// not contained.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// usage is an amount of files, or a limit on one.
type usage struct{ files, bytes int64 }

var (
	// folderLimit is the most that one folder may hold.
	folderLimit = usage{files: 2_000_000, bytes: 16 << 30}
	// neighbourLimit is the most that a neighbour may hold and still be copied.
	neighbourLimit = usage{files: 20_000, bytes: 256 << 20}

	errTooLarge = errors.New("holds more than the limit")
)

// Sandbox describes a stand-in. Its paths are absolute, with links resolved.
type Sandbox struct {
	// Prefix is an empty private folder. The caller removes it.
	Prefix string
	// Copied lists the folders and files to copy. One that does not exist yet can be made in the sandbox.
	Copied []string
	// Omit picks the entries to leave out, besides every folder named .terraform.
	Omit func(path string) bool
	// NoNeighbours leaves the neighbours as links, for a run that may write what it would write anyway.
	NoNeighbours bool

	// bounds keeps the names of the entries outside it from being listed.
	bounds files.Bounds
	// opened holds the folders around the copies, which have a link for each entry.
	opened map[string]bool
}

// Path gives the place of an original in the sandbox.
func (s *Sandbox) Path(original string) string {
	return filepath.Join(s.Prefix, strings.TrimPrefix(original, filepath.VolumeName(original)))
}

// Fill makes the stand-in.
func (s *Sandbox) Fill(ctx context.Context) error {
	if !s.NoNeighbours {
		s.Copied = slices.Concat(s.Copied, s.neighbours(ctx))
	}
	slices.Sort(s.Copied)
	s.Copied = slices.Compact(s.Copied)
	for _, path := range s.tops() {
		maps.DeleteFunc(s.opened, func(dir string, _ bool) bool { return files.Within(path, dir) })
		if path != filepath.Dir(path) {
			if err := cmp.Or(s.open(filepath.Dir(path)), os.RemoveAll(s.Path(path))); err != nil {
				return err
			}
		}
		if err := s.copy(ctx, path, s.omits); err != nil {
			return err
		}
	}
	return nil
}

// Empty puts links in place of the copies. The sandbox can then be filled with others, and keeps the
// surroundings that it has made, which cost as much as the folders around have entries.
func (s *Sandbox) Empty() (err error) {
	for _, path := range s.tops() {
		err = errors.Join(err, cmp.Or(os.RemoveAll(s.Path(path)), s.link(path, path)))
	}
	s.Copied = nil
	return err
}

// tops lists the copied paths that lie in no other.
func (s *Sandbox) tops() []string {
	return slices.DeleteFunc(slices.Clone(s.Copied), func(path string) bool { return path != filepath.Dir(path) && s.holds(filepath.Dir(path)) })
}

// open makes a folder and those above it real ones, with a link for each of the original's entries.
func (s *Sandbox) open(dir string) error {
	if s.opened[dir] {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := cmp.Or(s.open(parent), os.RemoveAll(s.Path(dir))); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(s.Path(dir), 0o700); err != nil {
		return err
	}
	var entries []fs.DirEntry
	if s.bounds.Check(dir) == nil {
		entries, _ = os.ReadDir(dir) // One that cannot be listed stays empty.
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		target := path
		if entry.Type() == fs.ModeSymlink {
			target = s.Path(linkTarget(path)) // which may be a copy
		}
		if path != s.Prefix {
			if err := s.link(target, path); err != nil {
				return err
			}
		}
	}
	if s.opened == nil {
		s.opened = map[string]bool{}
	}
	s.opened[dir] = true
	return nil
}

func (s *Sandbox) holds(path string) bool {
	return slices.ContainsFunc(s.Copied, func(dir string) bool { return files.Within(dir, path) })
}

func (s *Sandbox) omits(path string) bool {
	return path == s.Prefix || strings.EqualFold(filepath.Base(path), engine.DefaultDataDir) || s.Omit(path)
}

// isLinkedWhole picks the large folders that a plan only reads: a repository's history, and a mirror of providers.
func isLinkedWhole(path string) bool {
	return filepath.Base(path) == ".git" || filepath.Base(path) == engine.PluginsDir
}

// walk visits top and what lies below it, but for what is omitted or cannot be read. If top is a
// link it is followed. The walk fails with errTooLarge once it passes the limit.
func walk(ctx context.Context, top string, omit func(string) bool, limit usage, visit func(string, fs.FileInfo) error) error {
	var used usage
	var descend func(path string, stat func(string) (fs.FileInfo, error)) error
	descend = func(path string, stat func(string) (fs.FileInfo, error)) error {
		info, err := stat(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || omit(path) {
			return nil
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if config.IsFileName(path) && info.Size() > textfile.MaxSize {
			return fmt.Errorf("%s is larger than the limit of %d MiB", path, textfile.MaxSize>>20)
		}
		used.files++
		used.bytes += info.Size()
		if used.files > limit.files || used.bytes > limit.bytes {
			return fmt.Errorf("%s %w of %d files or %d GiB", top, errTooLarge, limit.files, limit.bytes>>30)
		}
		if err := visit(path, info); err != nil || !info.IsDir() || isLinkedWhole(path) {
			return err
		}
		entries, _ := os.ReadDir(path) // The engine could not list it either.
		for _, entry := range entries {
			if err := descend(filepath.Join(path, entry.Name()), os.Lstat); err != nil {
				return err
			}
		}
		return nil
	}
	return descend(top, os.Stat)
}

// copy keeps the modes, which are part of an archive's checksum.
func (s *Sandbox) copy(ctx context.Context, top string, omit func(string) bool) error {
	if err := os.MkdirAll(filepath.Dir(s.Path(top)), 0o700); err != nil {
		return err
	}
	return walk(ctx, top, omit, folderLimit, func(path string, info fs.FileInfo) error {
		switch {
		case isLinkedWhole(path):
		case info.IsDir():
			return errors.Join(os.MkdirAll(s.Path(path), 0o700), os.Chmod(s.Path(path), info.Mode().Perm()|0o700))
		case info.Mode().Type() == fs.ModeSymlink:
			return s.copyLink(path)
		case info.Mode().IsRegular():
			return s.copyFile(path, info.Mode())
		}
		return s.link(path, path)
	})
}

// copyLink makes a link lead to the copy of its target. Where there is none, a file is copied in the link's place.
func (s *Sandbox) copyLink(path string) error {
	text, err := os.Readlink(path)
	if err != nil {
		return err
	}
	target := linkTarget(path)
	info, err := os.Stat(target)
	switch {
	case s.holds(target) && (err != nil || !s.isBelowOmitted(target)):
		// A relative link stays relative, since the engine puts a module's resolved path in path.module.
		if filepath.IsAbs(text) {
			text = s.Path(target)
		}
		return s.link(text, path)
	case err == nil && info.Mode().IsRegular():
		return s.copyFile(path, info.Mode())
	}
	return s.link(target, path)
}

// linkTarget gives where a link leads, even if nothing is there.
func linkTarget(path string) string {
	text, _ := os.Readlink(path)
	return files.Physical(files.Resolve(filepath.Dir(path), text))
}

func (s *Sandbox) isBelowOmitted(path string) bool {
	for ; s.holds(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if s.omits(path) {
			return true
		}
	}
	return false
}

func (s *Sandbox) link(target, path string) error {
	if err := os.Symlink(target, s.Path(path)); err != nil {
		return fmt.Errorf("%w (on Windows, symbolic links need Developer Mode)", err)
	}
	return nil
}

func (s *Sandbox) copyFile(path string, mode fs.FileMode) error {
	from, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return s.link(path, path) // Reading it fails in the same way.
	} else if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(s.Path(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(mode.Perm()), to.Close())
}
