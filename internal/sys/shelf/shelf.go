// Package shelf keeps the large entries of a cache that processes share. Each is a
// folder, which notes when it was last used and is never removed while it is held.
package shelf

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

const (
	labelFile = ".label"
	// removing starts the name of a folder that is on its way out.
	removing = ".removing-"
	// holdTries ends the attempts at a shelf that can never be made, such as a link to nowhere.
	holdTries = 100
)

// Shelf is one entry.
type Shelf struct {
	Dir, Label string
	Bytes      int64
	LastUsed   time.Time
	InUse      bool
}

func lockOf(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// Hold makes the shelf if need be, and keeps it until release is called or the process ends.
// Release is never nil.
func Hold(dir, label string) (release func(), err error) {
	for range holdTries {
		release, err = holdOnce(dir, label)
		// Both errors come when another process removes the shelf between two of the steps.
		if !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return release, err
}

func holdOnce(dir, label string) (release func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return func() {}, err
	}
	release, err = HoldExisting(dir)
	if path := filepath.Join(dir, labelFile); err == nil && !files.Exists(path) {
		_ = os.WriteFile(path, []byte(label), 0o600) // without it, the folder's name is shown
	}
	return release, err
}

// HoldExisting is [Hold] for a shelf that is not to be made. Release is never nil.
func HoldExisting(dir string) (release func(), err error) {
	lock := lockOf(dir)
	release = func() { _ = lock.Close() }
	if err := lock.RLock(); err != nil {
		return release, err
	}
	if !isStillThere(lock) {
		release()
		return release, fs.ErrNotExist
	}
	now := time.Now()
	_ = os.Chtimes(dir, now, now) // it then only goes sooner
	return release, nil
}

func isStillThere(lock *flock.Flock) bool {
	locked, lockedErr := lock.Stat()
	named, namedErr := os.Stat(lock.Path())
	return lockedErr == nil && namedErr == nil && os.SameFile(locked, named)
}

// TakeTurn waits until no other process is filling a shelf that this one holds.
func TakeTurn(ctx context.Context, dir string) (done func(), err error) {
	turn := flock.New(filepath.Join(dir, "lock"))
	_, err = turn.TryLockContext(ctx, 10*time.Millisecond)
	return func() { _ = turn.Close() }, err
}

// List returns the shelves in these folders, the one used longest ago first.
func List(parents ...string) (all []Shelf) {
	for _, parent := range parents {
		entries, _ := os.ReadDir(parent) // a cache has only the folders that it has needed
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil || !info.IsDir() || strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			dir := filepath.Join(parent, entry.Name())
			label, _ := os.ReadFile(filepath.Join(dir, labelFile))
			lock := lockOf(dir)
			free, err := lock.TryLock()
			_ = lock.Close()
			all = append(all, Shelf{dir, cmp.Or(string(label), entry.Name()), files.Size(dir), info.ModTime(), err == nil && !free})
		}
	}
	slices.SortStableFunc(all, func(a, b Shelf) int { return a.LastUsed.Compare(b.LastUsed) })
	return all
}

// Remove reports false if the shelf is held, or has been used since that time.
func Remove(dir string, since time.Time) bool {
	lock := lockOf(dir)
	defer lock.Close()
	if free, _ := lock.TryLock(); !free || !isStillThere(lock) {
		return false
	}
	gone := filepath.Join(filepath.Dir(dir), removing+rand.Text())
	if info, err := lock.Stat(); err != nil || info.ModTime().After(since) || os.Rename(dir, gone) != nil {
		return false
	}
	_ = lock.Close()
	_ = os.RemoveAll(gone) // the next prune tries again
	return true
}

// Prune removes shelves that have been unused for so long, the oldest first, until the rest fit in so many bytes.
func Prune(maxBytes int64, unusedFor time.Duration, parents ...string) (removed []Shelf) {
	for _, parent := range parents {
		left, _ := fs.Glob(os.DirFS(parent), removing+"*") // by a process that was killed
		for _, name := range left {
			_ = os.RemoveAll(filepath.Join(parent, name))
		}
	}
	all := List(parents...)
	var total int64
	for _, s := range all {
		total += s.Bytes
	}
	for _, s := range all {
		if total > maxBytes && Remove(s.Dir, time.Now().Add(-unusedFor)) {
			total -= s.Bytes
			removed = append(removed, s)
		}
	}
	return removed
}
