package sameanswer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/moduletest"
)

// serveModules gives the player a server of its own, and a cache that has none of its modules.
func (p *player) serveModules(t *testing.T) {
	p.modules = moduletest.New(t)
	p.env = slices.Concat(p.env, p.modules.Env).With("TFRUN_CACHE_DIR", t.TempDir())
	p.env = p.env.With("MODULES", p.modules.Host).With("TOKEN", moduletest.Token).With("REPOSITORIES", p.modules.Dir)
}

func (p *player) modulesHost() string {
	if p.modules == nil {
		return "$MODULES"
	}
	return p.modules.Host
}

// publish takes the rest of its line.
func (p *player) publish(line string) error {
	var folder, repository, tag string
	if _, err := fmt.Sscan(line, &folder, &repository, &tag); err != nil {
		return err
	}
	return p.modules.Publish(repository, tag, os.DirFS(filepath.Join(p.dir, folder)))
}

// checkDownloads holds only the side that has the cache to a number.
func (p *player) checkDownloads(want string) error {
	got := fmt.Sprint(p.modules.Downloads.Swap(0))
	if p.name == "tfrun" && got != want {
		return fmt.Errorf("there were %s", got)
	}
	return nil
}
