package engine

import (
	"bytes"
	"encoding/json"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

// Found returns the JSON of each object that [QueryArgs] printed.
func (o Output) Found() (found []json.RawMessage) {
	for line := range bytes.Lines(o.Stdout) {
		var message struct {
			Found json.RawMessage `json:"list_resource_found"`
		}
		if json.Unmarshal(line, &message) == nil && message.Found != nil {
			found = append(found, message.Found)
		}
	}
	return found
}

// Streamed returns the diagnostics of a call that printed a stream, with typed causes.
func (o Output) Streamed(place Place) (problems diags.Diagnostics) {
	for line := range bytes.Lines(o.Stdout) {
		if e, ok := views.Unmarshal(line).(views.Diagnostic); ok {
			problems.Add(e.Diagnostic)
		}
	}
	return o.classified(problems, place)
}
