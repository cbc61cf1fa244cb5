package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/journal"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// killedDiagnostic says what an engine that could not save state has left behind.
func (r *run) killedDiagnostic(ctx context.Context, out *outcome) diags.Diagnostic {
	cause := &diags.EngineKilledError{Unrecorded: []diags.Unrecorded{}, InFlight: []string{}}
	d := diags.Diagnostic{Severity: diags.SeverityError, Summary: "The engine was killed", Cause: cause}
	if out.exit.Forced {
		d.Summary = "The engine was forced to stop"
	}
	var detail strings.Builder
	if out.step != "apply" {
		fmt.Fprintf(&detail, "It was in its %s step, which changes no infrastructure.\n", out.step)
	} else {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		saved, err := r.readState(ctx)
		if err != nil {
			fmt.Fprintf(&detail, "The state cannot be read (%s), so everything that the run created is listed.\n", err)
		}
		cause.Unrecorded = append(cause.Unrecorded, unrecorded(r.result.Completed, saved, r.secrets.Address)...)
		cause.InFlight = append(cause.InFlight, slices.Sorted(maps.Keys(out.unfinished))...)
		describeLoss(&detail, cause)
	}
	if r.journal != nil {
		fmt.Fprintf(&detail, "If the state is still locked, `tfrun recover -unlock %s` releases this run's lock.", r.journal.ID)
	}
	if tail := strings.TrimSpace(engine.Tail(out.stderr)); tail != "" {
		detail.WriteString("\n\nIts last words:\n" + tail)
	}
	d.Detail = detail.String()
	return d
}

func describeLoss(w *strings.Builder, loss *diags.EngineKilledError) {
	if len(loss.Unrecorded) == 0 {
		w.WriteString("Everything that it reported as created is in the state.\n\n")
	} else {
		w.WriteString("These were created, but are missing from the state. Import them before the next apply, or it will create them again:\n\n")
	}
	for _, object := range loss.Unrecorded {
		if object.ImportBlock == "" {
			fmt.Fprintf(w, "# %s reported no id\n", object.Address)
		}
		w.WriteString(object.ImportBlock + "\n")
	}
	if len(loss.InFlight) > 0 {
		fmt.Fprintf(w, "These were under way, and may or may not have taken effect: %s.\n\n", strings.Join(loss.InFlight, ", "))
	}
}

// readState returns an empty state before the first apply.
func (r *run) readState(ctx context.Context) (*state.State, error) {
	text, err := r.pullState(ctx)
	if err != nil {
		return &state.State{}, err
	}
	return parseState(jsonPart(text))
}

func parseState(text []byte) (*state.State, error) {
	s, err := state.Read(bytes.NewReader(text))
	if errors.Is(err, state.ErrEmpty) {
		return &state.State{}, nil
	} else if err != nil {
		return &state.State{}, err
	}
	return s, nil
}

// unrecorded lists the created objects that the state lacks, or has only an older object of.
func unrecorded(completed []views.Operation, saved *state.State, mask func(address string) string) (missing []diags.Unrecorded) {
	ids := map[string]string{}
	for _, instance := range saved.Instances() {
		if instance.Deposed == "" {
			ids[mask(instance.Address.String())] = instanceID(instance)
		}
	}
	for _, done := range completed {
		id, present := ids[done.Address]
		sameObject := id == "" || done.ID == "" || id == done.ID || strings.Contains(done.ID, plans.Masked)
		if done.Action != plans.Create && done.Action != plans.Replace || present && sameObject {
			continue
		}
		object := diags.Unrecorded{Address: done.Address, ID: done.ID}
		if done.ID != "" {
			object.ImportBlock = fmt.Sprintf("import {\n  to = %s\n  id = %s\n}\n", done.Address, hclwrite.TokensForValue(cty.StringVal(done.ID)).Bytes())
		}
		missing = append(missing, object)
	}
	return missing
}

