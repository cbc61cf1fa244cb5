package journal

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
)

// EventsFile has a record on each line.
const EventsFile = "events.jsonl"

// AfterGap is the offset of an event that follows some which were lost or pruned.
const AfterGap = -2

// Resume opens the events for appending at size. That drops whatever a dead owner
// left of a last record, and all that follows a damaged one.
func (j *Journal) Resume(size int64) error {
	if err := j.openEvents(); err != nil {
		return err
	}
	return os.Truncate(j.Path(EventsFile), size)
}

func (j *Journal) openEvents() (err error) {
	j.events, err = os.OpenFile(j.Path(EventsFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return err
}

// Append records an event.
func (j *Journal) Append(offset int64, event []byte) error {
	_, err := j.events.Write(j.encode(offset, event))
	return err
}

// Reader follows a journal's events.
type Reader struct {
	journal *Journal
	// size is where the last whole record ends.
	size int64
	// visited counts the records so far, and file is the one that had them.
	visited int
	file    fs.FileInfo
}

// Read returns a reader at the start of the events.
func (j *Journal) Read() *Reader { return &Reader{journal: j} }

// Each visits the events that have been recorded since the last call. It stops at
// a record that is not whole, and tries that one again next time, since a new owner
// may have replaced it. Events that cannot be read are no events.
func (r *Reader) Each(visit func(offset int64, event []byte)) {
	file, err := os.Open(r.journal.Path(EventsFile))
	if err != nil {
		return
	}
	defer file.Close()
	skip := 0
	if now, err := file.Stat(); err == nil && !os.SameFile(now, r.file) { // it has been edited, so its records have moved
		r.file = now
		r.size = 0
		skip = r.visited
	}
	_, _ = file.Seek(r.size, io.SeekStart)
	damaged := false
	lines.NewReader(file, lines.MaxLength).Each(func(_ int64, line []byte) {
		offset, event, whole := r.journal.decode(line)
		damaged = damaged || !whole
		if damaged {
			return
		}
		r.size += int64(len(line)) + 1
		if skip--; skip < 0 {
			r.visited++
			visit(offset, event)
		}
	})
}

// Size is where the last whole record ends.
func (r *Reader) Size() int64 { return r.size }

// EditEvents passes each recorded event through edit. The owner can go on appending afterwards.
func (j *Journal) EditEvents(edit func(event []byte) []byte) error {
	var edited []byte
	changed := false
	j.Read().Each(func(offset int64, event []byte) {
		after := edit(event)
		changed = changed || !bytes.Equal(after, event)
		edited = append(edited, j.encode(offset, after)...)
	})
	if !changed {
		return nil
	}
	j.events.Close()
	return errors.Join(j.Write(EventsFile, edited), j.openEvents())
}
