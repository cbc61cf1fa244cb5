package prepare

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// automaticLocksFile is beside a folder's journals. It has the provider versions that nobody chose:
// those that tfrun itself put in the lock file. A saved plan's versions win over them.
const automaticLocksFile = ".automatic-locks.json"

// automaticLocks gives those versions by the providers' addresses.
func (o Options) automaticLocks() map[string]string {
	versions := map[string]string{}
	if journals, err := o.Journals(false); err == nil {
		text, _ := os.ReadFile(filepath.Join(journals.Dir, automaticLocksFile))
		_ = json.Unmarshal(text, &versions) // without it, every version counts as the user's
	}
	return versions
}

// noteAutomaticLocks adds the versions that are new in the lock file.
func (o Options) noteAutomaticLocks(before, after map[string]config.Locked) {
	known := o.automaticLocks()
	versions := maps.Clone(known)
	for address, lock := range after {
		if before[address].Version != lock.Version {
			versions[address] = lock.Version
		}
	}
	if maps.Equal(versions, known) {
		return
	}
	if journals, err := o.Journals(true); err == nil && os.MkdirAll(journals.Dir, 0o700) == nil {
		_ = os.WriteFile(filepath.Join(journals.Dir, automaticLocksFile), jsontree.Marshal(versions), 0o600)
	}
}

// useLockFile gives the folder the plan's lock file, which the engine insists on.
// A folder whose user has selected other versions has been refused.
func useLockFile(snapshot *project.Snapshot, plan *planfile.File) error {
	planned, _ := config.ParseLocks(plan.LockFile)
	same := maps.EqualFunc(planned, snapshot.Locks, func(a, b config.Locked) bool {
		return a.Version == b.Version && slices.Equal(slices.Sorted(slices.Values(a.Hashes)), slices.Sorted(slices.Values(b.Hashes)))
	})
	if same {
		return nil
	}
	return snapshot.Bounds.Replace(snapshot.LockFilePath(), plan.LockFile, 0o644)
}

// restoreLockFile undoes useLockFile, unless someone has written the file since.
// If it fails, the folder keeps the plan's.
func restoreLockFile(before *project.Snapshot, plan *planfile.File) {
	switch now := before.Current(); {
	case now == before || !bytes.Equal(now.LockFileText(), plan.LockFile):
	case before.HasLockFile():
		_ = before.Bounds.Replace(before.LockFilePath(), before.LockFileText(), 0o644)
	default:
		_ = before.Bounds.Remove(before.LockFilePath())
	}
}
