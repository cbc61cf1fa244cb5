package journal

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/statedir"
)

// StateIndex leads from a state to the applies on it that have not ended well, whatever their folders:
//
//	STATE/states-v1/STATEHASH-RUNHASH.json
//
// The zero value is an index that is empty, and keeps nothing.
type StateIndex struct{ prefix string }

// Indexed is one of those applies.
type Indexed struct {
	// Dir and DataDir are those of its root module, and Journal is its journal's folder.
	Dir     string `json:"dir"`
	DataDir string `json:"data_dir"`
	Journal string `json:"journal"`
}

// IndexOf returns the index of the state with that digest, for a run in dir.
func IndexOf(digest, dir string, env environ.Env) StateIndex {
	root, _, err := statedir.Find(env, files.Physical(dir))
	if err != nil || digest == "" {
		return StateIndex{}
	}
	return StateIndex{filepath.Join(root, "states-v1", shortHash(digest)+"-")}
}

// Add enters a run that is about to apply. Call done when it has ended. If the entry cannot be
// written, only the run's own folder knows of it.
func (x StateIndex) Add(j *Journal, dir, dataDir string) (done func()) {
	path := x.prefix + shortHash(j.dir) + ".json"
	if x.prefix == "" || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return func() {}
	}
	_ = os.WriteFile(path, jsontree.Marshal(Indexed{dir, dataDir, j.dir}), 0o600)
	return func() {
		if j.Finished() && !j.NeedsRepair() {
			_ = os.Remove(path)
		}
	}
}

// Outside returns the runs whose journals are not in the store. It drops the entries that are no longer needed.
func (x StateIndex) Outside(store Store) map[*Journal]Indexed {
	if x.prefix == "" {
		return nil
	}
	dir, prefix := filepath.Split(x.prefix)
	names, _ := fs.Glob(os.DirFS(dir), prefix+"*")
	found := map[*Journal]Indexed{}
	for _, name := range names {
		var run Indexed
		if text, _ := os.ReadFile(dir + name); json.Unmarshal(text, &run) != nil {
			continue // it is being written
		}
		switch j, err := open(run.Journal); {
		case errors.Is(err, fs.ErrNotExist), err == nil && j.Finished() && !j.NeedsRepair():
			_ = os.Remove(dir + name)
		case err == nil && !slices.Contains(store.roots(), filepath.Dir(j.dir)):
			found[j] = run
		}
	}
	return found
}
