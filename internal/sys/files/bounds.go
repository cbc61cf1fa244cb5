package files

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// ErrOutside is the cause when a path leads out of its [Bounds].
var ErrOutside = errors.New("it leads out of the run's folder")

// Bounds lists the folders, with links resolved, that a path may lead to. Nil allows any path.
// Its methods that open a file hold even while somebody else changes links there.
type Bounds []string

func (b Bounds) holder(physical string) (dir string, found bool) {
	i := slices.IndexFunc(b, func(dir string) bool { return Within(dir, physical) })
	if i < 0 {
		return "", false
	}
	return b[i], true
}

// Check returns an error if the path leads outside now.
func (b Bounds) Check(path string) error {
	if b == nil {
		return nil
	}
	if _, inside := b.holder(Physical(path)); !inside {
		return &fs.PathError{Op: "open", Path: path, Err: ErrOutside}
	}
	return nil
}

// IfEntered is for a path that the host has chosen. It returns nil unless that path goes through one of the folders.
func (b Bounds) IfEntered(path string) Bounds {
	for ; b != nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if b.Check(path) == nil {
			return b
		}
	}
	return nil
}

// inRoot calls work with the folder that holds the path, and the path's name there.
func (b Bounds) inRoot(path string, work func(root *os.Root, name string) error) error {
	physical := Physical(path)
	dir, inside := b.holder(physical)
	if !inside {
		return &fs.PathError{Op: "open", Path: path, Err: ErrOutside}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	name, _ := filepath.Rel(dir, physical) // it is within
	return work(root, name)
}

// Open opens a file for reading. Within bounds it takes only a regular file, since a pipe could block for ever.
func (b Bounds) Open(path string) (file *os.File, err error) {
	if b == nil {
		return os.Open(path)
	}
	err = b.inRoot(path, func(root *os.Root, name string) error {
		file, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: errors.New("it is not a regular file")}
	}
	return file, nil
}

// ReadFile is [os.ReadFile].
func (b Bounds) ReadFile(path string) ([]byte, error) {
	if b == nil {
		return os.ReadFile(path)
	}
	file, err := b.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Replace is [Replace]. Within bounds it also makes the folders above the file.
func (b Bounds) Replace(path string, data []byte, perm fs.FileMode) error {
	return b.ReplaceWith(path, perm, writing(data))
}

// ReplaceWith is [ReplaceWith] in the same way.
func (b Bounds) ReplaceWith(path string, perm fs.FileMode, write func(file io.Writer) error) error {
	if b == nil {
		return ReplaceWith(path, perm, write)
	}
	return b.inRoot(path, func(root *os.Root, name string) error {
		if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		partial := filepath.Join(filepath.Dir(name), ".tmp-"+rand.Text())
		file, err := root.OpenFile(partial, os.O_CREATE|os.O_EXCL|os.O_WRONLY, perm)
		if err != nil {
			return err
		}
		defer root.Remove(partial) //nolint:errcheck // it is gone unless the rename has failed
		if err := errors.Join(write(file), file.Close()); err != nil {
			return err
		}
		return root.Rename(partial, name)
	})
}

// Remove removes a file, a link or an empty folder.
func (b Bounds) Remove(path string) error {
	if b == nil {
		return os.Remove(path)
	}
	return b.inRoot(filepath.Dir(path), func(root *os.Root, dir string) error {
		return root.Remove(filepath.Join(dir, filepath.Base(path)))
	})
}

// Chmod is [os.Chmod].
func (b Bounds) Chmod(path string, mode fs.FileMode) error {
	if b == nil {
		return os.Chmod(path, mode)
	}
	return b.inRoot(path, func(root *os.Root, name string) error { return root.Chmod(name, mode) })
}

// OpenRoot makes a folder if need be, and opens it.
func (b Bounds) OpenRoot(dir string) (opened *os.Root, err error) {
	if b == nil {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
		return os.OpenRoot(dir)
	}
	err = b.inRoot(dir, func(root *os.Root, name string) error {
		if err := root.MkdirAll(name, 0o755); err != nil {
			return err
		}
		opened, err = root.OpenRoot(name)
		return err
	})
	return opened, err
}

// Symlink puts a link in the place of whatever is at path.
func (b Bounds) Symlink(target, path string) error {
	root, err := b.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(root.RemoveAll(filepath.Base(path)), root.Symlink(target, filepath.Base(path)))
}

// Place puts a copy of a folder or a link in the place of whatever is at path. The copy appears whole. Links stay links, and modes stay as they are.
func (b Bounds) Place(from, path string) error {
	if target, err := os.Readlink(from); err == nil {
		return b.Symlink(target, path)
	}
	root, err := b.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Base(path)
	partial := name + "+partial"  // which no module's key can be
	defer root.RemoveAll(partial) //nolint:errcheck // the next copy removes it
	if err := errors.Join(root.RemoveAll(partial), copyInto(root, partial, from)); err != nil {
		return err
	}
	return errors.Join(root.RemoveAll(name), root.Rename(partial, name))
}

func copyInto(root *os.Root, top, from string) error {
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return fs.WalkDir(source.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		copied := filepath.Join(top, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			info, err := entry.Info()
			if err != nil {
				return err
			}
			return errors.Join(root.Mkdir(copied, 0o700), root.Chmod(copied, info.Mode().Perm()|0o700))
		case entry.Type() == fs.ModeSymlink:
			target, err := source.Readlink(name)
			return errors.Join(err, root.Symlink(target, copied))
		}
		in, err := Bounds{Physical(from)}.Open(filepath.Join(from, name))
		if err != nil {
			return err
		}
		defer in.Close()
		info, err := in.Stat()
		if err != nil {
			return err
		}
		out, err := root.OpenFile(copied, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, in)
		return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close())
	})
}
