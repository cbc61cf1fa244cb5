package tfruntest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/treecopy"
)

// isolate copies the host's configuration into scratch, and returns a host that
// has no way to the original's state.
func isolate(ctx context.Context, host command.Host, scratch string) (command.Host, error) {
	root, err := realPath(host.Dir)
	if err != nil {
		return host, err
	}
	if scratch, err = realPath(scratch); err != nil {
		return host, err
	}
	dataDir := backend.Folder{Dir: root, Env: host.Env}.DataDir()
	tree := treecopy.Copy{Prefix: scratch, Folders: localModules(root), Omit: func(path string) bool {
		name := strings.ToLower(filepath.Base(path))
		return path == dataDir || name == ".terraform" || filepath.Dir(path) == root && strings.Contains(name, "terraform.tfstate")
	}}
	if err := tree.Fill(ctx); err != nil {
		return host, err
	}
	host.Dir, host.Cwd, host.RunsDir = tree.Path(root), "", ""
	host.Env = environ.Or(host.Env).With("TF_DATA_DIR", ".terraform").With("TF_WORKSPACE", backend.DefaultWorkspace)
	return host, useLocalState(host.Dir)
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// localModules lists the root and the modules that either engine would reach by
// relative paths. They are copied, not linked, since a module may write beside itself.
func localModules(root string) []string {
	folders := []string{root}
	for _, openTofu := range []bool{false, true} {
		tree, _ := config.LoadTree(root, os.DevNull, openTofu) // the apply reports mistakes
		for _, module := range tree.Modules {
			if dir, err := realPath(module.Dir); err == nil {
				folders = append(folders, dir)
			}
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// useLocalState replaces any backend or cloud block. The engine applies override
// files in the order of their names, so this one's is made to come last.
func useLocalState(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	last := "tfruntest"
	for _, entry := range entries {
		last = max(last, entry.Name())
	}
	return os.WriteFile(filepath.Join(dir, last+"_override.tf"), []byte("terraform {\n  backend \"local\" {}\n}\n"), 0o600)
}
