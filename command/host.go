package command

import (
	"context"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/views"
)

// Host is where and how a command runs. The zero value runs silently in the
// current folder, with an engine from PATH.
type Host struct {
	// Dir is the root module. Paths in a command's arguments are relative to it.
	Dir string
	// Cwd is what path.cwd gives, as under the engine's -chdir. Empty means Dir.
	Cwd string
	// Workspace is used, and created if need be, without changing which one the
	// folder has selected. Empty means TF_WORKSPACE, or else the selected one.
	Workspace string
	// Env is the run's whole environment, as NAME=VALUE. Nil means the process's.
	// TF_CLI_ARGS and its kin are dropped from it.
	Env []string

	// Engine is "terraform", "tofu", either with "@VERSION", or a path. Empty means
	// TFRUN_ENGINE, or else an engine on PATH that meets required_version.
	Engine string
	// Download permits fetching an engine when none is installed that would do.
	Download *Download

	// InitDefaults is for the init that a command runs when the folder needs one.
	InitDefaults InitDefaults

	// View receives the events. It may be nil.
	View views.View
	// ViewTimeout is how long one Render may keep Run from asking for approval or
	// returning. Zero means ten seconds. The engine never waits for the view.
	ViewTimeout time.Duration
	// AskVariable is called for each required variable that has no value. Its
	// answer is read as -var would be. When it is nil such a variable is an error.
	AskVariable func(ctx context.Context, variable Variable) (string, error)

	// Grace is how long the engine may take to stop after the context ends, before
	// it is forced to. Zero means as long as it needs, since forcing may leave
	// objects that no state knows of.
	Grace time.Duration
	// Force, when closed, forces the stop at once. It is a second Ctrl-C.
	Force <-chan struct{}

	// RunsDir holds the journals of this Dir's runs. Empty means tfrun/runs in the
	// folder's data directory, .terraform.
	RunsDir string

	// Broker makes plans faster; package plugin has it.
	Broker ProviderSource
	// Providers serves providers from the host's own process; package plugin has it.
	Providers ProviderSource
}

// InitDefaults holds what every init of a folder is to be given. The CLI fills it
// from TF_CLI_ARGS_init.
type InitDefaults struct {
	// BackendConfig comes before a command's own, when the backend is first set up.
	BackendConfig arguments.BackendConfig
	// PluginDirs is -plugin-dir, and ReadOnlyLockFile is -lockfile=readonly.
	PluginDirs       []string
	ReadOnlyLockFile bool
}

// Download says where engines are fetched from. Each is checked against its
// signed checksum, and kept in the user's cache folder or TFRUN_CACHE_DIR.
type Download struct {
	// Mirror replaces the makers' sites.
	Mirror string
	// PublicKey, an armoured OpenPGP key, replaces the makers' keys.
	PublicKey string
	// Notify, if set, is told before a download begins.
	Notify func(message string)
}

// Variable describes a variable that needs a value.
type Variable struct {
	Name        string
	Description string
	// Sensitive says that the answer should not be echoed.
	Sensitive bool
}

func (h Host) folder() backend.Folder {
	dir, err := filepath.Abs(h.Dir)
	if err != nil {
		dir = h.Dir // the working directory is gone, which reading the folder reports
	}
	return backend.Folder{Dir: dir, Env: environ.Or(h.Env), Workspace: h.Workspace}
}

func (h Host) runsDir() string {
	if dir, err := filepath.Abs(h.RunsDir); h.RunsDir != "" && err == nil {
		return dir
	}
	return filepath.Join(h.folder().DataDir(), "tfrun", "runs")
}
