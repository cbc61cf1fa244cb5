package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Edit is one change of a state that has no plan.
type Edit struct {
	Kind     engine.EditKind
	Operands []string
	Force    bool
	// State is what a push gives the backend.
	State []byte
	Args  arguments.Edit
}

const (
	// stateBeforeFile is the journal's copy of the state before an edit.
	stateBeforeFile = "before.tfstate"
	// pushedFile is in the private folder.
	pushedFile = "pushed.tfstate"
)

// EditState copies the state into the run's journal, and then has the engine change it.
func EditState(ctx context.Context, host Host, edit Edit) (*report.Result, error) {
	host.Broker = nil // it serves only the types that a plan uses
	if edit.Kind == engine.WorkspaceNew {
		host = withoutWorkspace(host)
	}
	if edit.Kind == engine.WorkspaceDelete {
		host.Workspace = edit.Operands[0]
		host.RequireWorkspace = true
	}
	wants := edit.setup(host)
	return journaled(ctx, host, string(edit.Kind), wants, edit.validate(), func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, wants)
		if err != nil {
			return err
		}
		d := s.drive(p)
		// A push or an unlock may be the very repair of an unsaved state.
		repairs := edit.Kind == engine.StatePush || edit.Kind == engine.ForceUnlock
		if err := checkEarlierRuns(ctx, s, p.Backend.Workspace, !repairs && edit.Kind != engine.WorkspaceNew); err != nil {
			return err
		}
		if edit.Kind != engine.ForceUnlock && edit.Kind != engine.WorkspaceNew {
			if err := copyStateBefore(ctx, d, edit); err != nil {
				return err
			}
		}
		operands, err := edit.arrange(ctx, d)
		if err != nil {
			return err
		}
		edited, err := d.step(ctx, d.Edit(edit.Kind, edit.Args, edit.Force, operands), goal{})
		if err != nil {
			return err
		}
		return concludeEdit(ctx, d, edited)
	})
}

func (e Edit) setup(host Host) setup {
	wants := setupFor(host, strings.Fields(string(e.Kind)), e.Args.Vars, e.Args.Backend)
	wants.init.State = e.Args.State
	wants.statePath = e.Args.State.Path
	wants.needsValues = e.Kind == engine.Import
	wants.runID = e.Args.RunID
	// As a flag, what the edit works on is compared when its run id is used again.
	subject := fmt.Sprintf("%q %t %x", e.Operands, e.Force, sha256.Sum256(e.State))
	wants.flags = append(e.Args.Flags(), arguments.Flag{Name: "operands", Value: flagvalue.String(&subject)})
	return wants
}

func (e Edit) validate() diags.Diagnostics {
	problems := e.Args.Validate()
	if len(e.Operands) == 0 && len(e.State) == 0 || slices.Contains(e.Operands, "") {
		problems.Fail(&diags.InvalidArgumentsError{}, "Something is missing", fmt.Sprintf("An address, id, name or state that %s needs is empty.", e.Kind))
	}
	if i := slices.IndexFunc(e.Operands, engine.TakesForItself); i >= 0 {
		problems.Fail(&diags.InvalidArgumentsError{}, "The engine would take this for a flag", fmt.Sprintf("%q cannot be given to %s.", e.Operands[i], e.Kind))
	}
	return problems
}

// arrange sets up what is particular to the kind, and returns the engine's operands.
func (e Edit) arrange(ctx context.Context, d *driver) ([]string, error) {
	switch e.Kind {
	case engine.StatePush:
		path := filepath.Join(d.private, pushedFile)
		state, err := unseal(ctx, d, e.State)
		if err != nil {
			return nil, err
		}
		return []string{path}, os.WriteFile(path, state, 0o600)
	case engine.WorkspaceNew:
		return e.Operands, keepSelection(d)
	case engine.WorkspaceDelete:
		leaveWorkspace(d)
	}
	return e.Operands, nil
}

// copyStateBefore keeps the state in the journal, if there is one. An encrypted one stays encrypted.
func copyStateBefore(ctx context.Context, d *driver, edit Edit) error {
	var text []byte
	var err error
	if path := d.Backend.StatePath; path != "" {
		text, err = os.ReadFile(path)
	} else {
		var out engine.Output
		out, err = d.call(ctx, d.PullState())
		text = out.Document()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(text) == 0:
		return nil
	case err != nil && edit.Kind == engine.StatePush && edit.Force && ctx.Err() == nil:
		d.record.Warn("The state before the push cannot be read", "So no copy of it is kept. The cause: "+err.Error())
		return nil
	case err != nil:
		return err
	}
	if saved, err := ParseState(text); err == nil {
		d.record.LearnFromState(saved)
	}
	if d.Backend.StatePath == "" {
		text, err = seal(ctx, d, text)
	}
	if err != nil {
		return err
	}
	return d.journal.Write(stateBeforeFile, text)
}

// concludeEdit tells what an edit did. A host that takes over from a dead one comes here too.
func concludeEdit(ctx context.Context, d *driver, edited *engine.Outcome) error {
	result := &d.record.Result
	if d.journal.Has(stateBeforeFile) {
		result.StateBefore = d.journal.Path(stateBeforeFile)
	}
	problems := edited.DiagnoseEdit(d.place())
	switch {
	case edited.Succeeded() && edited.MatchedNothing():
		problems.Warn("Nothing was changed", "No resource in the state has that provider.")
	case edited.Succeeded() || !problems.HasErrors() && pushArrived(ctx, d):
		result.Changed = true
	case !problems.HasErrors():
		advice := "Read the state to see whether it was changed, and look for a lock that is still held."
		if result.StateBefore != "" {
			advice += " The state before it is in " + result.StateBefore + "."
		}
		problems.Fail(unknownOutcome(), "The outcome of "+result.Operation+" is unknown",
			strings.TrimSpace("The engine ended without saying how it went. "+advice+"\n\n"+engine.Tail(edited.Stderr)))
	}
	if !result.Changed && problems.HasErrors() && edited.Cancelled() {
		problems.Add(report.Cancellation(ctx.Err()))
	}
	return d.record.Check(problems)
}

// pushArrived reports whether the run is a push, and the backend has its state. The engine ends a push without a word.
func pushArrived(ctx context.Context, d *driver) bool {
	pushed, err := os.ReadFile(filepath.Join(d.private, pushedFile))
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	stored, err := pullState(ctx, d)
	// The engine writes the serial and its own version anew.
	var want, got struct {
		Lineage            string
		Outputs, Resources any
	}
	return err == nil && jsontree.Decode(pushed, &want) == nil && jsontree.Decode(stored, &got) == nil && want.Lineage != "" && reflect.DeepEqual(want, got)
}