func instanceID(instance *state.Instance) string {
	var attributes struct{ ID string }
	_ = instance.Attributes.Decode(&attributes) // without an id, the address alone decides
	return attributes.ID
}

// keptState is where the folder keeps a workspace's unsaved state. The engine
// writes every workspace's to the default one's place.
func (r *run) keptState(workspace string) string {
	if workspace == backend.DefaultWorkspace {
		return filepath.Join(r.folder.Dir, journal.KeptState)
	}
	return filepath.Join(r.folder.Dir, workspace+"."+journal.KeptState)
}

// keepUnsavedState secures the only copy of a state that the backend did not
// take, and replaces the engine's advice with tfrun's.
func (r *run) keepUnsavedState(out *outcome) {
	if !engine.LostState(out.problems) {
		return
	}
	path, written := r.keptState(r.Backend.Workspace), r.keptState(backend.DefaultWorkspace)
	var err error
	if info, statErr := os.Lstat(written); out.dump == nil && statErr == nil && info.Mode().IsRegular() {
		_ = os.Chmod(written, 0o600)
		if os.Rename(written, path) != nil {
			path = written
		}
	} else if _, statErr := os.Stat(path); out.dump != nil {
		path, err = r.journal.Path(journal.KeptState), r.journal.Write(journal.KeptState, out.dump)
	} else {
		err = statErr
	}
	advice := fmt.Sprintf("Its only copy is %s. When the backend works again, run `tfrun recover -push %s`. Until then tfrun applies nothing here.", path, r.journal.ID)
	if err != nil {
		// A rename needs no free space.
		path = r.journal.Path(journal.KeptState)
		_ = os.Rename(out.streamPath, path)
		advice = fmt.Sprintf("No copy could be found or written (%s). The engine's whole output is kept in %s: look there for an emergency state dump, and for what was created.", err, path)
	}
	out.problems = engine.WithoutStateAdvice(out.problems)
	out.problems.Fail(&diags.StateNotSavedError{Path: path}, "The state was not saved", "The apply changed infrastructure, and the backend did not take the new state. "+advice)
}

// checkEarlierRuns finishes the journals that dead hosts have left, and tells of
// any unsaved state. An apply does not start while its workspace has one, or
// while the engine could overwrite another's.
func (r *run) checkEarlierRuns(ctx context.Context, applying bool) bool {
	copies := map[string]bool{} // path: whether it is in this run's way
	journals, _ := journal.Unsettled(r.host.runsDir())
	for _, j := range journals {
		if j.ID == r.journal.ID {
			continue
		}
		if result := settle(ctx, r.host, j); result != nil && result.Errors.EngineKilled != nil {
			r.warn("An earlier run was killed", fmt.Sprintf("It left %d objects out of the state. `tfrun attach %s` lists them.", len(result.Errors.EngineKilled.Unrecorded), j.ID))
		}
		if j.Has(journal.KeptState) {
			copies[j.Path(journal.KeptState)] = summarise(j).Workspace == r.Backend.Workspace
		}
	}
	entries, _ := os.ReadDir(r.folder.Dir)
	for _, entry := range entries {
		if path := filepath.Join(r.folder.Dir, entry.Name()); entry.Type().IsRegular() && strings.HasSuffix("."+entry.Name(), "."+journal.KeptState) {
			copies[path] = entry.Name() == journal.KeptState || path == r.keptState(r.Backend.Workspace)
		}
	}
	ok := true
	for _, path := range slices.Sorted(maps.Keys(copies)) {
		summary := "An earlier run's state was not saved"
		detail := fmt.Sprintf("%s is the only record of what that run did, and the backend's state lacks it. Push it with `tfrun recover -push` (or `tfrun state push`, if tfrun did not start that run), or move the file away once it is dealt with.", path)
		if applying && copies[path] {
			ok = r.fail(&diags.StateNotSavedError{Path: path}, summary, detail)
		} else {
			r.warn(summary, detail)
		}
	}
	return ok
}
