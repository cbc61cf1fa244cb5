// Package plugincache makes the engine's shared provider cache safe for runs
// that overlap. The engine takes no lock there, and an init with no lock file
// writes a provider again even while another run is executing it.
package plugincache

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

const retryDelay = 10 * time.Millisecond

// Cache is one run's hold on the cache. A nil Cache is no cache, and holds nothing.
type Cache struct {
	// installing is held by the one init at a time; inUse is shared by the runs.
	installing, inUse *flock.Flock
}

// New returns the hold on the cache at dir, as seen from the root module's folder.
func New(root, dir string) *Cache {
	if dir == "" {
		return nil
	}
	lock := func(name string) *flock.Flock {
		return flock.New(filepath.Join(files.Resolve(root, dir), name), flock.SetPermissions(0o644))
	}
	return &Cache{installing: lock(".tfrun-install.lock"), inUse: lock(".tfrun-use.lock")}
}

// usable passes over a cache that is missing or read-only, where nothing can be overwritten.
func usable(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return nil
	}
	return err
}

// Install waits for its turn to run init, and reports whether that init may use
// the cache. One without a lock file may not while other runs use it: it would
// gain nothing from the cache, and would write over their providers.
func (c *Cache) Install(ctx context.Context, hasLockFile bool) (shared bool, err error) {
	if c == nil {
		return true, nil
	}
	_ = c.inUse.Unlock()
	if _, err := c.installing.TryLockContext(ctx, retryDelay); err != nil {
		return true, usable(err)
	}
	if hasLockFile {
		return true, nil
	}
	alone, err := c.inUse.TryLock()
	return alone || err != nil, usable(err)
}

// Release ends the turn, or the use.
func (c *Cache) Release() {
	if c != nil {
		_, _ = c.inUse.Unlock(), c.installing.Unlock()
	}
}

// Use keeps the providers in the cache as they are until Release.
func (c *Cache) Use(ctx context.Context) error {
	if c == nil {
		return nil
	}
	_, err := c.inUse.TryRLockContext(ctx, retryDelay)
	return usable(err)
}
