package oplog

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/store"
)

// storedCopy keeps a log in the host's store too, where it outlasts the machine. A nil one does nothing.
type storedCopy struct {
	place storelink.Log
	path  string

	mu   sync.Mutex
	sent int64
}

// send gives the store what the file has gained. Callers that overlap share one write.
func (c *storedCopy) send() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	data, err := storelink.Rest(c.path, c.sent)
	if len(data) == 0 || err != nil {
		return err
	}
	err = c.place.Link.Write(store.Change{Expect: c.place.Expect, Put: []store.Record{c.place.File.Part(c.sent, data)}})
	if err == nil {
		c.sent += int64(len(data))
	}
	return err
}

// sendAhead returns nil once the store knows of a change that is about to begin. While the store is down, it waits.
func (c *storedCopy) sendAhead(abandoned <-chan struct{}, stopping func() bool) error {
	for {
		err := c.send()
		switch {
		case err == nil:
			return nil
		case errors.Is(err, store.ErrConflict):
			return errors.New("tfrun did not begin this change, because another replica has taken the run over")
		case !errors.Is(err, store.ErrUnavailable) || stopping():
			return fmt.Errorf("tfrun did not begin this change, because it could not be logged: %w", err)
		}
		select {
		case <-abandoned:
			return err
		case <-time.After(200 * time.Millisecond):
		}
	}
}
