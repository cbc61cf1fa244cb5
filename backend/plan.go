package backend

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
)

// FromPlan takes the backend, the workspace and the provider versions from the saved plan at
// path, so that it applies in a fresh checkout. The credentials are the folder's, where it has
// newer ones for that state. It refuses what is no plan, a plan for another state or workspace
// than the folder is set up for, and a plan made with other provider versions than the folder's
// lock file has. For a plan whose header only the engine can read, it is [FromConfig].
//
// The Backend is never nil.
func FromPlan(f Folder, path string) (*Backend, diags.Diagnostics) {
	f, problems := f.read(nil)
	plan := f.plan
	if plan == nil {
		var err error
		plan, err = inputs.ReadPlan(nil, f.Dir, path)
		if err != nil {
			problems.AddError(err)
			return &Backend{}, problems
		}
	}
	if !plan.Readable {
		b, more := FromConfig(f, arguments.Backend{})
		return b, append(append(problems, more...), checkNote(b, plan.Note)...)
	}
	settings, _ := plan.BackendConfig() // without them, the defaults hold
	b, more := f.backend(plan.BackendType, plan.Workspace, parseSettings(settings))
	problems.Add(more...)
	b.InitReasons = f.snapshot.MissingDependencies(plan, f.Unmanaged)
	problems.Add(checkWorkspace(f.snapshot.ChosenWorkspace, plan.Workspace)...)
	problems.Add(f.snapshot.CheckProviders(plan)...)
	problems.Add(checkNote(b, plan.Note)...)

	edited := parseSettings(f.snapshot.Root.BackendSettings()).changedFrom(parseSettings(config.Parse(plan.Sources("")).BackendSettings()))
	if own := f.ownState(b, edited.known()); own != "" {
		problems.Fail(&diags.BackendChangedError{}, "The plan is for another state", fmt.Sprintf(
			"The plan was made for %s, and this run is set up for %s. Nothing was changed. Apply it where it was made, or give this run the plan's -backend-config.", b.State, own))
		return b, problems
	}
	since := plan.Made
	if plan.BundleDigest != "" { // which has no credentials, so any are newer
		since = time.Time{}
	}
	f.renew(b, edited.known(), since)
	return b, problems
}

// Renew gives a backend whose Settings are from an earlier time the folder's credentials, if the folder
// is set up for the same state and has newer ones.
func Renew(f Folder, b *Backend, since time.Time) {
	f, _ = f.read(nil) // settings that cannot be read renew nothing
	b.State = f.identify(b, b.Settings)
	if f.ownState(b, nil) == "" {
		f.renew(b, parseSettings(f.snapshot.Root.BackendSettings()).known().where(engine.IsCredential), since)
	}
}

// ownState describes the state that the folder is set up for, if that is not b's. Edited holds the
// settings of its block that are not those that b was made with.
func (f Folder) ownState(b *Backend, edited Settings) string {
	record := f.snapshot.BackendRecord()
	kind := cmp.Or(f.snapshot.DeclaredBackend(), record.Type)
	if kind == "" {
		// A checkout may lack a backend block that is generated. A state of its own shows that it is meant to have none.
		local, _ := f.backend(engine.LocalBackend, b.Workspace, nil)
		if info, err := os.Stat(local.StatePath); err == nil && info.Size() > 0 && local.State != b.State && b.Type != engine.LocalBackend {
			return local.State.String()
		}
		return ""
	}
	if kind != b.Type {
		return fmt.Sprintf("the %q backend", kind)
	}
	earlier := b.Settings
	if record.Type == kind {
		earlier = parseSettings(record.Config)
	}
	if own := f.identify(b, f.asked(b, merge(earlier, edited))); own.Differs(b.State) {
		return own.String()
	}
	return ""
}

// renew takes the folder's newer credentials, for a backend that is known to be the folder's own.
func (f Folder) renew(b *Backend, fromBlock Settings, since time.Time) {
	var recorded Settings
	if record := f.snapshot.BackendRecord(); record.Type == b.Type && record.Written.After(since) {
		recorded = parseSettings(record.Config)
	}
	newer := merge(recorded, fromBlock, parseSettings(f.given.Settings()).known()).Access(b.Type).changedFrom(b.Settings)
	if renewed := merge(b.Settings, newer); len(newer) > 0 && b.State.Known() && f.identify(b, renewed) == b.State {
		b.Settings = renewed
		b.Renewed = true
	}
}

func checkWorkspace(chosen, planned string) (problems diags.Diagnostics) {
	if chosen != "" && planned != "" && chosen != planned {
		problems.Fail(&diags.WrongWorkspaceError{Plan: planned, Selected: chosen}, "The plan is for another workspace",
			fmt.Sprintf("The plan was made in workspace %q, and this run is in %q. Set TF_WORKSPACE=%[1]s to apply it there, or plan again here.", planned, chosen))
	}
	return problems
}

// checkNote holds the backend to what tfrun noted when it saved the plan. The plan itself lacks
// the settings that came from the environment, and shows nothing if it is encrypted.
func checkNote(b *Backend, note planfile.Note) diags.Diagnostics {
	problems := checkWorkspace(b.Workspace, note.Workspace)
	if problems == nil && note.State != "" && b.State.Known() && b.State.Digest() != note.State {
		problems.Fail(&diags.BackendChangedError{}, "The plan is for another state", fmt.Sprintf(
			"This run leads to %s, and the plan was made for another state. Nothing was changed. Give it the backend's settings and variables that the plan had.", b.State))
	}
	return problems
}
