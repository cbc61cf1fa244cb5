package broker

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	source "github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/registry"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/progress"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Installation stands beside one init. Init neither fetches nor hashes a provider
// that it takes to be running, so when all the locked providers are known, they
// are put into the folder and named as running. Otherwise the engine installs
// them, and they become known.
//
// A provider is known once the engine has installed that version from sources that
// still have the same build. The record is the package's checksum, or the target of
// the link if the engine made one.
type Installation struct {
	req     Request
	store   *store
	sources *registry.Client
	// linked is nil when the engine installs the providers. lockFile is the text that selected them.
	linked   []config.Locked
	lockFile []byte
	// present holds the packages' folders that were there before.
	present     map[string]bool
	endProgress func()
}

// Install prepares the folder for the init of req.Init. It returns nil if it has no part to play.
func Install(ctx context.Context, req Request, options Options) source.Session {
	tree := req.Project
	if req.Init == nil || checkEnvironment(req) != nil || options.CacheDir == "" || tree.LocksErr != nil {
		return nil
	}
	if len(tree.Locks)+len(tree.Providers(tree.OpenTofu))+len(tree.Uninstalled) == 0 {
		return nil
	}
	cache, err := openCache(options)
	if err != nil {
		return nil
	}
	store, err := openStore(options, cache, tree.Bounds != nil)
	if err != nil {
		return nil
	}
	in := &Installation{req: req, store: store, sources: registry.New(req.Env, tree.CLI), present: map[string]bool{}}
	store.removeLinks(tree.Bounds, tree.DataDir())
	for _, place := range packagesIn(tree.DataDir()) {
		in.present[place] = files.Exists(place)
	}
	for _, lock := range tree.Locks {
		defer holdProvider(options, lock)()
	}
	if in.isUsual() {
		in.link(ctx)
	}
	in.endProgress = func() {}
	if began := time.Now(); req.Init.Upgrade || len(tree.MissingDependencies(nil, req.Taken)) > 0 {
		in.endProgress = progress.Track(ctx, "Installing dependencies", 0, func() int64 { return engine.DownloadedSince(req.Env, began) })
	}
	return in
}

// isUsual reports whether this init has only to install what the lock file selects.
func (in *Installation) isUsual() bool {
	options := in.req.Init
	copiesState := options.Backend.MigrateState || options.Backend.ForceCopy
	if options.Upgrade || options.FromModule != "" || len(options.EngineFlags) > 0 || copiesState || engine.RunsRemotely(in.req.Project.DeclaredBackend()) {
		return false
	}
	return len(in.req.Taken) == 0 && !engine.ChecksKeyExpiry(in.req.Env) && lockFileSuffices(in.req.Project)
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
	var locks []config.Locked
	var finding, placing errgroup.Group
	origins := make([]string, len(tree.Locks))
	for _, lock := range tree.Locks {
		i := len(locks)
		locks = append(locks, lock)
		finding.Go(func() (err error) {
			origins[i], err = in.origin(ctx, lock)
			return err
		})
	}
	if finding.Wait() != nil {
		return
	}
	for i, lock := range locks {
		placing.Go(func() error {
			return in.store.install(ctx, lock, origins[i], tree.Bounds, lock.InstallDir(tree.DataDir()))
		})
	}
	if placing.Wait() != nil {
		return
	}
	text, err := tree.Bounds.ReadFile(tree.LockFilePath())
	if err == nil {
		in.lockFile = text
		in.linked = slices.Collect(maps.Values(tree.Locks))
	}
}

// origin returns the folder that has the package which the engine would install.
func (in *Installation) origin(ctx context.Context, lock config.Locked) (string, error) {
	entry, err := in.sourceEntry(ctx, lock)
	if err != nil {
		return "", err
	}
	record, known := in.store.cache.get(entry)
	origin := string(record)
	if place := lock.InstallDir(in.req.Project.DataDir()); in.present[place] {
		origin = place
	} else if !filepath.IsAbs(origin) {
		origin = in.store.place(lock, origin)
	}
	if !known || !in.store.usable(ctx, lock, origin) {
		return "", errors.New("the package is not known")
	}
	return origin, nil
}

// Endpoints lists the providers that init is to leave alone. It never connects to them.
func (in *Installation) Endpoints() []engine.Endpoint { return vouched(in.linked).Endpoints() }

// Close ends the installation once the engine has exited. It returns a reason when
// init must be made again the engine's own way.
func (in *Installation) Close(ctx context.Context, succeeded bool, problems diags.Diagnostics) (doubt string) {
	in.endProgress()
	defer in.store.cache.trim()
	defer in.sources.Close()
	if in.linked == nil {
		if succeeded {
			in.learn(ctx)
		}
		return ""
	}
	tree := in.req.Project
	if now, _ := tree.Bounds.ReadFile(tree.LockFilePath()); !bytes.Equal(now, in.lockFile) {
		_ = tree.Bounds.Replace(tree.LockFilePath(), in.lockFile, 0o644) // the next init reports a file that it cannot write
		return "init changed the lock file"
	}
	if succeeded && !lockFileSuffices(tree.AfterInit()) {
		return "a module asks for other providers than the lock file selects"
	}
	if mentionsProvider(problems) {
		return "init failed over a provider"
	}
	return ""
}

// learn records where the engine got each provider. A failure costs only time.
func (in *Installation) learn(ctx context.Context) {
	tree := in.req.Project
	text, _ := textfile.ReadWithin(tree.Bounds, tree.LockFilePath())
	locks, _ := config.ParseLocks(text)
	for _, lock := range locks {
		place := lock.InstallDir(tree.DataDir())
		// The engine keeps a package that is there, wherever it came from.
		if slices.Contains(in.req.Taken, lock.Address) || in.present[place] {
			continue
		}
		entry, err := in.sourceEntry(ctx, lock)
		if err != nil {
			continue
		}
		origin, notLink := os.Readlink(place)
		if tree.Bounds != nil && (notLink != nil || !inMirror(in.req, files.Physical(place))) {
			continue // such a folder is no witness for other runs
		}
		if notLink != nil {
			origin, err = in.store.keep(ctx, lock, place)
		}
		if err == nil && (notLink != nil || filepath.IsAbs(origin) && !files.Within(tree.DataDir(), origin)) {
			in.store.cache.remember(entry, []byte(origin))
		}
	}
}
