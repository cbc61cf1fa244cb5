package stage

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// stateFilesToProtect lists the local state files to make private: those that the
// apply creates, and all of them when it has secrets. The engine's umask cannot
// do this, as it would also reach the files that providers write.
func stateFilesToProtect(f step.Folder, state arguments.State, hasSecrets bool) (protect []string) {
	written := files.Resolve(f.Project.Dir, cmp.Or(state.OutPath, f.Backend.StatePath))
	paths := []string{written, written + ".backup"}
	if state.BackupPath != "" && state.BackupPath != "-" {
		paths = append(paths, files.Resolve(f.Project.Dir, state.BackupPath))
	}
	for _, path := range paths {
		if !files.Exists(path) || hasSecrets {
			protect = append(protect, path)
		}
	}
	if f.Backend.Workspace != engine.DefaultWorkspace && state.Path == "" && len(protect) > 0 {
		protect = append(protect, filepath.Dir(f.Backend.StatePath))
	}
	return protect
}

// protectAhead makes the state private before the engine writes it, which keeps its mode. The engine takes an empty file for no state.
func protectAhead(bounds files.Bounds, paths []string, create bool) {
	makePrivate(bounds, paths)
	if create && len(paths) > 0 && strings.HasSuffix(paths[0], ".tfstate") && bounds.IfEntered(paths[0]).Check(paths[0]) == nil {
		if file, err := os.OpenFile(paths[0], os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			file.Close()
		}
	}
}

func makePrivate(bounds files.Bounds, paths []string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
			_ = bounds.IfEntered(path).Chmod(path, info.Mode().Perm()&0o700) // another user's file stays theirs
		}
	}
}
