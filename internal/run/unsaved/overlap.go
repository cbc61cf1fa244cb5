package unsaved

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
)

// Every engine in a folder writes an unsaved state to the same file, so of two
// applies the later would destroy the earlier's. While applies overlap, an empty
// folder takes that file's name. Each engine then prints its state into its own
// output instead, which needs no living host.
//
// The applies find each other through a list in the folder's home. If that cannot
// be kept, a state can still be lost, but Read never takes another's.

// applies is that list, locked.
type applies struct {
	*flock.Flock
	dir string
	// placeholder is the empty folder. The file "holding" in dir says that tfrun made it.
	placeholder, holding string
}

func lockApplies(folder project.Folder, create bool) (applies, error) {
	home, err := journal.FindHome(folder.Dir, folder.Env, create)
	a := applies{dir: home.Applies(), placeholder: filepath.Join(folder.Dir, engine.ErroredStateName)}
	a.holding = filepath.Join(a.dir, "holding")
	a.Flock = flock.New(filepath.Join(a.dir, "lock"), flock.SetPermissions(0o600))
	if err != nil {
		return a, err
	}
	if create {
		_ = os.Mkdir(a.dir, 0o700) // if this fails, so does the lock
	}
	return a, a.Lock()
}

// anyRunning also drops the entries of the engines that have ended.
func (a applies) anyRunning() (running bool) {
	names, _ := fs.Glob(os.DirFS(a.dir), "step-*")
	for _, name := range names {
		stepDir, _ := os.ReadFile(filepath.Join(a.dir, name))
		if engine.Adopt(string(stepDir)).Running() {
			running = true
		} else {
			_ = os.Remove(filepath.Join(a.dir, name))
		}
	}
	return running
}

// JoinApplies lists an apply that is about to start. Call started once its engine is running.
func JoinApplies(folder project.Folder, stepDir string) (started func()) {
	a, err := lockApplies(folder, true)
	if err != nil {
		return func() {}
	}
	if a.anyRunning() && os.Mkdir(a.placeholder, 0o755) == nil {
		_ = os.WriteFile(a.holding, nil, 0o600)
	}
	_ = os.WriteFile(filepath.Join(a.dir, "step-"+rand.Text()), []byte(stepDir), 0o600)
	return func() { a.Close() }
}

// LeaveApplies frees the file's name once the last apply has ended.
func LeaveApplies(folder project.Folder) {
	a, err := lockApplies(folder, false)
	if err != nil {
		return
	}
	defer a.Close()
	if !a.anyRunning() && os.Remove(a.holding) == nil {
		if info, err := os.Lstat(a.placeholder); err == nil && info.IsDir() {
			_ = os.Remove(a.placeholder)
		}
	}
}
