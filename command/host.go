package command

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/modules"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/views"
)

// Host is where and how a command runs. The zero value runs silently in the
// current folder, with an engine from PATH.
type Host struct {
	// Dir is the root module. Paths in a command's arguments are relative to it.
	Dir string
	// Top, if set, is the folder that holds Dir and all else that belongs to the configuration. tfrun itself then
	// follows no link and no module source out of it. Set it for files that you do not trust.
	Top string
	// Admit, if set, is asked about the configuration before init, and again once init has fetched its modules. No
	// provider has started by then. An error refuses the run, with the kind not_admitted. See [modules.Allow].
	Admit func(ctx context.Context, tree *modules.Tree) error
	// Launch, if set, has the last word on every process of the run; launch.Bubblewrap confines them. The run then gets a
	// home of its own, and no Terminal or plugin cache. Top defaults to Dir, and a nil Env to the process's PATH alone.
	Launch launch.Hook
	// Registry gives credentials and mirrors for this run.
	Registry Registry
	// Cwd is what path.cwd gives, as under the engine's -chdir. Empty means Dir.
	Cwd string
	// Workspace is used, and created if need be, without changing which one the
	// folder has selected. Empty means TF_WORKSPACE, or else the selected one.
	Workspace string
	// RequireWorkspace refuses a workspace that does not exist, with [ErrNoSuchWorkspace].
	RequireWorkspace bool
	// GuardDefaultWorkspace refuses to plan in a default workspace that nobody has named,
	// if it is empty and another has a state. Package all and the fleet set it.
	GuardDefaultWorkspace bool
	// Env is the run's whole environment, as NAME=VALUE. Nil means the process's.
	// TF_CLI_ARGS and its kin add no flags to a run.
	Env []string

	// Vars come before each command's own. A saved plan gets only those that it does not hold.
	Vars arguments.Vars
	// IgnoreManifest lets a run go ahead without the settings in the folder's tfrun.json. all.Single gives a host that has them.
	IgnoreManifest bool
	// OtherStates, if set, gives the states of other roots when a plan has drift. What their objects add to this root's is then no drift.
	OtherStates func(ctx context.Context) []*state.State
	// InputCauses gives the changes in other roots that reach this one, so that a digest can follow them. A key is
	// "var.NAME", or the address of a terraform_remote_state block without instance keys. Package all sets it.
	InputCauses map[string][]plans.Cause
	// Secrets are masked like the values of secret variables. They are for what a run gets in
	// some other way, such as another root's output that terraform_remote_state reads.
	Secrets []plans.Value

	// Engine is "terraform", "tofu", either with "@VERSION", or a path. Empty means
	// TFRUN_ENGINE, or else an engine that meets required_version and the pin of a
	// version manager.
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
	// EngineLog receives the log that TF_LOG asks for, unless TF_LOG_PATH names a
	// file. It is written from another goroutine, with the run's known secrets masked.
	EngineLog io.Writer
	// Progress, if set, is told how far a download or a first hashing has got, once that has lasted a second. It is called from other goroutines.
	Progress func(message string)
	// AskVariable is called for each required variable that has no value. Its
	// answer is read as -var would be. When it is nil such a variable is an error.
	AskVariable func(ctx context.Context, variable Variable) (string, error)

	// NoRemoteApproval makes an apply that needs approval on a remote service end with
	// [ErrRemoteApproval] before it starts a run there, for a host that then gives the
	// engine the terminal.
	NoRemoteApproval bool

	// NoPlanDocument leaves a plan without its Document, TerraformJSON and StateAddresses. On a large state, those take
	// about as long as the plan itself. Without them, approve.Protect cannot tell that an address is misspelt.
	NoPlanDocument bool
	// Terminal lets the engine, its providers and their programs ask questions on the host's terminal, such as
	// for a one-time code. They then stay in the host's process group, as the plain engine would: Ctrl-C and a
	// signal for the group reach them directly, and they outlive a closed terminal only if the host ignores SIGHUP.
	Terminal bool

	// Grace is how long the engine may take to stop after the context ends, before
	// it is forced to. Zero means as long as it needs, since forcing may leave
	// objects that no state knows of.
	Grace time.Duration
	// Force, when closed, forces the stop at once. It is a second Ctrl-C.
	Force <-chan struct{}

	// RunsDir holds the journals of this Dir's runs. Empty means a place of the folder's
	// own under TFRUN_STATE_DIR, or else under ~/.local/state/tfrun. It should not be
	// inside Dir, where the configuration could read it.
	RunsDir string

	// Store, if set, keeps the runs in the host's database, where every replica can reach them. It keeps the state too, unless
	// the configuration has another backend than the local one. An apply then needs a Broker with a Helper.
	Store *store.Space
	// Hold, if set, is called before a command reads the folder, and the function that it returns when the
	// command has ended. An error refuses the command. Package workdir keeps a folder's files as they are with it.
	Hold func(ctx context.Context) (release func(), err error)

	// Broker makes plans faster; package plugin has it.
	Broker ProviderSource
	// Providers serves providers from the host's own process; package plugin has it.
	Providers ProviderSource
}

