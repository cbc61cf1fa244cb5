package step

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/views"
)

// What a store keeps of a step while it runs, so that another machine can end the run if this one is lost.

// printedFile stands in for the output of an engine that ran on another machine. It has an oplog.Event on each line.
const printedFile = "private/printed.jsonl"

// ForStore returns the part of the checkpoint that a repair needs. It has none of the run's variables.
func (c Checkpoint) ForStore() Checkpoint {
	return Checkpoint{Engine: c.Engine, Location: c.Location, Step: c.Step}
}

// Traces gives the paths of the step's log of operations, and of its engine's output.
func (s Record) Traces(j *journal.Journal) (log, stream string) {
	return s.logPath(j.Private()), engine.Adopt(s.dir(j.Private())).StreamPath()
}

// PutInto gives a journal on this machine what the store has of its last step. Seen is the last sign of its engine.
func (c Checkpoint) PutInto(j *journal.Journal, log, printed []byte, seen time.Time) error {
	s := &c.Step
	s.Hole = s.Name == engine.Apply && (s.Logged || s.Unlogged != "")
	if s.Hole || !c.Stored { // the store's own lock needs no release
		s.Died = seen
	}
	j.Read().Each(func(_ int64, line []byte) {
		if e, ok := views.Unmarshal(line).(views.Progress); ok && s.Working.IsZero() && e.Time.After(s.Started) {
			s.Working = e.Time
		}
	})
	return errors.Join(
		os.WriteFile(s.logPath(j.Private()), log, 0o600),
		os.WriteFile(j.Path(printedFile), printed, 0o600),
		j.Store(LiveCheckpoint, jsontree.Marshal(c)),
	)
}

// printed returns the events of the step's whole output.
func (s Record) printed(j *journal.Journal) (events []oplog.Event) {
	restored, _ := os.ReadFile(j.Path(printedFile)) // only a run that was lost has it
	for line := range bytes.Lines(restored) {
		var e oplog.Event
		if json.Unmarshal(line, &e) == nil {
			events = append(events, e)
		}
	}
	_, stream := s.Traces(j)
	tail := oplog.Tail{Path: stream}
	defer tail.Close()
	return append(events, tail.Next()...)
}

// Lose ends the step of a run whose machine is gone.
func (s *Supervisor) Lose(last Checkpoint) {
	s.last = last
	if s.record.Step() != last.Step.Name {
		s.record.StepStarted(last.Step.Name)
	}
	s.record.StepFinished(last.Step.Started, cmp.Or(last.Step.Died, last.Step.Started), false)
}
