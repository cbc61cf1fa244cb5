package backend

import (
	"cmp"
	"fmt"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// FromConfig finds the backend from the folder's configuration. It refuses a backend of another
// type, or another state, than the folder was initialised with, unless args says what to do about
// that. Whether other changed settings matter is left to init.
//
// The Backend is never nil.
func FromConfig(f Folder, args arguments.Backend) (*Backend, diags.Diagnostics) {
	f, unreadable := f.read(args.Config)
	b, problems := f.fromConfig(args)
	b.InitReasons = append(b.InitReasons, f.snapshot.MissingDependencies(nil, f.Unmanaged)...)
	return b, append(unreadable, problems...)
}

func (f Folder) fromConfig(args arguments.Backend) (*Backend, diags.Diagnostics) {
	record, declared := f.snapshot.BackendRecord(), f.snapshot.DeclaredBackend()
	anew := args.Reconfigure || args.MigrateState || args.ForceCopy
	if declared != "" && declared == record.Type && !anew {
		return f.fromRecord(declared, parseSettings(record.Config))
	}
	var settings Settings
	if declared != "" {
		settings = merge(parseSettings(f.snapshot.Root.BackendSettings()), parseSettings(f.given.Settings()))
	}
	b, problems := f.backend(cmp.Or(declared, engine.LocalBackend), f.snapshot.ChosenWorkspace, settings)
	switch {
	case anew:
		b.InitReasons = []string{"the backend is to be set up anew"}
	case record.Type != "":
		problems.Add(engine.BackendChanged(fmt.Sprintf("The folder was initialised with the %q backend, and the configuration now uses %q.", record.Type, b.Type)))
	case declared != "":
		b.InitReasons = []string{fmt.Sprintf("the %q backend is not set up", declared)}
	case len(f.given.Files) > 0:
		problems.Warn("No backend to configure",
			"-backend-config completes a backend block, and the configuration has none, so the state stays in a local file. Add the block, even an empty one.")
	}
	return b, problems
}

// fromRecord is for a folder that has been initialised with a backend of the configuration's type.
func (f Folder) fromRecord(kind string, recorded Settings) (*Backend, diags.Diagnostics) {
	b, problems := f.backend(kind, f.snapshot.ChosenWorkspace, recorded)
	if asked := f.identify(b, f.asked(b, recorded)); asked.Differs(b.State) {
		problems.Add(engine.BackendChanged(fmt.Sprintf("The folder was initialised for the state in %s, and the backend's settings now lead to %s.", b.State, asked)))
		return b, problems
	}
	given := parseSettings(f.given.Settings())
	if len(given.changedFrom(recorded)) > 0 || f.given.Cleared {
		b.InitReasons = []string{"-backend-config differs from what the folder was initialised with"}
	}
	// An edit of the block is for the engine to notice, since an earlier init may have overridden it.
	now := merge(recorded, parseSettings(f.snapshot.Root.BackendSettings()), given)
	changed := now.changedFrom(recorded)
	others := len(changed.known()) - len(changed.known().Access(kind))
	if b.State.Known() && f.identify(b, now) == b.State && len(changed.Access(kind)) > 0 && others == 0 {
		b.Renewed = true
		b.Settings = now.known()
	}
	return b, problems
}
