package project

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Backend is where a run's state lives. It converts to backend.Backend, which
// describes the fields. Its JSON form is part of the journal's format.
type Backend struct {
	Type        string   `json:"type"`
	Workspace   string   `json:"workspace"`
	StatePath   string   `json:"state_path,omitempty"`
	InitReasons []string `json:"init_reasons,omitempty"`
	PluginDirs  []string `json:"plugin_dirs,omitempty"`
}

// Remote reports whether runs may happen on a remote service.
func (b Backend) Remote() bool { return engine.RunsRemotely(b.Type) }

// BackendRecord is the backend that init last set up. It is zero if there is none.
type BackendRecord struct {
	Type string
	// Config is a JSON object, credentials included.
	Config json.RawMessage
}

// BackendRecord returns what init recorded.
func (s *Snapshot) BackendRecord() BackendRecord { return s.source.BackendRecord() }

// BackendRecord returns what init recorded.
func (s Source) BackendRecord() BackendRecord {
	var file struct{ Backend BackendRecord }
	_ = json.Unmarshal(s.record.text, &file) // a damaged record calls for init, which reports it
	return file.Backend
}

// DeclaredBackend is the type of the configuration's backend, or "" if it has no such block.
func (s *Snapshot) DeclaredBackend() string {
	if s.Root.Backend == nil {
		return ""
	}
	return s.Root.Backend.Type
}

// BackendFromConfig finds the backend from the configuration and the given
// settings. Its InitReasons are those of the backend alone.
func (s *Snapshot) BackendFromConfig(args arguments.Backend, given inputs.BackendConfig) (Backend, diags.Diagnostics) {
	recorded := s.BackendRecord()
	declared := s.DeclaredBackend()
	b, problems := s.newBackend(cmp.Or(declared, engine.LocalBackend), s.ChosenWorkspace, recorded.Config)
	switch {
	case args.Reconfigure || args.MigrateState || args.ForceCopy:
		b.InitReasons = []string{"the backend is to be set up anew"}
	case recorded.Type != "" && recorded.Type != declared:
		problems.Add(engine.BackendChanged(fmt.Sprintf("The folder was initialised with the %q backend, and the configuration now uses %q.", recorded.Type, b.Type)))
	case recorded.Type == "" && declared != "":
		b.InitReasons = []string{fmt.Sprintf("the %q backend is not set up", declared)}
	case declared != "" && !given.Match(recorded.Config):
		b.InitReasons = []string{"-backend-config differs from what the folder was initialised with"}
	case declared == "" && len(given.Files) > 0:
		problems.Warn("No backend to configure",
			"-backend-config completes a backend block, and the configuration has none, so the state stays in a local file. Add the block, even an empty one.")
	}
	return b, problems
}

// BackendFromPlan takes the backend and the workspace from a readable plan. It
// refuses a plan made with other provider versions than the lock file has.
func (s *Snapshot) BackendFromPlan(plan *planfile.File) (Backend, diags.Diagnostics) {
	settings, _ := plan.BackendConfig() // without them, the defaults hold
	b, problems := s.newBackend(plan.BackendType, plan.Workspace, settings)
	planned, _ := config.ParseLocks(plan.LockFile)
	needed := s.Providers(s.OpenTofu)
	for _, address := range slices.Sorted(maps.Keys(s.Locks)) {
		_, inUse := needed[address]
		if lock, inPlan := planned[address]; (inPlan || inUse) && lock.Version != s.Locks[address].Version {
			problems.Fail(&diags.StalePlanError{}, "The plan was made with other providers",
				fmt.Sprintf("The folder's lock file has %s %s, and the plan was made with %s. Plan again, or remove %s to use the plan's.",
					address, s.Locks[address].Version, cmp.Or(lock.Version, "none"), engine.LockFileName))
		}
	}
	return b, problems
}

// CheckWorkspace refuses a plan for a workspace other than one that was chosen.
func (s *Snapshot) CheckWorkspace(plan *planfile.File) (problems diags.Diagnostics) {
	if chosen := s.ChosenWorkspace; chosen != "" && chosen != plan.Workspace {
		problems.Fail(&diags.WrongWorkspaceError{Plan: plan.Workspace, Selected: chosen}, "The plan is for another workspace",
			fmt.Sprintf("The plan was made in workspace %q, and this run is in %q. Set TF_WORKSPACE=%[1]s to apply it there, or plan again here.", plan.Workspace, chosen))
	}
	return problems
}

func (s *Snapshot) newBackend(kind, workspace string, settings []byte) (b Backend, problems diags.Diagnostics) {
	b = Backend{Type: kind, Workspace: cmp.Or(workspace, engine.DefaultWorkspace)}
	_ = json.Unmarshal(s.source.pluginDirs.text, &b.PluginDirs) // the engine reports a damaged record
	if name := b.Workspace; name != url.PathEscape(name) || name == "." || name == ".." {
		problems.Fail(&diags.InvalidArgumentsError{}, "Invalid workspace name",
			fmt.Sprintf("%q cannot name a workspace: it must be usable in a URL path as it is.", name))
	}
	if kind != engine.LocalBackend {
		return b, problems
	}
	var local struct {
		Path         string
		WorkspaceDir string `json:"workspace_dir"`
	}
	_ = json.Unmarshal(settings, &local) // anything else leaves the defaults
	if b.Workspace != engine.DefaultWorkspace {
		local.Path = filepath.Join(cmp.Or(local.WorkspaceDir, engine.WorkspacesDir), b.Workspace, engine.StateFileName)
	}
	b.StatePath = files.Resolve(s.Dir, cmp.Or(local.Path, engine.StateFileName))
	return b, problems
}

// MissingDependencies gives a reason to run init for each module and provider
// that is not installed. The providers are those of the plan, if there is one.
// Unmanaged lists the addresses of those that need no installing.
func (s *Snapshot) MissingDependencies(plan *planfile.File, unmanaged []string) (reasons []string) {
	for _, call := range s.Uninstalled {
		reasons = append(reasons, fmt.Sprintf("module %q is not installed", call))
	}
	locks := s.Locks
	needed := slices.Sorted(maps.Keys(s.Providers(s.OpenTofu)))
	if plan != nil {
		locks, _ = config.ParseLocks(plan.LockFile)
		needed = slices.Sorted(maps.Keys(locks))
	}
	for _, address := range needed {
		lock, locked := locks[address]
		installed := locked && files.Exists(lock.InstallDir(s.DataDir()))
		if !installed && !slices.Contains(unmanaged, address) {
			reasons = append(reasons, fmt.Sprintf("provider %s is not installed", address))
		}
	}
	return reasons
}
