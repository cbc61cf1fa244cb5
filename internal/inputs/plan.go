package inputs

import (
	"fmt"
	"os"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/planfile"
)

// ReadPlan reads the saved plan that a user named, or says why it cannot be applied.
func ReadPlan(dir, path string) (data []byte, plan *planfile.File, problems diags.Diagnostics) {
	full := config.Resolve(dir, path)
	if info, err := os.Stat(full); err == nil && info.IsDir() {
		problems.Fail(&diags.InvalidArgumentsError{}, "A directory was given as the plan",
			fmt.Sprintf("%q is a directory. To work in it, put -chdir=%[1]s before the subcommand.", path))
		return nil, nil, problems
	}
	data, err := planfile.ReadBytes(full)
	if err == nil {
		plan, err = planfile.Parse(data)
	}
	switch {
	case err != nil:
		problems.Fail(&diags.InvalidArgumentsError{}, fmt.Sprintf("Cannot use %q as a plan", path),
			fmt.Sprintf("The cause: %s. Make a plan with `plan -out=FILE`.", err))
	case plan.Errored:
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot apply incomplete plan", "Planning failed part of the way. Correct its errors and plan again.")
	}
	return data, plan, problems
}
