package fleet

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// What a run may put in the history. The worker's journal has all of it.
const (
	maxDiagnostics  = 20
	maxDetailBytes  = 4000
	maxSummaryBytes = 500
	maxListed       = 200
	maxOutputBytes  = 16 << 10
)

// outcome is the verdict of an activity. It is all of a run that reaches the
// history, so it is made by picking from a result, never by embedding one.
//
// An activity returns an error instead only for a fault of the worker's own, such
// as a store that cannot be reached. Temporal retries those.
type outcome struct {
	Status      views.Status      `json:"status"`
	Kind        diags.Kind        `json:"kind,omitempty"`
	Errors      diags.Causes      `json:"errors,omitzero"`
	Diagnostics diags.Diagnostics `json:"diagnostics,omitempty"`
	Outputs     plans.Outputs     `json:"outputs,omitempty"`
	Machine     string            `json:"machine,omitempty"`

	Changed bool          `json:"changed,omitempty"`
	Changes plans.Summary `json:"changes,omitzero"`
	Drift   int           `json:"drift,omitempty"`
	Commit  string        `json:"commit,omitempty"`
	Plan    *Plan         `json:"plan,omitempty"`

	// Provisional is as in [Status].
	Provisional bool `json:"provisional,omitempty"`
	// Touched says that the engine did work on a resource.
	Touched bool `json:"touched,omitempty"`
	// NotBegun says that a worker died before its engine began to apply.
	NotBegun bool `json:"not_begun,omitempty"`
}

func outcomeOf(result views.Result, publish []string) outcome {
	out := outcome{
		Status: result.Status, Kind: result.ErrorKind, Errors: shortCauses(result.Errors),
		Changed: result.Changed, Changes: result.Planned, Touched: len(result.Completed)+len(result.Failed) > 0,
	}
	// Errors sort last, so they are the ones kept.
	all := result.Diagnostics.Sorted()
	dropped := max(len(all)-maxDiagnostics, 0)
	for _, d := range all[dropped:] {
		// A snippet quotes source and values, where there may be a secret that nobody declared.
		d.Snippet = nil
		d.Summary = clip(d.Summary, maxSummaryBytes)
		d.Detail = clip(d.Detail, maxDetailBytes)
		d.Address = clip(d.Address, maxSummaryBytes)
		out.Diagnostics.Add(d)
	}
	if dropped > 0 {
		out.Diagnostics.Warn("Diagnostics were left out", fmt.Sprintf("The worker's journal has %d more.", dropped))
	}
	out.publish(result.Outputs, publish)
	return out
}

func (o *outcome) publish(outputs plans.Outputs, names []string) {
	room := maxOutputBytes
	for _, name := range names {
		output, found := outputs[name]
		text, _ := json.Marshal(output)
		if !found || len(text) > room {
			o.Diagnostics.Warn("An output was not published",
				fmt.Sprintf("The root has no output %q, or it would take the published ones past %d bytes.", name, maxOutputBytes))
			continue
		}
		room -= len(text)
		if o.Outputs == nil {
			o.Outputs = plans.Outputs{}
		}
		o.Outputs[name] = output
	}
}

// failure is the outcome of an error that did not come with a result.
func failure(err error) outcome {
	var problems diags.Diagnostics
	problems.AddError(err)
	return outcomeOf(views.NewResult("", problems), nil)
}

// refusal is an error that a retry by Temporal would not cure. The cause may be nil.
func refusal(cause error, summary, format string, args ...any) error {
	return diags.Failure(cause, summary, fmt.Sprintf(format, args...))
}

func shortCauses(c diags.Causes) diags.Causes {
	if e := c.EngineKilled; e != nil {
		c.EngineKilled = &diags.EngineKilledError{Unrecorded: head(e.Unrecorded), InFlight: head(e.InFlight)}
	}
	if e := c.OutcomeUnknown; e != nil {
		c.OutcomeUnknown = &diags.OutcomeUnknownError{Unrecorded: head(e.Unrecorded), Unconfirmed: head(e.Unconfirmed)}
	}
	if e := c.ResourceFailed; e != nil {
		c.ResourceFailed = &diags.ResourceFailedError{Addresses: head(e.Addresses)}
	}
	return c
}

func head[T any](list []T) []T { return list[:min(len(list), maxListed)] }

// reason gives the first error in short.
func (o outcome) reason() string {
	for _, d := range o.Diagnostics {
		if d.Severity == diags.SeverityError {
			return clip(strings.Join(strings.Fields(d.String()), " "), maxSummaryBytes)
		}
	}
	return ""
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
