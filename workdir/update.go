package workdir

import (
	"bytes"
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
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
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
	// Written is a digest of the files themselves. A source that moves gives others under the same Origin.
	Written string `json:"written,omitempty"`
	// Place and Settings are the digests of backendSettings.
	Place    string `json:"place"`
	Settings string `json:"settings"`
	// States is that of statesOf. Used says that an init has set the backend up, whether or not its record is still there.
	States string `json:"states,omitempty"`
	Used   bool   `json:"used,omitempty"`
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

// update makes the folder what f describes, and returns its record.
func (f Folder) update(ctx context.Context, host command.Host, backend backendSettings) (record, error) {
	before, err := f.readRecord()
	if err != nil {
		return record{}, err
	}
	host.Dir = filepath.Join(f.config(), before.Dir)
	initRecord := filepath.Join(host.Dir, engine.DefaultDataDir, engine.StateFileName)
	if err := f.checkSameStates(before, backend, host); err != nil {
		return record{}, err
	}
	source := tree{dir: path.Clean(cmp.Or(f.Dir, "."))}
	origin := digest(f.Module)
	if f.Files != nil {
		source.files, err = readFiles(f.Files)
		if err != nil {
			return record{}, err
		}
		origin = digest([]any{source.dir, source.files})
	}
	current := origin == before.Origin && backend.place == before.Place && f.intact(before)
	if current && backend.all == before.Settings {
		return before, nil
	}
	if !current && f.Files == nil {
		source, err = fetch(ctx, host, f.Module)
		if err != nil {
			return record{}, err
		}
	}
	release, err := f.waitForRuns(ctx, host)
	if err != nil {
		return record{}, err
	}
	defer release()
	after := before
	if !current {
		after, err = f.write(before, source)
		if err != nil {
			return record{}, err
		}
	}
	after.Used = before.Used || files.Exists(initRecord)
	after.States = statesOf(f.Backend.Type, backend.values, host)
	if backend.all != before.Settings {
		// Without this file the next command runs init, which takes the new settings.
		if err := (files.Bounds{f.config()}).Remove(initRecord); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return record{}, err
		}
	}
	after.Origin = origin
	after.Place = backend.place
	after.Settings = backend.all
	return after, f.writeRecord(after)
}

// intact reports whether the folder has the files of the record, and none that wins over its backend.
func (f Folder) intact(written record) bool {
	missing := slices.ContainsFunc(written.Files, func(name string) bool { return !files.Exists(filepath.Join(f.config(), name)) })
	names, _ := config.FileNames(filepath.Join(f.config(), written.Dir), true)
	if missing || len(names) == 0 {
		return false
	}
	last := path.Join(written.Dir, names[len(names)-1])
	text, _ := files.Bounds{f.config()}.ReadFile(filepath.Join(f.config(), last))
	return slices.Contains(written.Files, last) && bytes.Equal(text, f.Backend.block())
}

// write replaces the files that were written before, and leaves all others.
func (f Folder) write(before record, source tree) (record, error) {
	if !source.hasRootModule() {
		return record{}, report.InvalidArguments("No configuration to run", "There is no configuration file in %q. Set Folder.Dir to the root module.", source.dir)
	}
	source.files[backendFile(source)] = file{Content: f.Backend.block()}
	after := record{Dir: source.dir, Files: slices.Sorted(maps.Keys(source.files)), Written: digest(source.files)}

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
	old := slices.Concat(before.Files, []string{path.Join(before.Dir, engine.LockFileName)}, f.laterOverrides(source))
	root, err := os.OpenRoot(f.config()) // a run may have left a link that leads out
	if err != nil {
		return record{}, err
	}
	defer root.Close()
	for _, name := range old {
		// A folder goes with its last file, so that a file can take its name.
		for name != "." && root.Remove(name) == nil {
			name = path.Dir(name)
		}
	}
	for name, file := range source.files {
		if err := file.write(root, name); err != nil {
			return record{}, err
		}
	}
	return after, nil
}

// laterOverrides lists the files that a run has written into the root module, and that would win over the backend's.
func (f Folder) laterOverrides(source tree) (later []string) {
	names, _ := config.FileNames(filepath.Join(f.config(), source.dir), true)
	for _, name := range slices.Backward(names) {
		name = path.Join(source.dir, name)
		if _, own := source.files[name]; !own && strings.Contains(name, "override.") {
			later = append(later, name)
		}
	}
	return later
}
