package broker

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// inStore is the source of a package that the engine unpacked. That of one which it linked is the link's target.
const inStore = "store"

// Installation stands beside one init. Init neither fetches nor hashes a provider
// that it takes to be running, so when all the locked providers are known, they
// are linked into the folder and named as running. Otherwise the engine installs
// them, and they become known.
//
// A provider is known once the engine has installed that version under the same
// installation settings. So those settings still decide where it may come from.
type Installation struct {
	req   Request
	store *store
	// linked is nil when the engine installs the providers. lockFile is the text that selected them.
	linked   []config.Locked
	lockFile []byte
	// present holds the packages' folders that were there before.
	present map[string]bool
}

// Install prepares the folder for the init of req.Init. It returns nil if it has no part to play.
func Install(ctx context.Context, req Request, options Options) *Installation {
	tree := req.Project
	if checkEnvironment(req) != nil || options.CacheDir == "" || tree.LocksErr != nil {
		return nil
	}
	if len(tree.Locks)+len(tree.Providers(tree.OpenTofu))+len(tree.Uninstalled) == 0 {
		return nil
	}
	cache, err := openCache(options.CacheDir, options.MaxCacheBytes)
	if err != nil {
		return nil
	}
	store, err := openStore(options.CacheDir, cache)
	if err != nil {
		return nil
	}
	in := &Installation{req: req, store: store, present: map[string]bool{}}
	store.unlinkUnvouched(ctx, tree.DataDir(), tree.Locks)
	for _, lock := range tree.Locks {
		in.present[lock.InstallDir(tree.DataDir())] = files.Exists(lock.InstallDir(tree.DataDir()))
	}
	if in.isUsual() {
		in.link(ctx)
	}
	return in
}

// isUsual reports whether this init has only to install what the lock file selects.
func (in *Installation) isUsual() bool {
	options := in.req.Init.Options
	copiesState := options.Backend.MigrateState || options.Backend.ForceCopy
	if options.Upgrade || options.FromModule != "" || len(options.EngineFlags) > 0 || copiesState || engine.RunsRemotely(in.req.Project.DeclaredBackend()) {
		return false
	}
	return len(in.req.Taken) == 0 && lockFileSuffices(in.req.Project)
}

func lockFileSuffices(tree *project.Snapshot) bool {
	if tree.RootMistakes.HasErrors() || tree.ModuleMistakes.HasErrors() {
		return false
	}
	for address := range tree.Providers(tree.OpenTofu) {
		if _, locked := tree.Locks[address]; !locked {
			return false
		}
	}
	return checkConstraints(tree, slices.Collect(maps.Values(tree.Locks))) == nil
}

// link puts all the locked providers into the folder, or none if any is not known.
func (in *Installation) link(ctx context.Context) {
	tree := in.req.Project
	targets := map[string]string{}
	for _, lock := range tree.Locks {
		source, known := in.store.cache.get(in.sourceEntry(lock))
		if !known {
			return
		}
		place := lock.InstallDir(tree.DataDir())
		target := string(source)
		if in.present[place] {
			target = place
		} else if target == inStore {
			target = in.store.find(ctx, lock)
		}
		if target == "" || !in.store.usable(ctx, lock, target) {
			return
		}
		targets[place] = target
	}
	for place, target := range targets {
		if place == target {
			continue
		}
		_ = os.Remove(place) // a link that leads nowhere
		if errors.Join(os.MkdirAll(filepath.Dir(place), 0o755), os.Symlink(target, place)) != nil {
			return
		}
	}
	text, err := os.ReadFile(tree.LockFilePath())
	if err == nil {
		in.lockFile = text
		in.linked = slices.Collect(maps.Values(tree.Locks))
	}
}

// sourceEntry names the record of where the engine got a provider under this init's settings.
func (in *Installation) sourceEntry(lock config.Locked) string {
	tree, env := in.req.Project, in.req.Env
	parts := []string{lock.Address, lock.Version, runtime.GOOS, runtime.GOARCH, tree.CLI.Installation, tree.CLI.PluginCacheDir, env.Get(engine.EnvPluginCache)}
	if tree.CLI.HasRelativeMirror {
		parts = append(parts, tree.Dir, env.Get("PWD"))
	}
	for _, dir := range in.req.Init.Options.PluginDirs {
		parts = append(parts, "plugin-dir", files.Resolve(tree.Dir, dir))
	}
	for _, dir := range engine.ImpliedMirrors(tree.Dir, env) {
		if files.Exists(filepath.Join(dir, lock.Address)) {
			parts = append(parts, "implied", dir)
		}
	}
	return in.store.cache.name("source", parts...)
}

// Endpoints lists the providers that init is to leave alone. It never connects to them.
func (in *Installation) Endpoints() (all []engine.Endpoint) {
	for _, lock := range in.linked {
		all = append(all, engine.Endpoint{Address: lock.Address, Protocol: 5, Network: "unix", Socket: os.DevNull})
	}
	return all
}

// Close ends the installation once the engine has exited. It returns a reason when
// init must be made again the engine's own way.
func (in *Installation) Close(ctx context.Context, succeeded bool, problems diags.Diagnostics) (doubt string) {
	defer in.store.cache.trim()
	if in.linked == nil {
		if succeeded {
			in.learn(ctx)
		}
		return ""
	}
	tree := in.req.Project
	if now, _ := os.ReadFile(tree.LockFilePath()); !bytes.Equal(now, in.lockFile) {
		_ = files.Replace(tree.LockFilePath(), in.lockFile, 0o644) // the next init reports a file that it cannot write
		return "init changed the lock file"
	}
	if succeeded && len(tree.Uninstalled) > 0 && !lockFileSuffices(tree.AfterInit()) {
		return "a module asks for other providers than the lock file selects"
	}
	for _, d := range problems {
		if d.Severity == diags.SeverityError && strings.Contains(strings.ToLower(d.Summary+d.Detail), "provider") {
			return "init failed over a provider"
		}
	}
	return ""
}

// learn records where the engine got each provider. A failure costs only time.
func (in *Installation) learn(ctx context.Context) {
	tree := in.req.Project
	text, _ := textfile.Read(tree.LockFilePath())
	locks, _ := config.ParseLocks(text)
	for _, lock := range locks {
		if slices.Contains(in.req.Taken, lock.Address) {
			continue
		}
		place := lock.InstallDir(tree.DataDir())
		target, err := os.Readlink(place)
		switch {
		case err != nil:
			if files.Exists(place) && in.store.keep(ctx, lock, place) == nil {
				in.store.cache.remember(in.sourceEntry(lock), []byte(inStore))
			}
		case files.Within(in.store.dir, target):
			in.store.cache.remember(in.sourceEntry(lock), []byte(inStore))
		case filepath.IsAbs(target) && !in.present[place] && !files.Within(tree.DataDir(), target):
			in.store.cache.remember(in.sourceEntry(lock), []byte(target))
		}
	}
}
