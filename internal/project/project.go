// Package project reads a root module's folder, once, into a [Snapshot]: its
// configuration, its lock file, what init has recorded there, and the engine's
// own configuration. It changes no file.
package project

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Folder is a root module, and the environment that a run sees it in.
type Folder struct {
	Dir string
	Env environ.Env
	// Workspace is the host's choice, if it made one.
	Workspace string
	// Bounds is nil unless the folder's files are not trusted.
	Bounds files.Bounds
	// OwnCLI, unless nil, stands for the engine's own configuration.
	OwnCLI *cliconfig.Config
}

// Within returns the folder with its files bounded by top, and by a data directory that the host has put elsewhere.
func (f Folder) Within(top string) Folder {
	f.Bounds = files.Bounds{files.Physical(top)}
	f.Dir = files.Physical(f.Dir)
	if f.Bounds.IfEntered(f.DataDir()) == nil {
		f.Bounds = append(f.Bounds, files.Physical(f.DataDir()))
	}
	return f
}

// DataDir is where init keeps its work.
func (f Folder) DataDir() string {
	return files.Resolve(f.Dir, engine.DataDir(f.Env))
}

// LockFilePath is the place of the dependency lock file.
func (f Folder) LockFilePath() string { return filepath.Join(f.Dir, engine.LockFileName) }

// BackendRecordPath is the file in which init keeps the backend's settings, credentials included.
func (f Folder) BackendRecordPath() string { return filepath.Join(f.DataDir(), engine.StateFileName) }

// ambientWorkspace is the one that the environment or the folder selects, or "".
func (f Folder) ambientWorkspace() string {
	selected, _ := f.Bounds.ReadFile(filepath.Join(f.DataDir(), "environment"))
	return cmp.Or(f.Env.Get(engine.EnvWorkspace), strings.TrimSpace(string(selected)))
}

// WorkspaceNow is the workspace that the engine would choose by itself if it started
// now. Someone may select another in the middle of a run.
func (f Folder) WorkspaceNow() string { return cmp.Or(f.ambientWorkspace(), engine.DefaultWorkspace) }

// initFile is a file that init writes, as it was when it was read.
type initFile struct {
	path string
	// info is nil if the file did not exist.
	info fs.FileInfo
	text []byte
	err  error
}

func (s Source) readInitFile(path string) initFile {
	f := initFile{path: path}
	f.info, f.err = os.Stat(path)
	if f.err == nil {
		f.text, f.err = textfile.ReadWithin(s.Bounds, path)
	} else if errors.Is(f.err, fs.ErrNotExist) {
		f.err = nil
	}
	return f
}

func (f initFile) changed() bool {
	now, _ := os.Stat(f.path)
	if now == nil || f.info == nil {
		return now != f.info
	}
	return !os.SameFile(now, f.info) || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())
}

// Source is a folder before an engine is chosen for it. Which files count depends on the engine.
type Source struct {
	Folder
	reader                                 *config.Reader
	lockFile, manifest, record, pluginDirs initFile
	// unrecorded lists the folders of fetched modules that the manifest lacks.
	unrecorded []string
	// testDir is empty unless the modules that tests call count too.
	testDir string
}

// In returns the source as the same folder is in another environment.
func (s Source) In(folder Folder) Source {
	s.Folder = folder
	return s.readInitFiles()
}

// WithTests returns the source with the modules that the test files call. An empty dir is the usual one.
func (s Source) WithTests(dir string) Source {
	s.testDir = cmp.Or(dir, config.DefaultTestDir)
	return s
}

// Manifest is init's record of the installed modules.
func (s Source) Manifest() config.Manifest { return config.ParseManifest(s.manifest.text) }

// Open starts to read a folder. What cannot be read is for the engine to report.
func Open(folder Folder) Source {
	reader := config.NewReader(folder.Dir)
	reader.Bounds = folder.Bounds
	return Source{Folder: folder, reader: reader}.readInitFiles()
}

func (s Source) readInitFiles() Source {
	s.lockFile = s.readInitFile(s.LockFilePath())
	s.manifest = s.readInitFile(config.ManifestPath(s.DataDir()))
	s.record = s.readInitFile(s.BackendRecordPath())
	s.pluginDirs = s.readInitFile(filepath.Join(s.DataDir(), "plugin_path"))
	return s
}

func (s Source) tree(openTofu bool) *config.Tree {
	return s.reader.Tree(s.Manifest(), openTofu, s.testDir)
}

// Snapshot is a folder as one engine sees it. It is never changed, so any
// goroutine may read it. Init makes it out of date, and gives cause for a new one.
type Snapshot struct {
	Folder
	OpenTofu bool
	*config.Tree
	// Locks holds the lock file's entries by provider address. It is nil with LocksErr.
	Locks    map[string]config.Locked
	LocksErr error
	// CLI is the engine's own configuration, as far as CLIErr let it be read.
	CLI    cliconfig.Config
	CLIErr error
	// ChosenWorkspace is the one that the host, the environment or the folder
	// chose, in that order. It is empty if none did.
	ChosenWorkspace string

	source Source
}

// Snapshot reads the rest of the folder for one of the engines.
func (s Source) Snapshot(openTofu bool) *Snapshot {
	snapshot := Snapshot{Folder: s.Folder, OpenTofu: openTofu}
	snapshot.ChosenWorkspace = cmp.Or(s.Workspace, s.ambientWorkspace())
	if s.OwnCLI != nil {
		snapshot.CLI = *s.OwnCLI
	} else {
		snapshot.CLI, snapshot.CLIErr = cliconfig.Load(s.Env, openTofu)
	}
	return snapshot.from(s)
}

// from returns a copy with the parts that init can change taken from source.
func (s Snapshot) from(source Source) *Snapshot {
	s.source = source
	s.Tree = source.tree(s.OpenTofu)
	s.Locks, s.LocksErr = config.ParseLocks(source.lockFile.text)
	s.LocksErr = cmp.Or(source.lockFile.err, s.LocksErr)
	return &s
}

// AfterInit returns a snapshot with what init writes read again. The user's own files are not.
func (s *Snapshot) AfterInit() *Snapshot {
	s.source.reader.Forget(s.DataDir())
	return s.from(s.source.readInitFiles())
}

// Current returns s, or [Snapshot.AfterInit] if another run's init has changed the folder.
func (s *Snapshot) Current() *Snapshot {
	source := s.source
	if source.lockFile.changed() || source.manifest.changed() || source.record.changed() || source.pluginDirs.changed() {
		return s.AfterInit()
	}
	return s
}

// WithoutLocks returns a snapshot whose Locks lack these selections of versions, by address.
func (s Snapshot) WithoutLocks(versions map[string]string) *Snapshot {
	s.Locks = maps.Clone(s.Locks)
	maps.DeleteFunc(s.Locks, func(address string, lock config.Locked) bool { return versions[address] == lock.Version })
	return &s
}

// Source returns what the snapshot was made from.
func (s *Snapshot) Source() Source { return s.source }

// HasLockFile reports whether the folder has a dependency lock file.
func (s *Snapshot) HasLockFile() bool { return s.source.lockFile.info != nil }

// Encrypted reports whether the configuration or the environment has settings for encryption.
func (s *Snapshot) Encrypted() bool {
	return s.OpenTofu && (s.Root.Encrypted || s.Env.Get(engine.EnvEncryption) != "")
}

// LockFileText is the dependency lock file's content.
func (s *Snapshot) LockFileText() []byte { return s.source.lockFile.text }
