package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/shelf"
)

// storeFormat names the store's folder, so that another format never meets this one's files.
const storeFormat = "packages-v1"

// store is a private folder of provider packages. A package appears whole and is named by
// its checksum. It is verified whenever it is used, like any other. A run's folder gets a copy:
// the engine writes through a link of either kind, and fails on one that leads nowhere.
type store struct {
	dir   string
	cache *cache
	// makeRoom is called when a package has been added.
	makeRoom func()
	// distrusts says that a run may alter its own copy of a package behind the file's identity.
	distrusts bool
}

func openStore(options Options, c *cache, distrusts bool) (*store, error) {
	dir, err := privateDir(options.CacheDir, storeFormat)
	return &store{dir, c, options.makeRoom, distrusts}, err
}

// shelfOf holds the builds of one version for this platform, in a store's folder.
func shelfOf(storeDir string, lock config.Locked) string {
	release := sha256.Sum256([]byte(lock.Address + " " + lock.Version))
	return filepath.Join(storeDir, fmt.Sprintf("%x-%s", release[:8], platform))
}

// holdProvider keeps the store's copy of a provider, if it has one, and counts as a use of it.
func holdProvider(options Options, lock config.Locked) (release func()) {
	providers, _, _ := Folders(options.CacheDir)
	release, _ = shelf.HoldExisting(shelfOf(providers, lock))
	return release
}

func (s *store) place(lock config.Locked, hash string) string {
	return filepath.Join(shelfOf(s.dir, lock), fmt.Sprintf("%x", sha256.Sum256([]byte(hash))))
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

// keep copies a package in, unless it is there, and returns its checksum.
func (s *store) keep(ctx context.Context, lock config.Locked, from string) (string, error) {
	pkg, err := verify(ctx, s.cache, lock, from)
	if err != nil {
		return "", err
	}
	release, err := shelf.Hold(shelfOf(s.dir, lock), lock.Address+" "+lock.Version)
	if err != nil {
		return "", err
	}
	defer release()
	done, err := shelf.TakeTurn(ctx, shelfOf(s.dir, lock))
	defer done()
	if err != nil {
		return "", err
	}
	place := s.place(lock, pkg.hash)
	if s.usable(ctx, lock, place) {
		return pkg.hash, nil
	}
	defer s.makeRoom()
	return pkg.hash, s.copy(ctx, pkg, nil, place, !s.distrusts)
}

// install puts the package at origin into a run's folder, as the engine would: a copy of what it downloaded, and a link to anything else.
func (s *store) install(ctx context.Context, lock config.Locked, origin string, bounds files.Bounds, place string) error {
	if origin == place {
		return nil
	}
	if !files.Within(s.dir, origin) {
		return bounds.Symlink(origin, place)
	}
	pkg, err := verify(ctx, s.cache, lock, origin)
	if err != nil {
		return err
	}
	return s.copy(ctx, pkg, bounds, place, true)
}

// copy makes place a whole copy of the package. If the package is trusted to stay as it is, the copy need not be hashed again.
func (s *store) copy(ctx context.Context, pkg *installed, bounds files.Bounds, place string, trusted bool) error {
	if err := errors.Join(bounds.Place(pkg.dir, place), pkg.unchanged(ctx)); err != nil {
		return err
	}
	if !trusted {
		return refuseLinks(place)
	}
	copied, err := list(place)
	if err != nil {
		return err
	}
	time.Sleep(min(time.Until(copied.settled), 2*time.Second))
	s.cache.remember(s.cache.name("hash", copied.identity), []byte(pkg.hash))
	return nil
}

// refuseLinks removes a package that has a link, whose target its owner could alter.
func refuseLinks(place string) error {
	return filepath.WalkDir(place, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			return errors.Join(errors.New("its package has a symbolic link"), os.RemoveAll(place))
		}
		return err
	})
}

// packagesIn lists the places of the packages in a data directory.
func packagesIn(dataDir string) (places []string) {
	pattern := config.Locked{Address: "*/*/*", Version: "*"}.InstallDir(".")
	names, _ := fs.Glob(os.DirFS(dataDir), filepath.ToSlash(pattern))
	for _, name := range names {
		places = append(places, filepath.Join(dataDir, name))
	}
	return places
}

// removeLinks removes the links into a store that 57c2ae9 left in a folder.
func (s *store) removeLinks(bounds files.Bounds, dataDir string) {
	for _, place := range packagesIn(dataDir) {
		if target, err := os.Readlink(place); err == nil && filepath.Base(filepath.Dir(filepath.Dir(target))) == storeFormat {
			_ = bounds.Remove(place) // the engine reports what is in its way
		}
	}
}
