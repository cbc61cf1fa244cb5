package backend

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// DefaultWorkspace is the workspace that a folder has until another is selected.
const DefaultWorkspace = "default"

// Folder is a root module, as a run sees it.
type Folder struct {
	Dir string
	// Env is the run's environment, for TF_DATA_DIR, TF_WORKSPACE and the backend's own
	// variables. Nil means the process's.
	Env []string
	// Workspace wins over TF_WORKSPACE and the folder's selected workspace.
	Workspace string
	// OpenTofu says that the engine reads .tofu files and uses OpenTofu's registry.
	OpenTofu bool
	// Unmanaged lists the full addresses of providers that need no installing.
	Unmanaged []string
	// Config comes before the settings that a command is given, as Host.InitDefaults does.
	Config arguments.BackendConfig

	// These are what has been read already. The snapshot is nil if nothing has.
	snapshot *project.Snapshot
	given    inputs.BackendConfig
	plan     *planfile.File
}

// AsRead is for tfrun's own runs, which read each input once: it returns the Folder that stands for
// what one has read. The plan may be nil. A host fills in a Folder instead.
func AsRead(snapshot *project.Snapshot, given inputs.BackendConfig, plan *planfile.File) Folder {
	return Folder{Dir: snapshot.Dir, Env: snapshot.Env, Workspace: snapshot.Workspace, OpenTofu: snapshot.OpenTofu, snapshot: snapshot, given: given, plan: plan}
}

func (f Folder) inside() project.Folder {
	return project.Folder{Dir: f.Dir, Env: environ.Or(f.Env), Workspace: f.Workspace}
}

// read returns the folder with its files and these further settings read.
func (f Folder) read(more arguments.BackendConfig) (_ Folder, problems diags.Diagnostics) {
	if f.snapshot == nil {
		f.snapshot = project.Open(f.inside()).Snapshot(f.OpenTofu)
		f.given, problems = f.snapshot.ReadBackendConfig(f.Config, more)
	}
	return f, problems
}

// DataDir is where init keeps its work: TF_DATA_DIR, or .terraform.
func (f Folder) DataDir() string { return f.inside().DataDir() }

// Backend is where state lives, and what stands between the folder and a run.
// Its JSON form is part of the journal's format.
type Backend struct {
	// Type is the backend's type: "local" with no block, and "cloud" for a cloud block.
	Type      string `json:"type"`
	Workspace string `json:"workspace"`
	// State is the state that the run acts on. It may be unknown until init has run.
	State StateID `json:"state,omitzero"`
	// StatePath is the workspace's state file under the local backend.
	StatePath string `json:"state_path,omitempty"`
	// Settings are those with which the run reaches the state.
	Settings Settings `json:"-"`
	// Renewed says that the folder or the plan has this same state under other credentials, or in
	// another spelling. So Settings can take their place with no state left behind.
	Renewed bool `json:"-"`
	// InitReasons says why init must run first. It is empty when the folder looks ready.
	InitReasons []string `json:"init_reasons,omitempty"`
	// PluginDirs is the -plugin-dir that an earlier init recorded.
	PluginDirs []string `json:"plugin_dirs,omitempty"`
}

// Remote reports whether runs may happen on a remote service.
func (b *Backend) Remote() bool { return engine.RunsRemotely(b.Type) }

// backend describes a backend with these settings.
func (f Folder) backend(kind, workspace string, settings Settings) (b *Backend, problems diags.Diagnostics) {
	b = &Backend{Type: kind, Workspace: cmp.Or(workspace, DefaultWorkspace), Settings: settings, PluginDirs: f.snapshot.PluginDirs()}
	b.State = f.identify(b, settings)
	if name := b.Workspace; name != url.PathEscape(name) || name == "." || name == ".." {
		problems.Fail(&diags.InvalidArgumentsError{}, "Invalid workspace name",
			fmt.Sprintf("%q cannot name a workspace: it must be usable in a URL path as it is.", name))
	}
	if kind != engine.LocalBackend {
		return b, problems
	}
	path, _ := settings.known()["path"].(string)
	if b.Workspace != DefaultWorkspace {
		dir, _ := settings.known()["workspace_dir"].(string)
		path = filepath.Join(cmp.Or(dir, engine.WorkspacesDir), b.Workspace, engine.StateFileName)
	}
	b.StatePath = files.Resolve(f.Dir, cmp.Or(path, engine.StateFileName))
	return b, problems
}

// identify gives the state that b would have with other settings.
func (f Folder) identify(b *Backend, settings Settings) StateID {
	f.Workspace = b.Workspace
	return Identify(b.Type, settings, f)
}

// asked gives the settings of the configuration's block, completed by the given ones. If those do not
// say where the state is, or only bring credentials, the rest is taken from earlier ones.
func (f Folder) asked(b *Backend, earlier Settings) Settings {
	block, given := parseSettings(f.snapshot.Root.BackendSettings()), parseSettings(f.given.Settings())
	if own := merge(block, given); given.namesPlace(b.Type) && f.identify(b, own).Known() {
		return own
	}
	return merge(earlier, given)
}
