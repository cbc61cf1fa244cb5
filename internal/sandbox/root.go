package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Root is the stand-in for one root module, with its modules and its data directory.
type Root struct {
	*Sandbox
	// DataDir is the copy of the data directory, and Env the environment that makes the engine use it.
	DataDir string
	Env     environ.Env
}

// FillWithRoot fills a sandbox that is new or has been emptied. The root's path is absolute, with links resolved.
func (s *Sandbox) FillWithRoot(ctx context.Context, root string, env environ.Env) (Root, error) {
	dataDir := project.Folder{Dir: root, Env: env}.DataDir()
	dataDir = filepath.Join(files.Physical(filepath.Dir(dataDir)), filepath.Base(dataDir))
	s.Copied = append(Modules(root), dataDir)
	s.Omit = func(path string) bool { return path == dataDir }
	if filepath.IsAbs(env.Get(engine.EnvDataDir)) {
		env = env.With(engine.EnvDataDir, s.Path(dataDir))
	}
	if err := s.Fill(ctx); err != nil {
		return Root{Sandbox: s}, err
	}
	return Root{s, s.Path(dataDir), env}, s.AddDataDir(ctx, root, dataDir)
}

// WithConfiguration fills a sandbox at prefix with a stand-in for a root module that has these
// configuration files, no state and no data directory. All its other files are links. It returns the stand-in's path.
func WithConfiguration(ctx context.Context, prefix string, folder project.Folder, texts map[string][]byte) (string, error) {
	root := files.Physical(folder.Dir)
	box := &Sandbox{Prefix: files.Physical(prefix), Copied: []string{filepath.Join(root, engine.DefaultDataDir, "absent")}, Omit: func(string) bool { return true }}
	box.bounds = folder.Bounds
	if err := box.Fill(ctx); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(box.Path(root))
	for _, entry := range entries {
		name := entry.Name()
		if config.IsFileName(name) || strings.HasPrefix(name, engine.DefaultDataDir) || strings.HasPrefix(name, engine.StateFileName) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(box.Path(root), name)))
		}
	}
	for name, text := range texts {
		err = errors.Join(err, WriteFile(filepath.Join(box.Path(root), name), text))
	}
	return box.Path(root), err
}

// Modules lists a root module and then the folders that either engine would reach from it by relative paths.
func Modules(root string) []string {
	folders := []string{root}
	for _, openTofu := range []bool{false, true} {
		tree, _ := config.LoadTree(root, os.DevNull, openTofu) // Mistakes are the engine's to report.
		for _, module := range tree.Modules {
			folders = append(folders, files.Physical(files.Resolve(root, module.Dir)))
		}
	}
	return folders
}

// AddDataDir copies a root's data directory, which Fill has left out, without tfrun's own files.
// The providers that the lock file names are linked, since they are large and init leaves them
// alone. Init installs any other anew.
func (s *Sandbox) AddDataDir(ctx context.Context, root, dataDir string) error {
	err := s.copy(ctx, dataDir, func(path string) bool {
		return filepath.Dir(path) == dataDir && slices.Contains([]string{"tfrun", "providers", "variants"}, filepath.Base(path))
	})
	lockFile, _ := textfile.Read(filepath.Join(root, engine.LockFileName))
	locks, _ := config.ParseLocks(lockFile) // Init reports a damaged one.
	for _, lock := range locks {
		if installed := lock.InstallDir(dataDir); files.Within(dataDir, installed) && files.Exists(installed) {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(s.Path(installed)), 0o700), s.link(files.Physical(installed), installed))
		}
	}
	return err
}

// Override adds a file with settings of the terraform block to a root in a sandbox.
func Override(root, settings string) error {
	_, err := OverrideBlocks(root, "terraform {\n"+settings+"}\n")
	return err
}

// OverrideBlocks adds an override file to a module in a sandbox. The engine applies
// those in the order of their names, so this one's is made to come last.
func OverrideBlocks(module, blocks string) (path string, err error) {
	entries, err := os.ReadDir(module)
	if err != nil {
		return "", err
	}
	last := "tfrun"
	for _, entry := range entries {
		last = max(last, entry.Name())
	}
	path = filepath.Join(module, last+addedSuffix)
	return path, WriteFile(path, []byte(blocks))
}

// WriteFile replaces a file in a sandbox, and never writes through a link.
func WriteFile(path string, content []byte) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
