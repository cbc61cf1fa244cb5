package engine

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

// readTest is Read for a message of the test step.
func (s *Stream) readTest(event views.Event) views.Event {
	switch e := event.(type) {
	case views.Version:
		return nil
	case views.Diagnostic:
		var origin struct {
			File string `json:"@testfile"`
			Run  string `json:"@testrun"`
		}
		if json.Unmarshal(e.Raw, &origin) == nil && origin.Run != "" {
			e.Diagnostic.Detail = strings.TrimSpace(fmt.Sprintf("%s\n\nIn run %q of %s.", e.Diagnostic.Detail, origin.Run, origin.File))
		}
		s.outcome.Problems.Add(e.Diagnostic)
		return nil
	case views.TestProgress:
		s.outcome.Changed = true // so that the step is never made again
	case views.TestSummary:
		s.outcome.Tested = &e
		s.outcome.concluded = e.Status != views.TestFailed && e.Status != views.TestErrored
	}
	return event
}

// DiagnoseTest is Diagnose for the test step. Once tests have run, its errors are theirs.
func (o *Outcome) DiagnoseTest(place Place) diags.Diagnostics {
	if o.Tested != nil && o.Changed {
		failed := &diags.TestFailedError{Failed: o.Tested.Failed, Errored: o.Tested.Errored}
		if !o.concluded && !o.Problems.HasErrors() {
			o.Problems.Fail(nil, "Tests failed", o.Tested.Message)
		}
		for i, d := range o.Problems {
			if d.Severity == diags.SeverityError && !o.Cancelled() {
				o.Problems[i].Cause = failed
			}
		}
	}
	return o.Diagnose(place)
}
