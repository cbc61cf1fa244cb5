// Package edit changes a state without a plan. Every push of a state goes through it.
package edit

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
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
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

// pushedFile is in the private folder.
const pushedFile = "pushed.tfstate"

// Wants is what the edit asks of its folder.
func (e Edit) Wants(folder project.Folder) prepare.Wants {
	wants := prepare.ForSubcommand(folder, strings.Fields(string(e.Kind)), e.Args.Vars, e.Args.Backend)
	wants.Init.State = e.Args.State
	wants.StatePath = e.Args.State.Path
	wants.NeedsValues = e.Kind == engine.Import
	// As a flag, what the edit works on is compared when its run id is used again.
	subject := fmt.Sprintf("%q %t %x", e.Operands, e.Force, sha256.Sum256(e.State))
	wants.Flags = append(e.Args.Flags(), arguments.Flag{Name: "operands", Value: flagvalue.String(&subject)})
	return wants
}

// Validate checks the edit's arguments.
func (e Edit) Validate() diags.Diagnostics {
	problems := e.Args.Validate()
	if len(e.Operands) == 0 && len(e.State) == 0 || slices.Contains(e.Operands, "") {
		problems.Fail(&diags.InvalidArgumentsError{}, "Something is missing", fmt.Sprintf("An address, id, name or state that %s needs is empty.", e.Kind))
	}
	if i := slices.IndexFunc(e.Operands, engine.TakesForItself); i >= 0 {
		problems.Fail(&diags.InvalidArgumentsError{}, "The engine would take this for a flag", fmt.Sprintf("%q cannot be given to %s.", e.Operands[i], e.Kind))
	}
	return problems
}

// Editor carries out the edits of one run.
type Editor struct {
	Steps  step.Runner
	Record *report.Recorder
	// Journal gets a copy of the state before the edit. For a repair it is that of the run that is repaired.
	Journal *journal.Journal
}

// Run has the engine change the state.
func (r Editor) Run(ctx context.Context, folder step.Folder, edit Edit) (end report.Conclusion, err error) {
	if edit.Kind != engine.ForceUnlock && edit.Kind != engine.WorkspaceNew {
		err = r.copyStateBefore(ctx, folder, edit)
	}
	switch {
	case err != nil:
	case edit.Kind == engine.StatePush:
		edit.Operands = []string{filepath.Join(folder.Private, pushedFile)}
		err = writeInTheClear(ctx, folder, edit.State, edit.Operands[0])
	case edit.Kind == engine.WorkspaceNew:
		folder, err = keepSelection(folder)
	case edit.Kind == engine.WorkspaceDelete:
		folder = LeaveWorkspace(folder)
	}
	if err != nil {
		return end, err
	}
	edited, err := r.Steps.Step(ctx, folder, step.Request{Command: folder.Edit(edit.Kind, edit.Args, edit.Force, edit.Operands)})
	if err != nil {
		return end, err
	}
	return r.Conclude(ctx, edited)
}

func writeInTheClear(ctx context.Context, folder step.Folder, state []byte, path string) error {
	state, err := folder.Unseal(ctx, state)
	if err != nil {
		return err
	}
	return os.WriteFile(path, state, 0o600)
}

// copyStateBefore keeps the state in the journal, if there is one. An encrypted one stays encrypted.
func (r Editor) copyStateBefore(ctx context.Context, folder step.Folder, edit Edit) error {
	var text []byte
	var err error
	if path := folder.Backend.StatePath; path != "" {
		text, err = folder.Project.Bounds.IfEntered(path).ReadFile(path)
	} else {
		var out engine.Output
		out, err = step.Succeed(ctx, r.Steps, folder, folder.PullState())
		text = out.Document()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(text) == 0:
		return nil
	case err != nil && edit.Kind == engine.StatePush && edit.Force && ctx.Err() == nil:
		r.Record.Warn("The state before the push cannot be read", "So no copy of it is kept. The cause: "+err.Error())
		return nil
	case err != nil:
		return err
	}
	if saved, err := unsaved.Parse(text); err == nil {
		r.Record.LearnFromState(saved)
	}
	if folder.Backend.StatePath == "" {
		text, err = folder.Seal(ctx, text)
	}
	if err != nil {
		return err
	}
	return r.Journal.Write(journal.StateBefore, text)
}

// Conclude tells what an edit did. A host that takes over from a dead one comes here too.
func (r Editor) Conclude(ctx context.Context, edited *step.Ended) (end report.Conclusion, err error) {
	if r.Journal.Has(journal.StateBefore) {
		end.StateBefore = r.Journal.Path(journal.StateBefore)
	}
	problems := edited.DiagnoseEdit(edited.Folder.Place())
	switch {
	case edited.Succeeded() && edited.MatchedNothing():
		problems.Warn("Nothing was changed", "No resource in the state has that provider.")
	case edited.Succeeded() || !problems.HasErrors() && pushArrived(ctx, step.State{Steps: r.Steps, Folder: edited.Folder}):
		end.Changed = new(true)
	case !problems.HasErrors():
		advice := "Read the state to see whether it was changed, and look for a lock that is still held."
		if end.StateBefore != "" {
			advice += " The state before it is in " + end.StateBefore + "."
		}
		problems.Fail(account.UnknownOutcome(), "The outcome of "+r.Record.SoFar().Operation+" is unknown",
			strings.TrimSpace("The engine ended without saying how it went. "+advice+"\n\n"+engine.Tail(edited.Stderr)))
	}
	if end.Changed == nil && problems.HasErrors() && edited.Cancelled() {
		problems.Add(report.Cancellation(ctx.Err()))
	}
	return end, r.Record.Check(problems)
}

// pushArrived reports whether the run is a push, and the backend has its state. The engine ends a push without a word.
func pushArrived(ctx context.Context, state step.State) bool {
	pushed, err := os.ReadFile(filepath.Join(state.Folder.Private, pushedFile))
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	stored, err := state.Pull(ctx)
	// The engine writes the serial and its own version anew.
	var want, got struct {
		Lineage            string
		Outputs, Resources any
	}
	return err == nil && jsontree.Decode(pushed, &want) == nil && jsontree.Decode(stored, &got) == nil && want.Lineage != "" && reflect.DeepEqual(want, got)
}
