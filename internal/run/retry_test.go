package run

import (
	"slices"
	"testing"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestWhatARetryMayApply(t *testing.T) {
	type change = plans.Change
	const tainted = "replace_because_tainted"
	createFirst := change{Action: plans.Replace, CreateBeforeDestroy: true}
	for name, c := range map[string]struct {
		approved, now     change
		completed, failed plans.Action
		allowed           bool
	}{
		"the same":                      {approved: change{Action: plans.Delete}, now: change{Action: plans.Delete}, allowed: true},
		"done already":                  {approved: change{Action: plans.Update}, now: change{Action: plans.Update}, completed: plans.Update},
		"an update becomes a replace":   {approved: change{Action: plans.Update}, now: change{Action: plans.Replace}},
		"half a replacement":            {approved: change{Action: plans.Replace}, now: change{Action: plans.Create}, completed: plans.Delete, allowed: true},
		"a replacement becomes delete":  {approved: change{Action: plans.Replace}, now: change{Action: plans.Delete}},
		"replaced twice":                {approved: change{Action: plans.Replace}, now: change{Action: plans.Replace}, completed: plans.Create},
		"the deposed half":              {approved: createFirst, now: change{Action: plans.Delete, Deposed: "1"}, completed: plans.Create, allowed: true},
		"another's deposed object":      {approved: change{Action: plans.Update}, now: change{Action: plans.Delete, Deposed: "1"}},
		"tainted by this run":           {approved: change{Action: plans.Create}, now: change{Action: plans.Replace, Reason: tainted}, failed: plans.Create, allowed: true},
		"tainted by another":            {approved: change{Action: plans.Create}, now: change{Action: plans.Replace, Reason: tainted}},
		"another import":                {approved: change{Action: plans.NoOp, Importing: true, ImportID: "1"}, now: change{Action: plans.NoOp, Importing: true, ImportID: "2"}},
		"a move that nobody approved":   {approved: change{Action: plans.Update}, now: change{Action: plans.Update, PreviousAddress: "a.old"}},
		"an address that was not there": {approved: change{Action: plans.Create, Deposed: "1"}, now: change{Action: plans.Create}},
	} {
		c.approved.Address = "a.b"
		c.now.Address = "a.b"
		soFar := &views.Result{Completed: []views.Operation{{Address: "a.b", Action: c.completed}}, Failed: []views.Operation{{Address: "a.b", Action: c.failed}}}
		if extra := beyond(&plans.Plan{Changes: []change{c.now}}, &plans.Plan{Changes: []change{c.approved}}, soFar); (len(extra) == 0) != c.allowed {
			t.Errorf("%s: got %q", name, extra)
		}
	}
	left := notYetReplaced([]string{`a.b[ "x" ]`, "a.c"}, []views.Operation{{Address: `a.b["x"]`, Action: plans.Create}, {Address: "a.c", Action: plans.Delete}})
	if !slices.Equal(left, []string{"a.c"}) {
		t.Errorf("still to replace: %q", left)
	}
}
