package engine

import (
	"bytes"
	"encoding/json"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

// Query reads what [QueryArgs] printed: the JSON of each object found, and the diagnostics with typed causes.
func (o Output) Query(place Place) (found []json.RawMessage, problems diags.Diagnostics) {
	for line := range bytes.Lines(o.Stdout) {
		var message struct {
			Found json.RawMessage `json:"list_resource_found"`
		}
		if json.Unmarshal(line, &message) == nil && message.Found != nil {
			found = append(found, message.Found)
		} else if e, ok := views.Unmarshal(line).(views.Diagnostic); ok {
			problems.Add(e.Diagnostic)
		}
	}
	return found, o.classified(problems, place)
}
