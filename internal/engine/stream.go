package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// initProgress picks out of init's output what is worth seeing in the middle of another command.
var initProgress = regexp.MustCompile(`^(Initializing|Upgrading|Downloading|Copying|Successfully|- )`)

// Stream turns one step's stdout into events and an [Outcome].
type Stream struct {
	Step Step
	// Remote says that the backend may run the step on a service.
	Remote bool
	// Brief leaves out all of init's output but its progress.
	Brief bool
	// PlanShown leaves out an apply's repetition of its plan.
	PlanShown bool
	// Destroying words an apply's count as a destroy's, and leaves out its outputs.
	Destroying bool
	// HoldReads holds a plan's refresh events too, since some may not be true.
	HoldReads bool
	// Ask, unless nil, is called when the engine waits for an answer about a remote run.
	Ask func(Question, *RemoteRun)

	outcome Outcome
	// boxed collects the diagnostics that were printed as text.
	boxed strings.Builder
	// muted says that the rest of an edit's text is left out.
	muted bool
}

// Read takes one line, which is nil if it was too long. It returns the event to
// show now, or nil.
func (s *Stream) Read(offset int64, line []byte) views.Event {
	out := &s.outcome
	out.Spoke = true
	if line == nil {
		out.Problems.Warn("A line of the engine's output was left out", fmt.Sprintf("It is longer than the limit of %d MiB.", lines.MaxLength>>20))
		return nil
	}
	if HasStateDump(line[:min(len(line), 100)]) {
		var dump struct{ State json.RawMessage }
		out.damaged = json.Unmarshal(line, &dump) != nil || out.damaged
		out.StateDump = dump.State
		return nil
	}
	event := views.Unmarshal(line)
	if event.Header().Raw == nil && isTorn(line) {
		out.damaged = true // it is not shown, since part of a secret could not be masked
		return nil
	}
	if event.Header().Raw == nil {
		return s.readText(event.Header().Message)
	}
	if s.Step == Test {
		return s.readTest(event)
	}
	switch e := event.(type) {
	case views.Version:
	case views.Diagnostic:
		out.Problems.Add(e.Diagnostic)
		if out.StateLost.IsZero() && matches(unsaved, e.Diagnostic) {
			out.StateLost = e.Time
		}
	case views.PlannedChange, views.Drift:
		return s.partOfPlan(offset, e)
	case views.ChangeSummary:
		return s.readCount(offset, e)
	case views.Outputs:
		return s.readOutputs(offset, e)
	case views.Progress:
		s.track(e)
		if s.HoldReads && e.Phase == views.PhaseRefresh {
			return s.partOfPlan(offset, e)
		}
		return e
	default:
		out.interrupted = out.interrupted || strings.Contains(e.Header().Message, "Interrupt received.")
		return e
	}
	return nil
}

// HasStateDump reports whether the engine's output has the state that it could write nowhere else.
func HasStateDump(output []byte) bool {
	return bytes.Contains(output, []byte(`"@message":"Emergency state dump"`))
}

// isTorn reports whether a line that is no message is what is left of one.
func isTorn(line []byte) bool {
	const opening = `{"@level"`
	wasMessage := bytes.Contains(line, []byte(`"@timestamp"`)) || len(line) > 1 && strings.HasPrefix(opening, string(line[:min(len(line), len(opening))]))
	// One that is whole at both ends is only too deep to read.
	tooDeep := bytes.HasPrefix(line, []byte(opening)) && bytes.HasSuffix(line, []byte("}")) && textfile.CheckJSON(line) != nil
	return wasMessage && !tooDeep || bytes.IndexByte(line, 0) >= 0
}

// SoFar returns the outcome as it stands before the step has ended.
func (s *Stream) SoFar() *Outcome { return &s.outcome }

func (s *Stream) hold(offset int64, event views.Event) {
	s.outcome.Held = append(s.outcome.Held, Line{offset, event})
}

