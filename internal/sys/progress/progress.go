// Package progress tells how far slow work has got, to whoever the context names.
package progress

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

// Work is told of once it has lasted a moment, and from then on each time that it has got further.
const (
	moment = time.Second
	every  = 2 * time.Second
)

type key struct{}

// With returns a context whose work is told to tell, which may be nil. It is called from other goroutines.
func With(ctx context.Context, tell func(message string)) context.Context {
	return context.WithValue(ctx, key{}, tell)
}

// Track tells of one piece of work until end is called. Done gives the bytes so far, and total is zero if it is not known.
func Track(ctx context.Context, what string, total int64, done func() int64) (end func()) {
	tell, _ := ctx.Value(key{}).(func(string))
	if tell == nil {
		return func() {}
	}
	ended := make(chan struct{})
	var telling sync.WaitGroup
	telling.Go(func() {
		var last string
		for wait := moment; ; wait = every {
			select {
			case <-ended:
				return
			case <-time.After(wait):
			}
			if message := describe(what, done(), total); message != last {
				last = message
				tell(message)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(ended)
		telling.Wait()
	})
}

func describe(what string, done, total int64) string {
	switch {
	case total > 0:
		return fmt.Sprintf("%s: %s of %s", what, humanize.Bytes(uint64(done)), humanize.Bytes(uint64(total)))
	case done > 0:
		return fmt.Sprintf("%s: %s", what, humanize.Bytes(uint64(done)))
	}
	return what + "..."
}

// Counter is a writer that only counts. Its Load suits [Track].
type Counter struct{ atomic.Int64 }

func (c *Counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// Client returns an HTTP client that tracks each answer until its body is closed.
func Client(ctx context.Context, what string) *http.Client {
	track := func(request *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(request)
		if err == nil {
			var read Counter
			response.Body = trackedBody{io.TeeReader(response.Body, &read), response.Body, Track(ctx, what, response.ContentLength, read.Load)}
		}
		return response, err
	}
	return &http.Client{Transport: transport(track)}
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

type trackedBody struct {
	io.Reader
	body io.Closer
	end  func()
}

func (b trackedBody) Close() error {
	b.end()
	return b.body.Close()
}
