package stage_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/internal/testkit/scriptedrun"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/tfruntest"
	"github.com/tfrun-sdk/tfrun/views"
)

func reader(t *testing.T, run scriptedrun.Run) stage.Reader {
	return stage.Reader{Steps: run.Steps, Record: run.Record, Journal: run.Journal, AtEnd: t.Cleanup}
}

func plan(t *testing.T, run scriptedrun.Run) (stage.Planned, error) {
	t.Helper()
	prepared, err := run.Prepare(t)
	if err != nil {
		t.Fatal(err)
	}
	planner := stage.Planner{Steps: run.Steps, Record: run.Record, Publish: run.Publish, Reader: reader(t, run)}
	planned, err := planner.ForApply(t.Context(), prepared.Folder, nil)
	if err != nil {
		return planned, err
	}
	return planner.Reader.Read(t.Context(), planned)
}

func apply(t *testing.T, run scriptedrun.Run) (report.Conclusion, error) {
	t.Helper()
	planned, err := plan(t, run)
	if err != nil {
		t.Fatal(err)
	}
	applier := stage.Applier{Steps: run.Steps, Record: run.Record, Teller: run.Teller, Reader: reader(t, run)}
	applied, err := applier.Apply(t.Context(), planned, nil, arguments.Apply{})
	if err != nil {
		t.Fatal(err)
	}
	return applier.Conclude(t.Context(), applied, planned.Changed)
}

func TestPlanReturnsWhatItLearned(t *testing.T) {
	planned, err := plan(t, scriptedrun.Chain(t))
	if err != nil || !planned.Changed || !planned.Light || len(planned.Plan.Changes) != 4 {
		t.Errorf("%+v: %v", planned, err)
	}
	if _, err := plan(t, scriptedrun.Chain(t, tfruntest.HeldLock("17", "ci"))); diags.CausesOf(err).StateLocked == nil {
		t.Errorf("under a held lock: %v", err)
	}
}

func TestReview(t *testing.T) {
	run := scriptedrun.Chain(t)
	planned, err := plan(t, run)
	if err != nil {
		t.Fatal(err)
	}
	broken := errors.New("broken")
	answer := func(yes bool, err error) stage.Approver {
		return func(context.Context, *plans.Plan) (bool, error) { return yes, err }
	}
	for name, c := range map[string]struct {
		changed bool
		approve stage.Approver
		want    error
	}{
		"nobody to ask":      {want: views.ErrDeclined},
		"nothing to ask":     {approve: answer(false, nil)},
		"yes":                {changed: true, approve: answer(true, nil)},
		"no":                 {changed: true, approve: answer(false, nil), want: views.ErrDeclined},
		"yes, with an error": {changed: true, approve: answer(true, broken), want: broken},
	} {
		planned.Changed = c.changed
		if got := stage.Review(t.Context(), run.Record, planned, c.approve); !errors.Is(got, c.want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestApplyConcludes(t *testing.T) {
	end, err := apply(t, scriptedrun.Chain(t))
	if err != nil || !*end.Changed || len(end.Outputs) != 1 {
		t.Errorf("%+v: %v", end, err)
	}
	end, err = apply(t, scriptedrun.Chain(t, tfruntest.FailedResource("terraform_data.third", "No quota")))
	if diags.CausesOf(err).ResourceFailed == nil || end.Outputs != nil {
		t.Errorf("after a failure, %+v: %v", end, err)
	}
	_, err = apply(t, scriptedrun.Chain(t, tfruntest.KilledAfter("terraform_data.third")))
	if killed := diags.CausesOf(err).EngineKilled; killed == nil || len(killed.Unrecorded) != 4 {
		t.Errorf("after a kill: %v", err)
	}
}
