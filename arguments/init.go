package arguments

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Init holds the options of an explicit init. Plan and apply initialise a
// folder by themselves when it needs that.
type Init struct {
	Backend Backend
	// Vars matter to engines that evaluate variables in backends and module sources.
	Vars Vars
	// State is used for its locking alone.
	State State
	View  View

	NoBackend bool
	NoModules bool
	// Upgrade takes the newest providers and modules that the constraints allow.
	Upgrade bool
	// PluginDirs replaces every other source of providers, now and in later inits.
	PluginDirs []string
	// LockFile is "readonly" to forbid changes to the lock file.
	LockFile            string
	FromModule          string
	TestDirectory       string
	IgnoreRemoteVersion bool
	// EngineFlags reach the engine unchanged.
	EngineFlags EngineFlags
}

// ParseInit parses and validates the arguments that follow "init".
func ParseInit(args []string) (Init, diags.Diagnostics) {
	var i Init
	problems := parse(i.Flags(), args, nil)
	return i, append(problems, i.Validate()...)
}

// Flags declares the command's flags.
func (i *Init) Flags() []Flag {
	return slices.Concat([]Flag{
		{Name: "backend", Argument: "false", Steps: toInit, Value: flagvalue.Not(&i.NoBackend), Help: "Leave the backend as it is."},
		{Name: "cloud", Argument: "false", Value: flagvalue.Not(&i.NoBackend), Help: "The same as -backend."},
		{Name: "get", Argument: "false", Steps: toInit, Value: flagvalue.Not(&i.NoModules), Help: "Download no modules."},
		{Name: "upgrade", Steps: toInit, Value: flagvalue.Bool(&i.Upgrade), Help: "Take the newest providers and modules allowed."},
		{Name: "plugin-dir", Argument: "DIR", Steps: toInit, Value: flagvalue.List(&i.PluginDirs), Help: "Take providers from here alone, in later inits too. Repeatable."},
		{Name: "lockfile", Argument: "readonly", Steps: toInit, Value: flagvalue.String(&i.LockFile), Help: "Fail rather than change the lock file."},
		{Name: "from-module", Argument: "SOURCE", Steps: toInit, Value: flagvalue.String(&i.FromModule), Help: "First copy a module into this empty folder."},
		{Name: "test-directory", Argument: "DIR", Terraform: "1.6", OpenTofu: "1.6", Steps: toInit, Value: flagvalue.String(&i.TestDirectory), Help: "Where the test files are."},
		{Name: "ignore-remote-version", Steps: toInit, Value: flagvalue.Bool(&i.IgnoreRemoteVersion), Help: "Accept a remote workspace that has another engine version."},
	}, i.Backend.Flags(), i.Vars.Flags(), only(i.State.Flags(), "lock", "lock-timeout"), i.View.Flags(), i.EngineFlags.Flags())
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (i Init) Validate() diags.Diagnostics {
	return slices.Concat(i.Backend.validate(), i.Vars.validate(), i.State.validate(), i.EngineFlags.validate(i.Flags()))
}
