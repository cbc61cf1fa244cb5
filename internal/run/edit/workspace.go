package edit

import (
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// LeaveWorkspace returns the folder in its default workspace. From inside
// another the engine may create it, and refuses to delete it. A remote service
// has no default one, so there the folder's selection serves.
func LeaveWorkspace(folder step.Folder) step.Folder {
	folder.Env = folder.Env.Without(func(name string) bool { return name == engine.EnvWorkspace })
	folder.Backend.Workspace = engine.DefaultWorkspace
	if folder.Backend.Remote() {
		folder.Backend.Workspace = ""
	}
	return folder
}

// keepSelection gives the folder a data directory of its own, with links to what
// is in the usual one. The engine selects a workspace that it creates, which would
// lead every other run in the folder there.
func keepSelection(folder step.Folder) (step.Folder, error) {
	own := filepath.Join(folder.Private, "data")
	if err := os.Mkdir(own, 0o700); err != nil {
		return folder, err
	}
	entries, _ := os.ReadDir(folder.Project.DataDir()) // a folder that needs no init has none
	for _, entry := range entries {
		if entry.Name() == "environment" {
			continue
		}
		if err := os.Symlink(filepath.Join(folder.Project.DataDir(), entry.Name()), filepath.Join(own, entry.Name())); err != nil {
			return folder, err
		}
	}
	folder.Env = folder.Env.With(engine.EnvDataDir, own)
	folder.Backend.Workspace = "" // under TF_WORKSPACE the engine creates no other
	return folder, nil
}
