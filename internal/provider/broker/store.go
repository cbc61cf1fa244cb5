package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// storeFormat names the store's folder, so that another format never meets this one's files.
const storeFormat = "packages-v1"

// store is a private folder of provider packages, to which the folders of runs
// link. A package appears whole and is named by its checksum. It is verified
// whenever it is used, like any other.
type store struct {
	dir   string
	cache *cache
}

func openStore(root string, c *cache) (*store, error) {
	dir, err := filepath.Abs(filepath.Join(root, storeFormat))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return &store{dir, c}, keepPrivate(dir)
}

// shelf holds the builds of one version for this platform.
func (s *store) shelf(lock config.Locked) string {
	release := sha256.Sum256([]byte(lock.Address + " " + lock.Version))
	return filepath.Join(s.dir, fmt.Sprintf("%x-%s_%s", release[:8], runtime.GOOS, runtime.GOARCH))
}

func (s *store) place(lock config.Locked, hash string) string {
	return filepath.Join(s.shelf(lock), fmt.Sprintf("%x", sha256.Sum256([]byte(hash))))
}

// find returns the place of a package that the lock vouches for, or "".
func (s *store) find(ctx context.Context, lock config.Locked) string {
	for _, hash := range lock.Hashes {
		if place := s.place(lock, hash); s.usable(ctx, lock, place) {
			return place
		}
	}
	return ""
}

// usable reports whether place has the locked package. A checksum does not
// cover modes, which a copy from another machine can lose.
func (s *store) usable(ctx context.Context, lock config.Locked, place string) bool {
	pkg, err := verify(ctx, s.cache, lock, place)
	if err != nil {
		return false
	}
	info, err := os.Stat(pkg.program)
	return err == nil && info.Mode()&0o100 != 0
}

// keep copies a package in, unless it is there. A hard link would not do: making
// or removing one changes the file's identity under the runs that use it.
func (s *store) keep(ctx context.Context, lock config.Locked, from string) error {
	shelf := s.shelf(lock)
	if err := os.MkdirAll(shelf, 0o700); err != nil {
		return err
	}
	turn := flock.New(filepath.Join(shelf, "lock"))
	if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer turn.Close()
	if s.find(ctx, lock) != "" {
		return nil
	}

	partial := filepath.Join(shelf, "partial")
	defer os.RemoveAll(partial)
	if err := errors.Join(os.RemoveAll(partial), os.CopyFS(partial, os.DirFS(from))); err != nil {
		return err
	}
	copied, err := list(partial)
	if err != nil {
		return err
	}
	time.Sleep(min(time.Until(copied.settled), 2*time.Second)) // so that its checksum is remembered
	pkg, err := verify(ctx, s.cache, lock, partial)
	if err != nil {
		return err
	}
	place := s.place(lock, pkg.hash)
	if err := os.RemoveAll(place); err != nil { // one that was altered
		return err
	}
	return os.Rename(partial, place)
}

// unlinkUnvouched removes a folder's links into the store, but for those that its
// lock file vouches for. The engine would unpack a download through them.
func (s *store) unlinkUnvouched(ctx context.Context, dataDir string, locks map[string]config.Locked) {
	vouched := map[string]config.Locked{}
	for _, lock := range locks {
		vouched[lock.InstallDir(dataDir)] = lock
	}
	pattern := config.Locked{Address: "*/*/*", Version: "*"}.InstallDir(".")
	names, _ := fs.Glob(os.DirFS(dataDir), filepath.ToSlash(pattern))
	for _, name := range names {
		link := filepath.Join(dataDir, name)
		target, err := os.Readlink(link)
		if err == nil && files.Within(s.dir, target) && !s.usable(ctx, vouched[link], link) {
			_ = os.Remove(link) // the engine reports what is in its way
		}
	}
}
