package testenv

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// HTTPBackend is a loopback server for the engine's http backend, with one state and one lock.
type HTTPBackend struct {
	URL string
	// RefuseWrites makes saving the state fail.
	RefuseWrites atomic.Bool
	// Password, once set, is required of every request.
	Password atomic.Value
	// Before, if set before the first request, is called at the start of each.
	Before func(method string)

	mu          sync.Mutex
	state, lock []byte
}

// NewHTTPBackend starts a server that ends with the test.
func NewHTTPBackend(t testing.TB) *HTTPBackend {
	b := &HTTPBackend{}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

// Block is the terraform block that uses the server.
func (b *HTTPBackend) Block() string {
	return fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n    lock_address = %[1]q\n    unlock_address = %[1]q\n    retry_max = 0\n  }\n}\n", b.URL)
}

func (b *HTTPBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if b.Before != nil {
		b.Before(r.Method)
	}
	if _, given, _ := r.BasicAuth(); b.Password.Load() != nil && b.Password.Load() != given {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err != nil || r.Method == http.MethodPost && b.RefuseWrites.Load():
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPost:
		b.state = body
	case r.Method == "LOCK" && b.lock != nil:
		w.WriteHeader(http.StatusLocked)
		_, _ = w.Write(b.lock)
	case r.Method == "LOCK":
		b.lock = body
	case r.Method == "UNLOCK":
		b.lock = nil
	case b.state == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = w.Write(b.state)
	}
}

// State returns the stored state.
func (b *HTTPBackend) State() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

// Lock returns the holder's description of its lock, or nil.
func (b *HTTPBackend) Lock() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lock
}

// SetLock takes the lock as a stranger would, or with nil releases it.
func (b *HTTPBackend) SetLock(info []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lock = info
}
