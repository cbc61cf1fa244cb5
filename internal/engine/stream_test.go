package engine

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func message(kind, members string) string {
	return fmt.Sprintf(`{"@level":"info","@message":"m","@timestamp":"2026-01-02T03:04:05.000000Z","type":%q,%s}`, kind, members)
}

func hook(kind, address string) string {
	return message(kind, fmt.Sprintf(`"hook":{"resource":{"addr":%q},"action":"create","id_value":"i-1"}`, address))
}

func count(operation string, added int) string {
	return message("change_summary", fmt.Sprintf(`"changes":{"add":%d,"operation":%q}`, added, operation))
}

func failureOf(address, summary string) string {
	return message("diagnostic", fmt.Sprintf(`"diagnostic":{"severity":"error","summary":%q,"address":%q}`, summary, address))
}

// play reads the lines of a step that set out to add two objects. It returns the types of the events shown at once.
func play(s Stream, exit Exit, stderr string, lines ...string) (outcome *Outcome, shown []string) {
	for i, line := range lines {
		if event := s.Read(int64(i), []byte(line)); event != nil {
			shown = append(shown, event.Header().Type)
		}
	}
	return s.End(exit, stderr, plans.Summary{Add: 2}), shown
}

func TestHowAStepEnded(t *testing.T) {
	began := hook("apply_start", "a.b")
	for name, c := range map[string]struct {
		step              Step
		exit              Exit
		stderr            string
		lines             []string
		succeeded, killed bool
	}{
		"exit 0":                    {step: Apply, exit: Exit{Known: true}, succeeded: true},
		"a plan with changes":       {step: Plan, exit: Exit{Known: true, Code: 2}, succeeded: true},
		"a panic is no plan":        {step: Plan, exit: Exit{Known: true, Code: 2}, stderr: "goroutine 1 [running]:", killed: true},
		"an error beside exit 2":    {step: Plan, exit: Exit{Known: true, Code: 2}, lines: []string{failureOf("", "Bad file")}},
		"a signal":                  {step: Apply, exit: Exit{Known: true, Code: -1}, lines: []string{began}, killed: true},
		"a signal, through a shim":  {step: Apply, exit: Exit{Known: true, Code: 137}, lines: []string{began}, killed: true},
		"unseen, with its count":    {step: Apply, lines: []string{count("apply", 2)}, succeeded: true},
		"unseen, with an error":     {step: Apply, lines: []string{failureOf("a.b", "Refused")}},
		"unseen, cut off":           {step: Apply, lines: []string{began}, killed: true},
		"unseen, and never begun":   {step: Apply},
		"cancelled, and short":      {step: Apply, exit: Exit{Known: true, Interrupted: true}, lines: []string{count("apply", 1)}},
		"cancelled, and done":       {step: Apply, exit: Exit{Known: true, Interrupted: true}, lines: []string{count("apply", 2)}, succeeded: true},
		"an unseen init that ended": {step: Init, lines: []string{"It has been successfully initialized!"}, succeeded: true},
	} {
		outcome, _ := play(Stream{Step: c.step}, c.exit, c.stderr, c.lines...)
		if outcome.Succeeded() != c.succeeded || outcome.Killed() != c.killed {
			t.Errorf("%s: succeeded %v, killed %v", name, outcome.Succeeded(), outcome.Killed())
		}
	}
}

func TestWhatIsShownAndWhatIsHeld(t *testing.T) {
	planned := message("planned_change", `"change":{"resource":{"addr":"a.b"},"action":"create"}`)
	lines := []string{planned, count("plan", 1), hook("apply_start", "a.b"), count("apply", 1)}

	outcome, shown := play(Stream{Step: Plan}, Exit{Known: true}, "", lines[:2]...)
	if shown != nil || len(outcome.Held) != 2 {
		t.Errorf("a plan showed %v and held %v", shown, outcome.Held)
	}
	_, shown = play(Stream{Step: Apply}, Exit{Known: true}, "", lines...)
	if !slices.Equal(shown, []string{"planned_change", "change_summary", "apply_start"}) {
		t.Errorf("an apply showed %v", shown)
	}
	outcome, shown = play(Stream{Step: Apply, PlanShown: true, Destroying: true}, Exit{Known: true}, "", lines...)
	if !slices.Equal(shown, []string{"apply_start"}) || outcome.Held[0].Event.(views.ChangeSummary).Operation != "destroy" {
		t.Errorf("a destroy showed %v and held %v", shown, outcome.Held)
	}
}

func TestOperationsAreTracked(t *testing.T) {
	outcome, _ := play(Stream{Step: Apply}, Exit{Known: true, Code: 1}, "",
		hook("apply_start", "a.done"), hook("apply_complete", "a.done"), hook("apply_start", "a.open"),
		hook("apply_start", "a.bad"), hook("apply_errored", "a.bad"), failureOf("a.bad", "Error acquiring the state lock"))
	if got := fmt.Sprint(outcome.Completed, outcome.Unfinished, outcome.Changed); got != "[{a.done create i-1}] map[a.open:1] true" {
		t.Error(got)
	}
	// A provider's words are not taken for the engine's.
	if failed := diags.CausesOf(outcome.Diagnose(Place{}).Err()).ResourceFailed; failed == nil || !slices.Equal(failed.Addresses, []string{"a.bad"}) {
		t.Errorf("the cause is %v", failed)
	}
}

func TestAFailureAlwaysHasAnError(t *testing.T) {
	outcome, _ := play(Stream{Step: Plan}, Exit{Known: true, Code: 3}, "")
	if unknown := diags.CausesOf(outcome.Diagnose(Place{}).Err()).Unknown; unknown == nil || unknown.ExitCode != 3 {
		t.Errorf("the cause is %v", unknown)
	}
}

func TestRemoteLog(t *testing.T) {
	log := []string{"Running apply in the remote backend.", "Plan: 1 to add, 0 to change, 2 to destroy.", `a.b["x y"]: Creating...`, `a.b["x y"]: Creation complete after 0s [id=i-1]`}
	outcome, _ := play(Stream{Step: Apply, Remote: true}, Exit{Known: true}, "", log...)
	outcome.ConcludeRemoteApply(false)
	if run := outcome.Remote; run.Planned != (plans.Summary{Add: 1, Remove: 2}) || fmt.Sprint(run.Completed) != `[{a.b["x y"] create i-1}]` || outcome.Succeeded() {
		t.Errorf("a run with no finished apply: %+v, %v", run, outcome.Problems)
	}
}
