package project

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// BackendRecord is the backend that init last set up. It is zero if there is none.
type BackendRecord struct {
	Type string
	// Config is a JSON object, credentials included.
	Config json.RawMessage
	// Written is when init recorded it.
	Written time.Time `json:"-"`
}

// BackendRecord returns what init recorded.
func (s *Snapshot) BackendRecord() BackendRecord { return s.source.BackendRecord() }

// BackendRecord returns what init recorded.
func (s Source) BackendRecord() BackendRecord {
	var file struct{ Backend BackendRecord }
	_ = json.Unmarshal(s.record.text, &file) // a damaged record calls for init, which reports it
	if s.record.info != nil {
		file.Backend.Written = s.record.info.ModTime()
	}
	return file.Backend
}

// PluginDirs is the -plugin-dir that init recorded.
func (s *Snapshot) PluginDirs() (dirs []string) {
	_ = json.Unmarshal(s.source.pluginDirs.text, &dirs) // the engine reports a damaged record
	return dirs
}

// DeclaredBackend is the type of the configuration's backend, or "" if it has no such block.
func (s *Snapshot) DeclaredBackend() string {
	if s.Root.Backend == nil {
		return ""
	}
	return s.Root.Backend.Type
}

// ReadBackendConfig reads a command's -backend-config after the host's defaults, which hold only for a backend block.
func (s *Snapshot) ReadBackendConfig(defaults, own arguments.BackendConfig) (inputs.BackendConfig, diags.Diagnostics) {
	cleared := slices.Equal(own, arguments.BackendConfig{""})
	if s.Root.Backend == nil || cleared {
		defaults = nil
	}
	return inputs.ReadBackendConfig(s.Bounds, s.Dir, slices.Concat(defaults, own))
}

// CheckProviders refuses a plan made with other provider versions than the lock file has.
func (s *Snapshot) CheckProviders(plan *planfile.File) (problems diags.Diagnostics) {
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
	return problems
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