// partOfPlan handles an event that describes the plan.
func (s *Stream) partOfPlan(offset int64, event views.Event) views.Event {
	if s.Step == Plan {
		s.hold(offset, event)
		return nil
	}
	if s.PlanShown {
		return nil
	}
	return event
}

func (s *Stream) readCount(offset int64, e views.ChangeSummary) views.Event {
	if s.Step != Apply || Step(e.Operation) == Plan {
		s.outcome.concluded = s.Step == Plan
		return s.partOfPlan(offset, e)
	}
	s.outcome.concluded = true
	s.outcome.applied = &e.Summary
	if s.Destroying && e.Operation != "destroy" {
		// The engine ends a saved plan to destroy with "Apply complete".
		e.Operation = "destroy"
		e.Message, e.Raw = "", nil
	}
	s.hold(offset, e)
	return nil
}

func (s *Stream) readOutputs(offset int64, e views.Outputs) views.Event {
	if e.Actions != nil {
		return s.partOfPlan(offset, e)
	}
	if s.Step == Apply {
		s.outcome.Outputs = e.Values
	}
	if !s.Destroying {
		s.hold(offset, e)
	}
	return nil
}

// readText handles a line that is not JSON.
func (s *Stream) readText(text string) views.Event {
	text = stripColour(text)
	log := views.Log{Meta: views.Meta{Message: text}}
	switch {
	case isBoxed(text):
		s.boxed.WriteString(text + "\n")
		return nil
	case strings.TrimSpace(text) == "":
		return nil
	case s.Step == Edit:
		return s.readEditText(text)
	case s.Step == Init:
		s.outcome.concluded = s.outcome.concluded || strings.Contains(text, "successfully initialized")
		if s.Brief && !initProgress.MatchString(text) {
			return nil
		}
		log.Type = "init_output"
	case s.readPrompt(text):
		return nil
	case s.Remote:
		s.readRemoteLog(text)
	}
	return log
}

func (s *Stream) track(e views.Progress) {
	out := &s.outcome
	if out.Working.IsZero() {
		out.Working = e.Time
		out.Unfinished = map[string]int{}
	}
	out.Provisioned = out.Provisioned || e.Phase == views.PhaseProvision
	if !e.IsOperation() && e.Phase != views.PhaseRefresh {
		return
	}
	out.Changed = s.Step == Apply
	address := e.Resource.Address
	switch e.Stage {
	case views.StageStart:
		out.Unfinished[address]++
		return
	case views.StageProgress:
		return
	case views.StageErrored:
		out.errored = append(out.errored, address)
	case views.StageComplete:
		if Completes(e) {
			out.Completed = append(out.Completed, views.Operation{Address: address, Action: e.Action, ID: e.ID})
		}
	}
	out.Unfinished[address]--
	if out.Unfinished[address] <= 0 {
		delete(out.Unfinished, address)
	}
}

// Completes reports whether the event is the good end of an operation that changes an object.
func Completes(e views.Progress) bool {
	return e.IsOperation() && e.Stage == views.StageComplete && e.Action != plans.Read && e.Action != plans.NoOp
}

// End returns the outcome, given how the process ended and the end of its
// stderr. Planned is what an apply set out to do.
func (s *Stream) End(exit Exit, stderr string, planned plans.Summary) *Outcome {
	out := &s.outcome
	out.Step = s.Step
	out.Exit = exit
	out.planned = planned
	out.damaged = out.damaged || exit.Cut
	out.Stderr = stripColour(stderr)
	boxed, _ := parseText(s.boxed.String())
	out.Problems.Add(boxed...)
	if out.Killed() || out.Problems.HasErrors() && s.Step != Init {
		return out
	}
	failed := exit.Known && !out.Succeeded() && !out.Cancelled()
	if s.Step == Init && !exit.Known {
		failed = out.Stderr != ""
	}
	out.Problems.Add(textProblems(out.Stderr, failed)...)
	return out
}
