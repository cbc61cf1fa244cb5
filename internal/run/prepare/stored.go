package prepare

import (
	"context"
	"fmt"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// initialiseWithState is initialise for a folder whose state may be in the host's store, if the run needs a state at all.
func (r Preparer) initialiseWithState(ctx context.Context, f step.Folder, how initialiser, needed bool) (_ step.Folder, err error) {
	if r.Borrow == nil || !needed {
		return r.initialise(ctx, f, how)
	}
	var problems diags.Diagnostics
	f.Backend, problems = how.survey(f.Project, nil)
	if problems.HasErrors() {
		return f, problems.Err()
	}
	// Init installs the providers that only the state names. But one that sets up a backend would offer to copy the state there.
	if f.Project.DeclaredBackend() == "" || f.Project.BackendRecord().Type != "" || how.ofPlan {
		f.Location, err = r.Borrow(f.Location)
		if err != nil {
			return f, err
		}
		return r.initialise(ctx, f, how)
	}
	f, err = r.initialise(ctx, f, how)
	if err == nil && !how.always {
		f, err = r.initialise(ctx, f, how) // which now leaves an init for the engine to ask for
	}
	if err == nil {
		f.Location, err = r.Borrow(f.Location)
	}
	return f, err
}

// checkSpace refuses a plan for another space's state. Two that are still empty look the same to the engine.
func checkSpace(plan *planfile.File, space string) error {
	if plan.Note.Space == space {
		return nil
	}
	describe := func(space string) string {
		if space == "" {
			return "a state outside any store"
		}
		return fmt.Sprintf("the state of the space %q in a store", space)
	}
	return diags.Failure(&diags.BackendChangedError{}, "The plan is for another state",
		fmt.Sprintf("It was made for %s, and this run is for %s. Nothing was changed.", describe(plan.Note.Space), describe(space)))
}
