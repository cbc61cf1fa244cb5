// Package workdir runs configuration that ships with a program. It writes an
// [fs.FS], or a module that it fetches, into a working folder that it makes and
// reuses, and gives that folder a backend. The state is never in the folder.
package workdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Folder describes one working folder. Set either Files or Module.
type Folder struct {
	// Root holds the working folders and their journals. For a run id to attach
	// after a restart, it must be a place that outlasts the process.
	Root string
	// Name tells this folder from the others in Root, such as a tenant's id. It has
	// at most 128 lower-case letters, digits, ".", "_" and "-", and starts with a letter or a digit.
	Name string

	// Files is the configuration, and Dir the root module's place in it. Empty means its top.
	Files fs.FS
	Dir   string
	// Module is fetched, and run as the root module.
	Module Module

	// Backend replaces any that the configuration declares. It is required, unless the host has a Store to keep the state.
	Backend Backend
}

// Module is what a module block would give as its source and version.
type Module struct {
	Source string
	// Version is for a registry's module. A range is resolved when it is first seen.
	Version string
}

const pollInterval = 100 * time.Millisecond

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,127}$`)

// home holds the record, the journals in "runs" and the files in "config". Its parent's name is the version of all that.
func (f Folder) home() string {
	return filepath.Join(files.Physical(f.Root), "workdirs-v1", f.Name)
}

func (f Folder) config() string { return filepath.Join(f.home(), "config") }

// Open brings the folder up to date, and returns host with what it needs to work
// there. It is cheap when nothing has changed, and any number of goroutines and
// processes may call it. If the files have changed, it first waits for the
// folder's runs to end. A host that was opened with other files is then refused, with [ErrChanged].
func (f Folder) Open(ctx context.Context, host command.Host) (command.Host, error) {
	if (f.Files == nil) == (f.Module.Source == "") {
		return command.Host{}, report.InvalidArguments("Nothing to run", "Set either Folder.Files or Folder.Module.")
	}
	inStore := host.Store != nil && f.Backend.Type == ""
	if host.Store != nil && host.Store.Name == "" {
		named := *host.Store
		named.Name = f.Name
		host.Store = &named
	}
	settings, err := f.Backend.settings(f.Root)
	if inStore {
		f.Backend = Backend{Type: engine.LocalBackend}
		settings, err = backendSettings{place: "store", all: "store"}, nil
	}
	if err != nil {
		return command.Host{}, err
	}
	unlock, err := f.lock(ctx)
	if err != nil {
		return command.Host{}, err
	}
	defer unlock()

	// One data directory for several folders would give them one backend.
	if host.Env != nil || host.Launch == nil {
		host.Env = environ.Or(host.Env).Without(func(name string) bool { return name == engine.EnvDataDir })
	}
	if host.Launch != nil || host.Top != "" {
		host.Top = f.config()
	}
	host.RunsDir = filepath.Join(f.home(), "runs")
	host.InitDefaults.BackendConfig = settings.entries
	host.InitDefaults.Reconfigure = false
	host.Hold = nil
	opened, err := f.update(ctx, host, settings)
	if err != nil {
		return command.Host{}, err
	}
	host.Dir = filepath.Join(f.config(), opened.Dir)
	host.Hold = f.hold(opened)
	return host, nil
}

// Remove deletes the folder and its journals, and leaves the backend's state. It
// needs only Root and Name. It refuses while a run goes on there, and with a
// *diags.StateNotSavedError if the folder has a state file that did not come with it, or an apply that needs repair.
func (f Folder) Remove(ctx context.Context) error {
	unlock, err := f.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	written, err := f.readRecord()
	if err != nil {
		return err
	}
	inUse := f.inUse()
	defer inUse.Close()
	if free, _ := inUse.TryLock(); !free || busy(ctx, command.Host{Dir: filepath.Join(f.config(), written.Dir), RunsDir: filepath.Join(f.home(), "runs")}) {
		return report.InvalidArguments("The folder is in use", "A run is still going on in %s.", f.home())
	}
	path, err := f.findState(written)
	if err != nil {
		return err
	}
	if filepath.Base(path) == journal.Hole {
		return diags.Failure(&diags.StateNotSavedError{Path: path}, "The folder has an apply that was killed",
			fmt.Sprintf("%s is the only record of what it did. Run command.Recover with the folder's host first.", path))
	}
	if path != "" {
		return diags.Failure(&diags.StateNotSavedError{Path: path}, "The folder holds a state",
			fmt.Sprintf("%s may be its only copy. Push it to the backend, or move it away.", path))
	}
	return os.RemoveAll(f.home())
}

// findState returns a state that a run could not save, or that one was told to write into the folder.
func (f Folder) findState(written record) (string, error) {
	found, err := command.FindUnsavedState(f.home())
	if found == "" && err == nil {
		err = fs.WalkDir(os.DirFS(f.config()), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.Name() == engine.DefaultDataDir:
				return fs.SkipDir
			case strings.HasSuffix(path, ".tfstate") && !entry.IsDir() && !slices.Contains(written.Files, path):
				found = filepath.Join(f.config(), path)
			}
			return nil
		})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	return found, err
}

// lock is beside the folder, so that it outlasts a Remove.
func (f Folder) lock(ctx context.Context) (unlock func(), err error) {
	if f.Root == "" || !validName.MatchString(f.Name) {
		return nil, report.InvalidArguments("Invalid working folder",
			`It needs a Root, and a Name of at most 128 lower-case letters, digits, ".", "_" and "-" that starts with a letter or a digit.`)
	}
	locks := filepath.Join(filepath.Dir(f.home()), ".locks")
	if err := os.MkdirAll(locks, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(locks, f.Name))
	_, err = lock.TryLockContext(ctx, pollInterval/10)
	return func() { lock.Close() }, err
}
