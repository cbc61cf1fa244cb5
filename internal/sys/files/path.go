package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Resolve gives path as a process working in dir would see it.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) || dir == "" {
		return path
	}
	// filepath.Join would resolve ".." by text, which is wrong after a symbolic link.
	if slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") {
		return dir + string(filepath.Separator) + path
	}
	return filepath.Join(dir, path)
}

// Physical makes a path absolute and resolves its symbolic links, as far as it exists.
func Physical(path string) string {
	if !filepath.IsAbs(path) {
		cwd, _ := os.Getwd() // without one, using the path fails and says so
		path = Resolve(cwd, path)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
	if parent == "" || name == "" {
		return path
	}
	return filepath.Join(Physical(parent), name)
}

// Within reports whether path is dir or lies below it, judged by their text.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Exists reports whether path leads to a file or a folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Size adds up the files at or below path, as far as they can be read. It follows no link.
func Size(path string) (bytes int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}
