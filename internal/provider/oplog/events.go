package oplog

import (
	"os"

	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Event is the beginning or the end of an operation or of a provisioner, as the engine printed it.
type Event struct {
	Address string       `json:"address"`
	Type    string       `json:"type"`
	Action  plans.Action `json:"action,omitempty"`
	ID      string       `json:"id,omitempty"`
	// Stage is "start", "complete" or "errored".
	Stage       views.Stage `json:"stage"`
	Provisioner bool        `json:"provisioner,omitempty"`
}

// Tail follows the file to which an engine prints. It need not exist yet.
type Tail struct {
	Path   string
	file   *os.File
	reader *lines.Reader
}

// Next returns the events that have been printed since the last call.
func (t *Tail) Next() (events []Event) {
	if t.file == nil {
		file, err := os.Open(t.Path)
		if err != nil {
			return nil
		}
		t.file = file
		t.reader = lines.NewReader(file, lines.MaxLength)
	}
	t.reader.Each(func(_ int64, line []byte) {
		p, isProgress := views.Unmarshal(line).(views.Progress)
		if !isProgress || p.Stage == views.StageProgress {
			return
		}
		switch event := (Event{Address: p.Resource.Address, Type: p.Resource.Type, Action: p.Action, ID: p.ID, Stage: p.Stage}); {
		case p.Phase == views.PhaseProvision:
			event.Provisioner = true
			events = append(events, event)
		case p.Action == plans.Create || p.Action == plans.Update || p.Action == plans.Delete || p.Action == plans.Read:
			events = append(events, event)
		}
	})
	return events
}

// Close closes the file.
func (t *Tail) Close() {
	if t.file != nil {
		t.file.Close()
	}
}
