package report

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// tape is a journal in memory.
type tape struct {
	lines []engine.Line
	text  strings.Builder
}

func (j *tape) Append(offset int64, event []byte) error {
	j.lines = append(j.lines, engine.Line{Offset: offset, Event: views.Unmarshal(event)})
	j.text.Write(event)
	return nil
}

func newRecorder(t *testing.T) (*Recorder, *tape, *strings.Builder) {
	shown := &strings.Builder{}
	r := NewRecorder(t.Context(), "apply", views.NewJSON(shown), time.Minute)
	journal := &tape{}
	r.Journal = journal
	return r, journal, shown
}

func end(t *testing.T, r *Recorder) Result {
	r.Conclude(t.Context())
	r.Finish()
	r.Close(t.Context())
	return r.result
}

func created(offset int64, address string) engine.Line {
	event := views.Progress{Phase: views.PhaseApply, Stage: views.StageComplete, Action: plans.Create, Resource: views.Resource{Address: address}}
	return engine.Line{Offset: offset, Event: event}
}

func TestNothingLeavesUnmasked(t *testing.T) {
	const secret = "planted-secret"
	r, journal, shown := newRecorder(t)
	r.Secrets.Add(secret)
	address := `a.b["` + secret + `"]`
	own := errors.New("the host saw " + secret)

	r.StepStarted(engine.Apply)
	r.Log("using %s", secret)
	r.BrokerSkipped(engine.Apply, secret)
	r.FromEngine(created(0, address))
	r.FromEngine(engine.Line{Offset: 1, Event: views.Outputs{Values: plans.Outputs{"o": {Value: plans.NewValue([]byte(`"`+secret+`"`), false)}}}})
	r.Fail(own)
	r.Fail(diags.Failure(&diags.ResourceFailedError{Addresses: []string{address}}, secret, secret))
	r.Fail(diags.Failure(&diags.UnknownError{Stderr: secret}, "Unknown", ""))
	result := end(t, r)

	if all := fmt.Sprintf("%s%s%+v%v", &journal.text, shown, result, result.Err()); strings.Contains(all, secret) {
		t.Error(all)
	}
	if len(result.Completed) != 1 || !errors.Is(result.Err(), own) {
		t.Errorf("masking lost something: %+v", result)
	}
}

func TestASecondHostRepeatsNothing(t *testing.T) {
	first, journal, _ := newRecorder(t)
	first.StepStarted(engine.Apply)
	first.FromEngine(created(0, "a.one"))
	first.Fail(diags.Failure(&diags.StalePlanError{}, "Stale", ""))
	first.Close(t.Context())

	second, _, shown := newRecorder(t)
	for _, line := range journal.lines {
		second.Replay(line.Offset, line.Event)
	}
	second.FromEngine(created(0, "a.one"))
	second.FromEngine(created(1, "a.two"))
	second.Fail(diags.Failure(&diags.StalePlanError{}, "Stale", ""))
	result := end(t, second)
	if len(result.Completed) != 2 || len(result.Diagnostics) != 1 || result.ErrorKind != diags.KindStalePlan || strings.Count(shown.String(), "\n") != 5 {
		t.Errorf("%+v\n%s", result, shown)
	}
}

func TestStatus(t *testing.T) {
	for err, want := range map[error]string{nil: "succeeded 0", context.DeadlineExceeded: "cancelled 1", errors.New("no"): "failed 1"} {
		r, _, _ := newRecorder(t)
		r.Warn("A warning", "")
		r.Fail(err)
		if result := end(t, r); fmt.Sprint(result.Status, " ", result.ExitCode) != want {
			t.Errorf("after %v: %+v", err, result)
		}
	}
}
