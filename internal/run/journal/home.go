package journal

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/statedir"
)

// EnvStateDir names the folder that holds every root module's journals.
const EnvStateDir = statedir.Variable

// Home is what tfrun keeps for one root module. It is outside that folder, since a
// configuration can read any file inside:
//
//	STATE/folders-v1/KEY/folder.json   which folder it is
//	STATE/folders-v1/KEY/runs-HASH/    the journals of one data directory
//	STATE/folders-v1/KEY/applies/      the applies that are under way
//	STATE/folders-v1/KEY/commands/     what each named command over the roots below it was asked
//	STATE/folders-v1/KEY/state-backups/  the states as they were before a chore changed them
//
// In the user's own state folder, the key is a mark on the root module's folder.
// So the runs follow it when it is renamed, and a new folder at the same path has
// none. Under EnvStateDir, and where there can be no mark, the key is the path's hash.
type Home struct {
	dir    string
	folder folderRecord
}

type folderRecord struct {
	Path string `json:"path"`
	Mark string `json:"mark,omitempty"`
}

const folderFile = "folder.json"

func shortHash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// FindHome returns the home of the root module in dir. With create it makes it too.
func FindHome(dir string, env environ.Env, create bool) (Home, error) {
	h := Home{folder: folderRecord{Path: files.Physical(dir)}}
	root, chosen, err := statedir.Find(env, h.folder.Path)
	if err != nil {
		return h, err
	}
	root = filepath.Join(files.Physical(root), "folders-v1")
	if !chosen {
		h.folder.Mark = markFor(root, h.folder.Path, create)
	}
	h.dir = filepath.Join(root, cmp.Or(h.folder.Mark, shortHash(h.folder.Path)))
	if !create || readFolder(h.dir) == h.folder && !files.Exists(filepath.Join(h.dir, missingFile)) {
		return h, nil
	}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return h, err
	}
	_ = os.Remove(filepath.Join(h.dir, missingFile))
	defer sweep(root)
	return h, files.Replace(filepath.Join(h.dir, folderFile), jsontree.Marshal(h.folder), 0o600)
}

// markFor returns the folder's own mark, or "" if it has none. With create it gives it one if it can.
func markFor(root, path string, create bool) string {
	mark := readMark(path)
	if mark != "" && !isCopy(root, path, mark) {
		return mark
	}
	if !create || writeMark(path, rand.Text(), mark != "") != nil && readMark(path) == mark {
		return ""
	}
	return readMark(path) // which another process may have written first
}

// isCopy reports whether the mark came with a copy of another folder, which still has it.
func isCopy(root, path, mark string) bool {
	original := readFolder(filepath.Join(root, mark)).Path
	if original == path || readMark(original) != mark {
		return false
	}
	a, errA := os.Stat(original)
	b, errB := os.Stat(path)
	return errA == nil && errB == nil && !os.SameFile(a, b)
}

func readFolder(home string) (folder folderRecord) {
	text, _ := os.ReadFile(filepath.Join(home, folderFile))
	_ = json.Unmarshal(text, &folder) // it is written again by the next run
	return folder
}

// Runs is the folder for the journals of the runs that use a data directory.
func (h Home) Runs(dataDir string) string {
	dataDir = files.Physical(dataDir)
	if files.Within(h.folder.Path, dataDir) {
		dataDir, _ = filepath.Rel(h.folder.Path, dataDir)
	}
	return filepath.Join(h.dir, "runs-"+shortHash(dataDir))
}

// Applies is the folder in which the root module's applies find each other.
func (h Home) Applies() string { return filepath.Join(h.dir, "applies") }

// Commands is the folder for the records of named commands over many roots.
func (h Home) Commands() string { return filepath.Join(h.dir, "commands") }

const backupsDir = "state-backups"

// StateBackups returns the folder for copies of the state of the root module in dir.
func StateBackups(dir string, env environ.Env) (string, error) {
	home, err := FindHome(dir, env, true)
	return filepath.Join(home.dir, backupsDir), err
}

const (
	// missingFile's time is when a home's folder was first found to be gone.
	missingFile = "missing"
	// keepMissing is how long ids, backups and unfinished runs outlive their folder, which
	// may only be on a disk that is not mounted, or in another container.
	keepMissing = 30 * 24 * time.Hour
	// sweepAtOnce homes are looked at for each that is made, which keeps up with any number.
	sweepAtOnce = 32
)

// sweep removes what is left of deleted folders. It never removes an unsaved state.
func sweep(root string) {
	entries, _ := os.ReadDir(root)
	mathrand.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	for _, entry := range entries[:min(len(entries), sweepAtOnce)] {
		home := filepath.Join(root, entry.Name())
		folder := readFolder(home)
		_, err := os.Stat(folder.Path)
		replaced := err == nil && folder.Mark != "" && readMark(folder.Path) != folder.Mark
		if folder.Path != "" && (replaced || errors.Is(err, fs.ErrNotExist)) {
			sweepHome(home)
		}
	}
}

func sweepHome(home string) {
	missing, err := os.Stat(filepath.Join(home, missingFile))
	expired := err == nil && time.Since(missing.ModTime()) > keepMissing
	needed := !expired && files.Exists(filepath.Join(home, backupsDir))
	for _, pattern := range []string{"runs-*/*/" + infoFile, "runs-*/" + prunedDir + "/*/" + infoFile} {
		found, _ := fs.Glob(os.DirFS(home), pattern)
		for _, name := range found {
			dir := filepath.Dir(filepath.Join(home, name))
			j, err := open(dir)
			history := err == nil && j.Finished() && !j.Named
			if at(dir).NeedsRepair() || !history && !expired {
				needed = true
			} else {
				_ = os.RemoveAll(dir)
			}
		}
	}
	if !needed {
		_ = os.RemoveAll(home)
	} else if missing == nil {
		_ = os.WriteFile(filepath.Join(home, missingFile), nil, 0o600)
	}
}
