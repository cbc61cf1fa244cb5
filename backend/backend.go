package backend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/environ"
)

// DefaultWorkspace is the workspace that a folder has until another is selected.
const DefaultWorkspace = "default"

// Folder is a root module, as a run sees it.
type Folder struct {
	Dir string
	// Env is the run's environment, for TF_DATA_DIR and TF_WORKSPACE. Nil means
	// the process's.
	Env []string
	// Workspace wins over TF_WORKSPACE and the folder's selected workspace.
	Workspace string
	// OpenTofu says that the engine reads .tofu files and uses OpenTofu's registry.
	OpenTofu bool
	// Unmanaged lists the full addresses of providers that need no installing.
	Unmanaged []string
}

// DataDir is where init keeps its work: TF_DATA_DIR, or .terraform.
func (f Folder) DataDir() string {
	return config.Resolve(f.Dir, cmp.Or(environ.Or(f.Env).Get("TF_DATA_DIR"), ".terraform"))
}

// chosenWorkspace is the workspace that was asked for, or "" when nobody chose one.
func (f Folder) chosenWorkspace() string {
	selected, _ := os.ReadFile(filepath.Join(f.DataDir(), "environment"))
	return cmp.Or(f.Workspace, environ.Or(f.Env).Get("TF_WORKSPACE"), strings.TrimSpace(string(selected)))
}

// Backend is where state lives, and what stands between the folder and a run.
type Backend struct {
	// Type is the backend's type: "local" with no block, and "cloud" for a cloud block.
	Type      string `json:"type"`
	Workspace string `json:"workspace"`
	// StatePath is the workspace's state file under the local backend.
	StatePath string `json:"state_path,omitempty"`
	// InitReasons says why init must run first. It is empty when the folder looks ready.
	InitReasons []string `json:"init_reasons,omitempty"`
	// PluginDirs is the -plugin-dir that an earlier init recorded.
	PluginDirs []string `json:"plugin_dirs,omitempty"`
}

// Remote reports whether runs may happen on a remote service.
func (b *Backend) Remote() bool { return b.Type == "remote" || b.Type == "cloud" }

func newBackend(f Folder, kind, workspace string, settings map[string]any) (*Backend, diags.Diagnostics) {
	b := &Backend{Type: kind, Workspace: cmp.Or(workspace, DefaultWorkspace)}
	if recorded, err := os.ReadFile(filepath.Join(f.DataDir(), "plugin_path")); err == nil {
		_ = json.Unmarshal(recorded, &b.PluginDirs) // the engine reports a damaged record
	}
	var problems diags.Diagnostics
	if name := b.Workspace; name != url.PathEscape(name) || name == "." || name == ".." {
		problems.Fail(&diags.InvalidArgumentsError{}, "Invalid workspace name",
			fmt.Sprintf("%q cannot name a workspace: it must be usable in a URL path as it is.", name))
	}
	if kind == "local" {
		path, _ := settings["path"].(string)
		if dir, _ := settings["workspace_dir"].(string); b.Workspace != DefaultWorkspace {
			path = filepath.Join(cmp.Or(dir, "terraform.tfstate.d"), b.Workspace, "terraform.tfstate")
		}
		b.StatePath = config.Resolve(f.Dir, cmp.Or(path, "terraform.tfstate"))
	}
	return b, problems
}