// ErrNoSuchWorkspace is the cause when Host.RequireWorkspace is set, and the workspace does not exist.
var ErrNoSuchWorkspace = prepare.ErrNoSuchWorkspace

// InitDefaults holds what every init of a folder is to be given. The CLI fills it
// from TF_CLI_ARGS_init.
type InitDefaults struct {
	// BackendConfig comes before a command's own. A folder that was initialised for
	// another state is refused, unless Reconfigure lets init leave that state behind.
	BackendConfig arguments.BackendConfig
	Reconfigure   bool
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

// resolve fills in the defaults.
func (h Host) resolve() run.Host {
	if h.Launch != nil {
		h = h.launched()
	}
	resolved := run.Host{
		Options: prepare.Options{
			Folder:           project.Folder{Dir: absolute(h.Dir), Env: environ.Or(h.Env), Workspace: h.Workspace},
			Cwd:              h.Cwd,
			Admit:            h.Admit,
			Launch:           h.Launch,
			Registry:         h.Registry.resolve(),
			RequireWorkspace: h.RequireWorkspace,
			Vars:             h.Vars,
			IgnoreManifest:   h.IgnoreManifest,
			Engine:           h.Engine,
			Download:         (*engine.Download)(h.Download),
			InitDefaults:     prepare.InitDefaults(h.InitDefaults),
			EngineLog:        h.EngineLog,
			Progress:         h.Progress,
			Terminal:         h.Terminal && runtime.GOOS != "windows", // where a child shares the console anyway
		},
		Secrets:               h.Secrets,
		GuardDefaultWorkspace: h.GuardDefaultWorkspace,
		OtherStates:           h.OtherStates,
		InputCauses:           h.InputCauses,
		View:                  h.View,
		ViewTimeout:           cmp.Or(h.ViewTimeout, 10*time.Second),
		NoPlanDocument:        h.NoPlanDocument,
		NoRemoteApproval:      h.NoRemoteApproval,
		Grace:                 h.Grace,
		Force:                 h.Force,
		Store:                 h.Store,
		Hold:                  h.Hold,
		Broker:                h.Broker,
		Providers:             h.Providers,
	}
	if broker, ok := h.Broker.(interface{ HelperProgram() string }); ok {
		resolved.Helper = broker.HelperProgram()
	}
	if h.Top != "" {
		resolved.Folder = resolved.Within(h.Top)
	}
	if h.RunsDir != "" {
		resolved.RunsDir = absolute(h.RunsDir)
	}
	if h.AskVariable != nil {
		resolved.AskVariable = func(ctx context.Context, v *config.Variable) (string, error) {
			return h.AskVariable(ctx, Variable{Name: v.Name, Description: v.Description, Sensitive: v.Sensitive || v.Ephemeral})
		}
	}
	return resolved
}

// launched fills in the defaults of a host that has a Launch.
func (h Host) launched() Host {
	h.Top = cmp.Or(h.Top, absolute(h.Dir))
	h.Terminal = false
	if h.Cwd != "" {
		h.Cwd = files.Physical(h.Cwd)
	}
	if h.RunsDir != "" {
		h.RunsDir = files.Physical(h.RunsDir)
	}
	if h.Env == nil {
		// tfrun's own variables are for the host, and do not reach the run's processes.
		h.Env = environ.Or(nil).Without(func(name string) bool { return name != "PATH" && !strings.HasPrefix(name, "TFRUN_") })
	}
	return h
}

func absolute(path string) string {
	full, _ := filepath.Abs(path)
	return cmp.Or(full, path) // if the working directory is gone, reading the folder reports it
}
