package htmlview

import (
	"slices"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestTimeline(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(1000+second), 0) }
	var r run
	progress := func(second int, address string, action plans.Action, stage views.Stage) {
		r.track(views.Progress{Meta: views.Meta{Time: at(second)}, Resource: views.Resource{Address: address}, Action: action, Stage: stage})
	}
	progress(0, "a", plans.Delete, views.StageStart)
	progress(1, "a", plans.Delete, views.StageProgress)
	progress(2, "a", plans.Delete, views.StageComplete)
	progress(2, "a", plans.Create, views.StageStart)
	progress(5, "b", plans.Update, views.StageStart)
	progress(6, "a", plans.Create, views.StageErrored)
	r.layOut(at(10))
	want := []span{
		{work{"a", plans.Delete}, "complete", at(0), at(2), 0, 20},
		{work{"a", plans.Create}, "errored", at(2), at(6), 20, 40},
		{work{"b", plans.Update}, "unfinished", at(5), at(10), 50, 50},
	}
	for i := range want {
		if len(r.Spans) != len(want) || r.Spans[i] != want[i] {
			t.Fatalf("got %+v", r.Spans)
		}
	}
}

func TestSlowestChain(t *testing.T) {
	operation := func(address string, start, end int) span {
		return span{work: work{address, plans.Create}, Start: time.UnixMilli(int64(start)), End: time.UnixMilli(int64(end))}
	}
	spans := []span{
		operation("network", 0, 2000), operation("quick", 0, 100), operation("coincidence", 0, 9010),
		operation("db[0]", 2010, 9000), operation("beside", 2010, 3000), operation("app", 9020, 9500),
	}
	plan := &plans.Plan{Changes: []plans.Change{{Address: "app", Causes: []plans.Cause{{Address: "db", Count: 2}}}}}
	var got []string
	for _, s := range slowestChain(spans, plan) {
		got = append(got, s.Address)
	}
	if !slices.Equal(got, []string{"network", "db[0]", "app"}) {
		t.Errorf("got %v", got)
	}
}
