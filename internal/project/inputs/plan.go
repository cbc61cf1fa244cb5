package inputs

import (
	"fmt"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// ReadPlan reads the saved plan that a user named, or says why it cannot be applied.
func ReadPlan(bounds files.Bounds, dir, path string) (*planfile.File, error) {
	plan, err := ReadPlanToShow(bounds, dir, path)
	if err == nil && plan.Errored {
		return nil, diags.Failure(&diags.InvalidArgumentsError{}, "Cannot apply incomplete plan", "Planning failed part of the way. Correct its errors and plan again.")
	}
	return plan, err
}

// ReadPlanToShow is ReadPlan for a plan that need not be complete.
func ReadPlanToShow(bounds files.Bounds, dir, path string) (*planfile.File, error) {
	full := files.Resolve(dir, path)
	if files.IsDir(full) {
		return nil, diags.Failure(&diags.InvalidArgumentsError{}, "A directory was given as the plan",
			fmt.Sprintf("%q is a directory. To work in it, put -chdir=%[1]s before the subcommand.", path))
	}
	plan, err := planfile.ReadWithin(bounds.IfEntered(full), full)
	if err != nil {
		return nil, diags.Failure(&diags.InvalidArgumentsError{}, fmt.Sprintf("Cannot use %q as a plan", path),
			fmt.Sprintf("The cause: %s. Make a plan with `plan -out=FILE`.", err))
	}
	return plan, nil
}
