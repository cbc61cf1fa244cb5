package broker

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/modulecache"
	"github.com/tfrun-sdk/tfrun/internal/sys/shelf"
)

// unusedForLong is how long a provider or a module stays after its last use, whatever the cache's size.
const unusedForLong = 24 * time.Hour

// Folders gives the parts of a cache. The first two hold shelves.
func Folders(cacheDir string) (providers, modules, facts string) {
	return filepath.Join(cacheDir, storeFormat), filepath.Join(cacheDir, modulecache.Format), filepath.Join(cacheDir, cacheFormat)
}

// makeRoom is called when a provider or a module has been added.
func (o Options) makeRoom() {
	providers, modules, _ := Folders(o.CacheDir)
	shelf.Prune(o.MaxPackageBytes, unusedForLong, providers, modules)
}

// privateDir makes a part of the cache that only this user can reach.
func privateDir(cacheDir, name string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(cacheDir, name))
	if err != nil {
		return "", err
	}
	return dir, cmp.Or(os.MkdirAll(dir, 0o700), keepPrivate(dir))
}
