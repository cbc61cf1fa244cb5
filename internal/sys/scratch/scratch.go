// Package scratch makes private temporary folders that do not outlast their process for long, however it ends.
package scratch

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

const (
	prefix   = "tfrun-scratch-"
	lockName = ".in-use"
)

// Dir is a folder that only its user can read.
type Dir struct {
	Path string
	lock *flock.Flock
	// guard is nil unless there is a watchdog.
	guard *guard
}

// New makes a folder. If the process dies, the next [NewGuarded] of the same user removes it.
func New() (*Dir, error) {
	path, err := os.MkdirTemp("", prefix)
	if err != nil {
		return nil, err
	}
	// The lock gets its name only once it is held, so that no sweep takes a new folder for a dead one's.
	d := &Dir{Path: files.Physical(path), lock: flock.New(filepath.Join(path, lockName+".new"))}
	if d.lock.Lock() == nil {
		_ = os.Rename(d.lock.Path(), filepath.Join(path, lockName)) // without it the folder is just never swept
	}
	return d, nil
}

// NewGuarded is [New] for a folder that may hold secrets for long. A watchdog removes it as soon as the process dies.
func NewGuarded() (*Dir, error) {
	sweep()
	d, err := New()
	if err == nil {
		d.guard = startGuard(d.Path)
	}
	return d, err
}

// Remove deletes the folder. It does nothing for nil.
func (d *Dir) Remove() error {
	if d == nil {
		return nil
	}
	_ = d.lock.Close() // which Windows needs first
	defer d.guard.stop()
	return os.RemoveAll(d.Path)
}

// PassOn keeps a guarded folder for the program that is about to replace this process, until that one ends.
func (d *Dir) PassOn() {
	_ = os.Remove(filepath.Join(d.Path, lockName)) // the lock will end, and no sweep may take that for death
	d.guard.passOn()
}

// sweep removes the folders whose processes have died together with their watchdogs.
func sweep() {
	entries, _ := os.ReadDir(os.TempDir()) // New reports it
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !entry.IsDir() {
			continue
		}
		path := filepath.Join(os.TempDir(), entry.Name())
		lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDWR))
		if free, _ := lock.TryLock(); free {
			_ = os.RemoveAll(path) // the next sweep tries again
		}
		_ = lock.Close()
	}
}
