package htmlview

import (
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
