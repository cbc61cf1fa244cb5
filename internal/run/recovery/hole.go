package recovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/run/rebuild"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/views"
)

// ErrNotRebuilt is command.ErrNotRebuilt.
var ErrNotRebuilt = errors.New("the state of a killed apply cannot be rebuilt")

// tornStateFile is the journal's copy of a local state that the engine was writing when it died.
const tornStateFile = "torn.tfstate"

// fill returns the state to push for a run that died in mid-apply, which is nil if there is none, and what to tell of it.
func (r Repairer) fill(ctx context.Context) (text []byte, repair views.Repair, err error) {
	cause := errors.New("the apply has no log of operations, because " + cmp.Or(r.Step.Unlogged, "its journal does not name one"))
	if r.Step.Logged {
		text, repair, cause = r.rebuild(ctx)
	}
	if cause == nil || ctx.Err() != nil {
		return text, repair, ctx.Err()
	}
	repair, err = r.listMissing(ctx)
	if r.AcceptMissing {
		return nil, repair, nil
	}
	var detail strings.Builder
	fmt.Fprintf(&detail, "Run %s died in mid-apply, and %s.\n\n", r.Journal.ID, strings.TrimSuffix(cause.Error(), "."))
	if err != nil {
		fmt.Fprintf(&detail, "The state cannot be read, so everything that the run created is listed: %s\n\n", err)
	}
	detail.WriteString(describeMissing(repair) + describeUnknown(repair))
	detail.WriteString("The state has not been changed. If the cause cannot be cured, run `tfrun recover -accept-missing`, and then import what exists.")
	return nil, repair, diags.Failure(errors.Join(ErrNotRebuilt, r.missing(repair)), "The state cannot be rebuilt", detail.String())
}

func (r Repairer) missing(repair views.Repair) *diags.EngineKilledError {
	cause := &diags.EngineKilledError{Unrecorded: append([]diags.Unrecorded{}, repair.Missing...), InFlight: []string{}}
	for _, o := range repair.Unknown {
		cause.InFlight = append(cause.InFlight, o.Address)
	}
	return cause
}

func (r Repairer) rebuild(ctx context.Context) ([]byte, views.Repair, error) {
	log, err := r.State.Folder.ReadLog(ctx, r.Journal)
	if err != nil {
		return nil, views.Repair{}, err
	}
	r.Record.Secrets.Add(log.Secrets...)
	plan, err := planfile.Parse(log.Plan)
	if err != nil {
		return nil, views.Repair{}, err
	}
	rebuilder, err := r.Rebuilder(ctx, plan)
	if err != nil {
		return nil, views.Repair{}, err
	}
	rebuilt, err := rebuilder.Rebuild(ctx, log)
	if err == nil {
		err = r.replaceTorn(ctx, rebuilt)
	}
	if err != nil {
		return nil, views.Repair{}, err
	}
	saved, err := r.State.Pull(ctx)
	if err != nil {
		return nil, views.Repair{}, err
	}
	text, err := rebuilt.Onto(saved)
	return text, rebuilt.Repair, err
}

// replaceTorn puts the run's first state back in a local file that is empty or cut short. The
// engine writes that file in place, and can do nothing with one that it died in the middle of.
func (r Repairer) replaceTorn(ctx context.Context, rebuilt *rebuild.Rebuilt) error {
	path := r.State.Folder.Backend.StatePath
	bounds := r.State.Folder.Project.Bounds.IfEntered(path)
	torn, err := bounds.ReadFile(path)
	if err != nil || json.Valid(torn) {
		return nil //nolint:nilerr // the state is not in a file, or not yet
	}
	prior, err := r.State.Folder.Seal(ctx, rebuilt.Prior)
	if err == nil {
		err = r.Journal.Write(tornStateFile, torn)
	}
	if err != nil {
		return err
	}
	return bounds.Replace(path, prior, 0o600)
}

// listMissing tells from the run's result what the state lacks now.
func (r Repairer) listMissing(ctx context.Context) (repair views.Repair, err error) {
	result := r.Journal.StoredResult()
	saved, err := r.State.Read(ctx)
	repair.Missing = unsaved.Unrecorded(result.Completed, saved)
	var unknown []string
	if killed := result.Errors.EngineKilled; killed != nil {
		unknown = killed.InFlight
	}
	if lost := result.Errors.OutcomeUnknown; lost != nil {
		unknown = lost.Unconfirmed
	}
	for _, address := range unknown {
		repair.Unknown = append(repair.Unknown, views.UnknownOperation{Address: address})
	}
	return repair, err
}

func describeMissing(repair views.Repair) string {
	if len(repair.Missing) == 0 {
		return ""
	}
	return "These were created, and are missing from the state. Import them, or the next apply will create them again:\n\n" + unsaved.ImportBlocks(repair.Missing) + "\n"
}

func describeUnknown(repair views.Repair) string {
	if len(repair.Unknown) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("These were under way, and may or may not have taken effect:\n\n")
	for _, o := range repair.Unknown {
		text.WriteString(strings.TrimSpace(string(o.Action) + " " + o.Address))
		if o.Name != "" {
			fmt.Fprintf(&text, " (%s)", o.Name)
		}
		text.WriteString("\n")
	}
	text.WriteString("\nLook for each new object at its provider, and import it if it is there. The next plan finds out by itself about an update or a delete.\n\n")
	return text.String()
}

// tell reports a repair that has been made.
func (r Repairer) tell(repair views.Repair) {
	if r.Step.Logged && repair.Missing == nil {
		r.Record.Log("The state now has the %s that run %s had finished.", verdicttext.Count(len(repair.Restored), "operation"), r.Journal.ID)
	}
	if len(repair.Tainted) > 0 {
		r.Record.Warn("Some objects are tainted", "These failed part-way, or their provisioners had not finished, so the next apply replaces them: "+strings.Join(repair.Tainted, ", ")+".")
	}
	if text := describeMissing(repair); text != "" {
		r.Record.Warn("The state lacks objects", strings.TrimSpace(text))
	}
	if text := describeUnknown(repair); text != "" {
		r.Record.Warn("The outcome of some operations is unknown", strings.TrimSpace(text))
	}
}
