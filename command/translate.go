package command

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/lines"
	"github.com/tfrun-sdk/tfrun/views"
)

// initProgress picks out of init's output what is worth seeing in the middle of another command.
var initProgress = regexp.MustCompile(`^(Initializing|Upgrading|Downloading|Copying|Successfully|- )`)

// translate turns one line of the engine's stdout into an event.
func (r *run) translate(out *outcome, offset int64, line []byte) {
	out.spoke = true
	send := func(event views.Event) {
		if !out.recorded[offset] {
			r.send(offset, event)
		}
	}
	switch {
	case line == nil:
		out.problems.Warn("A line of the engine's output was left out", fmt.Sprintf("It is longer than the limit of %d MiB.", lines.MaxLength>>20))
		return
	case bytes.Contains(line[:min(len(line), 100)], []byte(`"@message":"Emergency state dump"`)):
		var dump struct{ State json.RawMessage }
		_ = json.Unmarshal(line, &dump) // without it, the stream itself is kept
		out.dump = dump.State
		return
	}
	event := views.Unmarshal(line)
	if event.Header().Raw == nil {
		if event = r.translateText(out, event.Header().Message); event != nil {
			send(event)
		}
		return
	}
	switch e := event.(type) {
	case views.Version:
		return
	case views.Diagnostic:
		out.problems.Add(e.Diagnostic)
		return
	case views.Outputs:
		if e.Actions == nil {
			r.holdOutputs(out, offset, e)
			return
		}
	}
	if masked := r.secrets.Message(line); !bytes.Equal(masked, line) {
		event = views.Unmarshal(masked)
	}
	switch e := event.(type) {
	case views.ChangeSummary:
		if out.step == "apply" && e.Operation != "plan" {
			r.holdCount(out, offset, e)
			return
		}
		out.concluded = out.step == "plan"
	case views.PlannedChange, views.Drift, views.Outputs:
	case views.Progress:
		r.track(out, e)
		send(e)
		return
	default:
		out.interrupted = out.interrupted || strings.Contains(e.Header().Message, "Interrupt received.")
		send(e)
		return
	}
	// What is left describes the plan.
	switch {
	case out.step == "plan":
		out.held = append(out.held, heldEvent{offset, event})
	case !r.Step.Announced:
		send(event)
	}
}

// translateText handles a line that is not JSON, and returns nil for one that is no event.
func (r *run) translateText(out *outcome, text string) views.Event {
	text = engine.StripColour(text)
	log := views.Log{Meta: views.Meta{Message: r.secrets.Text(text)}}
	switch {
	case engine.IsBoxed(text):
		out.boxed.WriteString(text + "\n")
		return nil
	case strings.TrimSpace(text) == "":
		return nil
	case out.step == "init":
		out.concluded = out.concluded || strings.Contains(text, "successfully initialized")
		if log.Type = "init_output"; r.result.Operation != "init" && !initProgress.MatchString(text) {
			return nil
		}
	case r.Backend.Remote():
		r.readRemoteLog(out, log.Message)
	}
	return views.Unmarshal(views.Marshal(log))
}

func (r *run) track(out *outcome, e views.Progress) {
	if r.Step.Working.IsZero() {
		r.Step.Working = e.Time
	}
	if e.Phase != views.PhaseApply && e.Phase != views.PhaseRefresh {
		return
	}
	out.changedSomething = out.changedSomething || out.step == "apply"
	switch address := e.Resource.Address; e.Stage {
	case views.StageStart:
		out.unfinished[address]++
	case views.StageErrored:
		out.errored[address] = true
		fallthrough
	case views.StageComplete:
		if out.unfinished[address]--; out.unfinished[address] <= 0 {
			delete(out.unfinished, address)
		}
	}
}

// holdCount holds an apply's closing count, in the words of the command that was asked for.
func (r *run) holdCount(out *outcome, offset int64, e views.ChangeSummary) {
	done, planned := e.Summary, r.result.Planned
	out.concluded, out.shortfall = true, done.Add+done.Change+done.Remove < planned.Add+planned.Change+planned.Remove
	var event views.Event = e
	if r.result.Operation == "destroy" && e.Operation != "destroy" {
		e.Operation, e.Message, e.Raw = "destroy", "", nil
		event = views.Unmarshal(views.Marshal(e))
	}
	out.held = append(out.held, heldEvent{offset, event})
}

// holdOutputs holds an apply's outputs. The event is written anew, since old
// engines put sensitive values in it, and any output may hold a secret.
func (r *run) holdOutputs(out *outcome, offset int64, e views.Outputs) {
	if out.step == "apply" {
		out.outputs = r.conceal(e.Values)
	}
	if r.result.Operation != "destroy" {
		e.Values, e.Raw = r.conceal(e.Values), nil
		out.held = append(out.held, heldEvent{offset, views.Unmarshal(views.Marshal(e))})
	}
}
