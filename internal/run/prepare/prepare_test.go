package prepare_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/testkit/scriptedrun"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestPrepareReportsEveryProblemBeforeItStartsAnything(t *testing.T) {
	run := scriptedrun.Chain(t)
	run.Preparer.Options.Workspace = "../up"
	testenv.Write(t, run.Preparer.Options.Dir, "more.tf", "variable \"needed\" {}\nresource \"null_resource\" \"a\" {}")
	_, err := run.Prepare(t, arguments.Text("other", "1"))
	_, missing := errors.AsType[*diags.MissingVariableError](err)
	if told := run.End(t, err); len(told) != 3 || !missing || len(step.Processes(run.Journal)) > 0 {
		t.Errorf("after %d steps: %v", len(step.Processes(run.Journal)), told)
	}
}

func TestPrepareAsksForAVariable(t *testing.T) {
	run := scriptedrun.Chain(t)
	testenv.Write(t, run.Preparer.Options.Dir, "more.tf", `variable "needed" {}`)
	run.Preparer.Options.AskVariable = func(context.Context, *config.Variable) (string, error) { return "answer", nil }
	if prepared, err := run.Prepare(t); err != nil || len(prepared.VarFiles) != 1 {
		t.Error(prepared.VarFiles, err)
	}
}
