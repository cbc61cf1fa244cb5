package command

import (
	"cmp"
	"fmt"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/journal"
	"github.com/tfrun-sdk/tfrun/views"
)

// emit sends an event of tfrun's own, in the form that a replay will give it.
func (r *run) emit(event views.Event) {
	r.send(journal.Own, views.Unmarshal(views.Marshal(event)))
}

func (r *run) log(format string, args ...any) {
	r.emit(views.Log{Meta: views.Meta{Message: r.secrets.Text(fmt.Sprintf(format, args...))}})
}

// send gives a masked event to the journal, the result and the view. The offset
// is its place in the engine's stream.
func (r *run) send(offset int64, event views.Event) {
	if !r.opened {
		hello := views.Version{RunID: r.result.RunID}
		if e := r.Engine; e != nil {
			hello.Engine, hello.EngineVersion, hello.UI = e.Name, e.Version, e.UI
		}
		r.record(journal.Own, views.Unmarshal(views.Marshal(hello)))
	}
	r.record(offset, event)
}

func (r *run) record(offset int64, event views.Event) {
	if r.journal != nil {
		r.journalErr = cmp.Or(r.journalErr, r.journal.Append(offset, views.Marshal(event)))
	}
	r.observe(event)
	r.pump.Send(event)
}

// report masks and sends diagnostics, less those that the run has sent already,
// as it has when both steps warn or when another host got part of the way. It
// returns whether none of them is an error.
func (r *run) report(problems ...diags.Diagnostic) bool {
	if len(problems) == 0 {
		return true
	}
	key := func(d diags.Diagnostic) string { return string(d.Severity) + d.String() }
	sent := map[string]int{}
	for i, d := range r.problems {
		sent[key(d)] = i
	}

	masked := make(diags.Diagnostics, len(problems))
	for i, d := range problems {
		masked[i] = r.mask(d)
	}
	for _, d := range masked.Folded() {
		if i, ok := sent[key(d)]; ok {
			r.problems[i].Cause = d.Cause // which a journal does not keep
			continue
		}
		event := views.Diagnostic{Diagnostic: d}
		if r.Engine != nil {
			event.Module = r.Engine.Name + ".ui"
		}
		event.Meta = views.Unmarshal(views.Marshal(event)).Header()
		r.send(journal.Own, event)
	}
	return !masked.HasErrors()
}
