package account

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
)

func lostState(applied *engine.Outcome) bool {
	return !applied.StateLost.IsZero() || applied.StateDump != nil
}

// SecureState keeps the state of an apply if the backend did not take it, and gives the apply the error that says where it is.
func (t Teller) SecureState(ctx context.Context, applied *step.Ended) {
	if lostState(applied.Outcome) {
		// The engine's advice names a file that is about to be moved.
		applied.Problems = append(engine.WithoutStateAdvice(applied.Problems), t.keepUnsavedState(ctx, applied))
	}
}

func (t Teller) keepUnsavedState(ctx context.Context, applied *step.Ended) diags.Diagnostic {
	dir := applied.Folder.Project.Dir
	cause := &diags.StateNotSavedError{Path: t.Journal.Path(journal.KeptState)}
	push := fmt.Sprintf("run `tfrun recover %s`. Until then tfrun applies nothing here.", t.Journal.ID)
	var detail strings.Builder
	detail.WriteString("The apply changed infrastructure, and the backend did not take the new state. ")
	switch err := unsaved.Keep(t.Journal, applied.Folder.Project.Folder, applied.Folder.Backend.Workspace, applied.Checkpoint.Step.Started, applied.Outcome); {
	case err == nil:
		fmt.Fprintf(&detail, "The run's copy is %s. When the backend works again, %s", cause.Path, push)
	case errors.Is(err, unsaved.ErrNoCopy):
		_ = os.Rename(applied.StreamPath, cause.Path) // which needs no room
		fmt.Fprintf(&detail, "It is lost: %s. The engine's whole output is kept in %s, and tfrun applies nothing here until that file is removed.\n\n", err, cause.Path)
		saved, _ := step.State{Steps: t.Steps, Folder: applied.Folder}.Read(ctx)
		describeUnrecorded(&detail, unsaved.Unrecorded(applied.Completed, saved))
	default:
		cause.Path = applied.StreamPath
		if applied.StateDump == nil {
			cause.Path = filepath.Join(dir, engine.ErroredStateName)
		}
		fmt.Fprintf(&detail, "It is in %s, of which no copy could be made: %s. When the disk has room and the backend works, %s", cause.Path, err, push)
	}
	return diags.Diagnostic{Severity: diags.SeverityError, Summary: "The state was not saved", Detail: strings.TrimSpace(detail.String()), Cause: cause}
}
