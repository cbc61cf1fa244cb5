package journal

import (
	"bytes"
	"os"
	"strconv"

	"github.com/tfrun-sdk/tfrun/internal/lines"
)

const eventsFile = "events.jsonl"

// Own is the offset of an event that is not a line of the engine's stream.
const Own = -1

// A record is `[OFFSET,EVENT]`. The offset is where the event stands in its
// step's stream, by which a new owner knows what has been recorded.

// Resume opens the events for appending at size, dropping whatever a dead owner
// left of a last record.
func (j *Journal) Resume(size int64) (err error) {
	if err := os.Truncate(j.Path(eventsFile), size); err != nil && !os.IsNotExist(err) {
		return err
	}
	j.events, err = os.OpenFile(j.Path(eventsFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return err
}

// Append records an event.
func (j *Journal) Append(offset int64, event []byte) error {
	_, err := j.events.Write(record(offset, event))
	return err
}

func record(offset int64, event []byte) []byte {
	line := strconv.AppendInt(append(make([]byte, 0, len(event)+24), '['), offset, 10)
	return append(append(append(line, ','), event...), "]\n"...)
}

// Reader follows a journal's events.
type Reader struct {
	file  *os.File
	lines *lines.Reader
}

// Read opens the events at their start.
func (j *Journal) Read() (*Reader, error) {
	f, err := os.Open(j.Path(eventsFile))
	if err != nil {
		return nil, err
	}
	return &Reader{f, lines.NewReader(f, lines.MaxLength)}, nil
}

// Each visits the events that have been recorded since the last call.
func (r *Reader) Each(visit func(offset int64, event []byte)) {
	// A record that was incomplete is read again, since a new owner may have replaced it.
	_, _ = r.file.Seek(r.lines.Offset(), 0)
	r.lines.Rewind()
	r.lines.Each(func(_ int64, line []byte) {
		number, event, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("[")), []byte(","))
		if offset, err := strconv.ParseInt(string(number), 10, 64); err == nil {
			visit(offset, bytes.TrimSuffix(event, []byte("]")))
		}
	})
}

// Size is where the last whole record ends.
func (r *Reader) Size() int64 { return r.lines.Offset() }

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }
