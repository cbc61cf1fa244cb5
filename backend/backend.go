package backend

import (
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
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

func (f Folder) inside() project.Folder {
	return project.Folder{Dir: f.Dir, Env: environ.Or(f.Env), Workspace: f.Workspace}
}

// DataDir is where init keeps its work: TF_DATA_DIR, or .terraform.
func (f Folder) DataDir() string { return f.inside().DataDir() }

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
func (b *Backend) Remote() bool { return engine.RunsRemotely(b.Type) }

// FromConfig finds the backend from the folder's configuration. It refuses a
// backend of another type than the folder was initialised with, unless args says
// what to do about that. Whether changed settings matter is left to init.
//
// The Backend is never nil.
func FromConfig(f Folder, args arguments.Backend) (*Backend, diags.Diagnostics) {
	snapshot := project.Open(f.inside()).Snapshot(f.OpenTofu)
	given, unreadable := inputs.ReadBackendConfig(f.Dir, args.Config)
	b, problems := snapshot.BackendFromConfig(args, given)
	b.InitReasons = append(b.InitReasons, snapshot.MissingDependencies(nil, f.Unmanaged)...)
	return (*Backend)(&b), append(unreadable, problems...)
}

// FromPlan takes the backend, the workspace and the provider versions from the
// saved plan at path, so that it applies in a fresh checkout. It refuses what is
// no plan, a plan for a workspace other than one that was chosen, and a plan made
// with other provider versions than the folder's lock file has. For a plan whose
// header only the engine can read, it is [FromConfig].
//
// The Backend is never nil.
func FromPlan(f Folder, path string) (*Backend, diags.Diagnostics) {
	plan, err := inputs.ReadPlan(f.Dir, path)
	if err != nil {
		var problems diags.Diagnostics
		problems.AddError(err)
		return &Backend{}, problems
	}
	if !plan.Readable {
		return FromConfig(f, arguments.Backend{})
	}
	snapshot := project.Open(f.inside()).Snapshot(f.OpenTofu)
	b, problems := snapshot.BackendFromPlan(plan)
	b.InitReasons = snapshot.MissingDependencies(plan, f.Unmanaged)
	return (*Backend)(&b), append(snapshot.CheckWorkspace(plan), problems...)
}
