package prepare

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
)

// varsFor puts the host's variables before a command's own. The plan is nil unless the command takes a saved one.
func (o Options) varsFor(plan *planfile.File, own arguments.Vars) arguments.Vars {
	isInPlan := func(v arguments.Var) bool {
		return plan != nil && !plan.Encrypted && !slices.Contains(plan.Ephemeral, v.Name) && (v.Name != "" || plan.Ephemeral == nil)
	}
	return append(slices.DeleteFunc(slices.Clone(o.Vars), isInPlan), own...)
}

// requireVariables asks the host for the missing variables, unless the run has
// errors already. It returns the problems with one more for each that stays missing.
func (r Preparer) requireVariables(ctx context.Context, p Prepared, missing []*config.Variable, why string, problems diags.Diagnostics) diags.Diagnostics {
	cause := &diags.MissingVariableError{}
	for _, v := range missing {
		if r.Options.AskVariable != nil && !problems.HasErrors() {
			answer, err := r.Options.AskVariable(ctx, v)
			if err == nil {
				problems.Add(p.Variables.Add(r.Options.Dir, arguments.Vars{arguments.Text(v.Name, answer)})...)
				continue
			}
			if ctx.Err() != nil {
				return append(problems, report.Cancellation(ctx.Err()))
			}
		}
		cause.Names = append(cause.Names, v.Name)
		mistake := &hcl.Diagnostic{
			Severity: hcl.DiagError,
			Summary:  "No value for required variable",
			Detail:   fmt.Sprintf("The variable %q %s. Set it with -var, -var-file or TF_VAR_%[1]s.", v.Name, why),
		}
		if v.Range.Filename != "" {
			mistake.Subject = &v.Range
		}
		d := p.Project.Root.Quote(hcl.Diagnostics{mistake})[0]
		d.Cause = cause
		problems.Add(d)
	}
	return problems
}

// requireEphemeral requires the variables that the plan does not hold. It adds to the problems.
func (r Preparer) requireEphemeral(ctx context.Context, p Prepared, plan *planfile.File, problems diags.Diagnostics) diags.Diagnostics {
	if p.Variables == nil {
		return problems
	}
	var missing []*config.Variable
	for _, name := range plan.Ephemeral {
		if declared := p.Variables.Ephemeral(name); !p.Variables.Has(name) {
			missing = append(missing, declared)
		}
	}
	return r.requireVariables(ctx, p, missing, "is ephemeral, so the plan does not hold its value", problems)
}
