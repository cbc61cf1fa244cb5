package oplog

import (
	"cmp"
	"os"
	"sync"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/message"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Writer adds to a log. It is safe for concurrent use.
type Writer struct {
	file  *os.File
	lock  *flock.Flock
	key   []byte
	turns turns
	copy  *storedCopy

	mu    sync.Mutex
	tail  Tail
	calls int
	// err is why the log has ended early. The apply goes on without it.
	err error
}

// Open opens a log that [Create] has begun.
func Open(place provider.Log) (*Writer, error) {
	w := &Writer{lock: writerLock(place.Path), key: place.Key, tail: Tail{Path: place.Stream}}
	if place.Stored != nil {
		// The run's owner sends what the file has now, before it starts the engine.
		begun, err := os.Stat(place.Path)
		if err := cmp.Or(err, place.Stored.Link.Open()); err != nil {
			return nil, err
		}
		w.copy = &storedCopy{place: *place.Stored, path: place.Path, sent: begun.Size()}
	}
	err := w.lock.Lock()
	if err != nil {
		return nil, err
	}
	w.file, err = os.OpenFile(place.Path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		w.lock.Close()
		return nil, err
	}
	return w, nil
}

// Close returns the first error of writing.
func (w *Writer) Close() error {
	w.tail.Close()
	defer w.lock.Close()
	return cmp.Or(w.err, w.file.Close())
}

// Intercept is a [provider.Intercept] that logs the changes and the deferred reads.
func (w *Writer) Intercept(call provider.Call, forward func() ([]byte, error)) ([]byte, error) {
	request := message.Request(call.Request)
	switch call.Name {
	case message.Apply:
		return w.log(&Call{Type: request.Type(), Action: request.Action(), Prior: request.Prior(), Planned: request.Planned()}, func() ([]byte, error) {
			if err := w.copy.sendAhead(call.Abandoned, w.turns.hasEnded); err != nil {
				return message.WithError(message.Apply, request.Unchanged(), err.Error()), nil
			}
			return forward()
		})
	case message.ReadData:
		return w.log(&Call{Type: request.Type(), Action: plans.Read}, forward)
	case message.Stop5, message.Stop6:
		w.turns.end()
	}
	response, err := forward()
	switch {
	case err != nil:
	case call.Name == message.Plan && request.Action() == plans.Create && !message.PlanFailed(response):
		w.turns.take(turn{request.Type(), plans.Create}, call.Abandoned)
	case call.Name == message.ValidateData5 || call.Name == message.ValidateData6:
		w.turns.take(turn{request.Type(), plans.Read}, call.Abandoned)
	}
	return response, err
}

func (w *Writer) log(call *Call, forward func() ([]byte, error)) ([]byte, error) {
	number := w.append(entry{Call: call})
	w.turns.pass(turn{call.Type, call.Action})
	changes := call.Action != plans.Read
	if changes {
		w.sync()
	}
	response, err := forward()
	if err != nil {
		return nil, err
	}
	w.append(entry{Number: number, Answer: append([]byte{}, response...)})
	if changes {
		w.sync()
		_ = w.copy.send() // the answer is on the disk, and goes with the next that is sent
	}
	return response, nil
}

// append writes an entry, and returns the number of its call.
func (w *Writer) append(e entry) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Call != nil {
		w.calls++
		e.Number = w.calls
	}
	if w.err != nil {
		return e.Number
	}
	e.Events = w.tail.Next()
	line, err := encode(e, w.key)
	if err == nil {
		_, err = w.file.Write(line)
	}
	w.err = err
	return e.Number
}

// sync holds no lock while it waits, so one flush of the disk serves all the calls that wait for it.
func (w *Writer) sync() {
	if err := w.file.Sync(); err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.err = cmp.Or(w.err, err)
	}
}
