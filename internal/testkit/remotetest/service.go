// Package remotetest is a loopback stand-in for the service behind the engines'
// remote backend and cloud block. It has one workspace, speaks as much of the API
// as a run needs, and makes each run with a real engine, whose output becomes the
// run's log.
package remotetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// Service is a running stand-in.
type Service struct {
	t      testing.TB
	engine testenv.Engine
	env    []string
	dir    string
	url    string

	mu     sync.Mutex
	runs   []*run
	policy Policy
	locked bool
	// admin gives the client the right to read a plan's JSON.
	admin bool
}

// Policy is what the service does with a run.
type Policy int

// The policies.
const (
	// Confirm plans, and applies when the client confirms.
	Confirm Policy = iota
	// Discard plans, and discards the run before the client can confirm it.
	Discard
	// Queue leaves the run pending.
	Queue
	// StateOnly keeps the state, and has the client make its own runs.
	StateOnly
)

type object = map[string]any

// New starts a service whose runs are made by the engine.
func New(t testing.TB, e testenv.Engine) *Service {
	s := &Service{t: t, engine: e, env: testenv.Env(t), dir: t.TempDir()}
	mux := http.NewServeMux()
	s.serveWorkspace(mux)
	s.serveRuns(mux)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, pattern := mux.Handler(r); pattern == "" {
			t.Errorf("the stand-in has no %s %s", r.Method, r.URL)
		}
		w.Header().Set("TFP-API-Version", "2.5")
		w.Header().Set("X-TFE-Version", "v202501-1")
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// Hostname is the server's own, so that even a discovery would stay on it.
func (s *Service) Hostname() string { return strings.TrimPrefix(s.url, "http://") }

// Block is the terraform block that chooses the service.
func (s *Service) Block() string {
	return fmt.Sprintf(`terraform {
  backend "remote" {
    hostname     = %q
    organization = "org"
    workspaces { name = "app" }
  }
}
`, s.Hostname())
}

// CloudBlock is Block with a cloud block in place of the remote backend.
func (s *Service) CloudBlock() string {
	return strings.Replace(s.Block(), `backend "remote"`, "cloud", 1)
}

// Env is testenv.Env with a CLI configuration that leads to the service.
func (s *Service) Env(t testing.TB, extra ...string) []string {
	t.Helper()
	env := testenv.Env(t, extra...)
	dir, name := filepath.Split(environ.Env(env).Get("TF_CLI_CONFIG_FILE"))
	text, err := os.ReadFile(dir + name)
	if err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, dir, name, fmt.Sprintf(`%s
host %[2]q {
  services = { "tfe.v2" = "%[3]s/api/v2/", "tfe.v2.1" = "%[3]s/api/v2/" }
}
credentials %[2]q { token = "stand-in-token" }
`, text, s.Hostname(), s.url))
	return env
}

// SetPolicy decides what happens to later runs.
func (s *Service) SetPolicy(policy Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy = policy
}

// SetAdmin gives or takes the right to read a plan's JSON, which an ordinary
// member of a workspace lacks.
func (s *Service) SetAdmin(admin bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admin = admin
}

// SetLocked takes the workspace's lock as a stranger would, or releases it.
func (s *Service) SetLocked(locked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.locked = locked
}

// State returns the workspace's state, or nil.
func (s *Service) State() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, _ := os.ReadFile(s.statePath()) // there is none before the first apply
	return state
}

// Statuses gives the status of each run, oldest first, such as "applied".
func (s *Service) Statuses() (statuses []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		if r.status != "" {
			statuses = append(statuses, r.status)
		}
	}
	return statuses
}

func (s *Service) statePath() string { return filepath.Join(s.dir, "state") }

func (s *Service) check(err error) {
	if err != nil {
		s.t.Errorf("the stand-in failed: %v", err)
	}
}

// request is what the service reads of a request's resource.
type request struct {
	Attributes struct {
		runOptions
		Speculative bool
		State       []byte
	}
	Relationships map[string]struct{ Data struct{ ID string } }
}

func (s *Service) read(req *http.Request) request {
	var body struct{ Data request }
	s.check(json.NewDecoder(req.Body).Decode(&body))
	return body.Data
}

func resource(kind, id string, attributes object) object {
	return object{"type": kind, "id": id, "attributes": attributes}
}

// reply sends a resource, or a list of them, and the resources that it refers to.
func reply(w http.ResponseWriter, data any, included ...object) {
	w.Header().Set("Content-Type", "application/vnd.api+json")
	pages := object{"pagination": object{"current-page": 1, "total-pages": 1}}
	// It fails only when the client has gone.
	_ = json.NewEncoder(w).Encode(object{"data": data, "included": included, "meta": pages})
}
