package workdir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// record says what tfrun has written into a folder. It is a stored format.
type record struct {
	// Origin is a digest of where the files came from. It is empty while they are being written.
	Origin string   `json:"origin"`
	Dir    string   `json:"dir"`
	Files  []string `json:"files"`
	// Place and Settings are the digests of backendSettings.
	Place    string `json:"place"`
	Settings string `json:"settings"`
}

func (f Folder) recordPath() string { return filepath.Join(f.home(), "folder.json") }

// readRecord returns the zero record for a new folder.
func (f Folder) readRecord() (r record, err error) {
	text, err := os.ReadFile(f.recordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		return r, fmt.Errorf("reading %s: %w", f.recordPath(), err)
	}
	return r, nil
}

func (f Folder) writeRecord(r record) error {
	return files.Replace(f.recordPath(), jsontree.Marshal(r), 0o600)
}

// update makes the folder what f describes, and returns the root module's place in it.
func (f Folder) update(ctx context.Context, host command.Host, backend backendSettings) (dir string, err error) {
	before, err := f.readRecord()
	if err != nil {
		return "", err
	}
	host.Dir = filepath.Join(f.config(), before.Dir)
	initRecord := filepath.Join(host.Dir, engine.DefaultDataDir, engine.StateFileName)
	if before.Place != backend.place && files.Exists(initRecord) {
		return "", diags.Failure(&diags.BackendChangedError{}, "The backend has changed",
			fmt.Sprintf("Working folder %q was used with other backend settings, and its state is there. Copy the state if you need it, and call Remove to start with the new backend.", f.Name))
	}

	source := tree{dir: path.Clean(cmp.Or(f.Dir, "."))}
	origin := digest(f.Module)
	if f.Files != nil {
		source.files, err = readFiles(f.Files)
		if err != nil {
			return "", err
		}
		origin = digest([]any{source.dir, source.files})
	}
	missing := slices.ContainsFunc(before.Files, func(name string) bool { return !files.Exists(filepath.Join(f.config(), name)) })
	current := origin == before.Origin && backend.place == before.Place && !missing
	if current && backend.all == before.Settings {
		return before.Dir, nil
	}
	if !current && f.Files == nil {
		source, err = fetch(ctx, host, f.Module)
		if err != nil {
			return "", err
		}
	}
	for busy(ctx, host) {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(pollInterval):
		}
	}

	after := before
	if !current {
		after, err = f.write(before, source)
		if err != nil {
			return "", err
		}
	}
	if backend.all != before.Settings {
		// Without this file the next command runs init, which takes the new credentials.
		if err := removeIfThere(initRecord); err != nil {
			return "", err
		}
	}
	after.Origin = origin
	after.Place = backend.place
	after.Settings = backend.all
	return after.Dir, f.writeRecord(after)
}

// write replaces the files that were written before, and leaves all others.
func (f Folder) write(before record, source tree) (record, error) {
	if !source.hasRootModule() {
		return record{}, report.InvalidArguments("No configuration to run", "There is no configuration file in %q. Set Folder.Dir to the root module.", source.dir)
	}
	source.files[path.Join(source.dir, backendFile)] = file{Content: f.Backend.block()}
	after := record{Dir: source.dir, Files: slices.Sorted(maps.Keys(source.files))}

	// If this stops halfway, the next call knows every file that may be there.
	halfway := before
	halfway.Origin = ""
	halfway.Files = slices.Concat(before.Files, after.Files)
	if err := os.MkdirAll(f.config(), 0o700); err != nil {
		return record{}, err
	}
	if err := f.writeRecord(halfway); err != nil {
		return record{}, err
	}
	// A lock file that init wrote for the old configuration may not fit the new.
	for _, name := range append(slices.Clone(before.Files), path.Join(before.Dir, engine.LockFileName)) {
		if err := removeIfThere(filepath.Join(f.config(), name)); err != nil {
			return record{}, err
		}
	}
	for name, file := range source.files {
		if err := file.write(filepath.Join(f.config(), name)); err != nil {
			return record{}, err
		}
	}
	return after, nil
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
