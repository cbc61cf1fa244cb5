package views

import (
	"context"
	"io"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

type jsonView struct {
	mu     sync.Mutex
	w      io.Writer
	opened bool
}

// NewJSON returns a view that writes one JSON object on each line. The stream
// is the engine's own, so its consumers keep working: one "version" message
// comes first, and an apply reads as if it had been one step. tfrun adds the plan's
// digest, and a last line of type "result". docs/stream.schema.json describes it.
func NewJSON(w io.Writer) View { return &jsonView{w: w} }

func (v *jsonView) Render(_ context.Context, event Event) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	var lines string
	if ready, ok := event.(PlanReady); ok && ready.Plan.HasChanges() {
		event = PlanDigest{Meta{Time: ready.Time, Root: ready.Root}, ready.Plan.Digest()}
	}
	switch event.(type) {
	case StepStarted, StepFinished, PlanReady:
		return nil
	case Version:
		if v.opened {
			return nil
		}
	default:
		if !v.opened {
			lines = jsonLine(Version{})
		}
	}
	_, finished := event.(Finished)
	v.opened = !finished
	_, err := io.WriteString(v.w, lines+jsonLine(event))
	return err
}

// jsonLine escapes the control characters that JSON allows and a terminal obeys.
func jsonLine(event Event) string { return safetext.Terminal(string(Marshal(event))) + "\n" }
