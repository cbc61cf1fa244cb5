package run

import (
	"context"
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
)

// requireVariables asks the host for the missing variables, unless the run has
// errors already. It returns the problems with one more for each that stays missing.
func requireVariables(ctx context.Context, s *session, p prepared, missing []*config.Variable, why string, problems diags.Diagnostics) diags.Diagnostics {
	cause := &diags.MissingVariableError{}
	for _, v := range missing {
		if s.host.AskVariable != nil && !problems.HasErrors() {
			answer, err := s.host.AskVariable(ctx, v)
			if err == nil {
				problems.Add(p.variables.Add(s.host.Dir, arguments.Vars{arguments.Text(v.Name, answer)})...)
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
		d := p.project.Root.Quote(hcl.Diagnostics{mistake})[0]
		d.Cause = cause
		problems.Add(d)
	}
	return problems
}
