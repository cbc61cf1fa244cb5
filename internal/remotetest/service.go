// Package remotetest is a loopback stand-in for the service behind the engines'
// remote backend. It has one workspace, speaks as much of the API as a run
// needs, and makes each run with a real engine, whose text becomes the run's log.
package remotetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/testenv"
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
	mux := s.routes()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, pattern := mux.Handler(r); pattern == "" {
			t.Errorf("the stand-in has no %s %s", r.Method, r.URL)
		}
		w.Header().Set("TFP-API-Version", "2.5")
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// hostname is the server's own, so that even a discovery would stay on it.
func (s *Service) hostname() string { return strings.TrimPrefix(s.url, "http://") }

// Block is the terraform block that chooses the service.
func (s *Service) Block() string {
	return fmt.Sprintf(`terraform {
  backend "remote" {
    hostname     = %q
    organization = "org"
    workspaces { name = "app" }
  }
}
`, s.hostname())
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
  services = { "tfe.v2.1" = "%[3]s/api/v2/" }
}
credentials %[2]q { token = "stand-in-token" }
`, text, s.hostname(), s.url))
	return env
}

// SetPolicy decides what happens to later runs.
func (s *Service) SetPolicy(policy Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy = policy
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

func (s *Service) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v2/ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("GET /api/v2/organizations/org/entitlement-set", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, "entitlement-sets", "org", object{"operations": true}, nil)
	})
	workspace := func(w http.ResponseWriter, _ *http.Request) {
		mode := "remote"
		if s.policy == StateOnly {
			mode = "local"
		}
		reply(w, "workspaces", "ws-1", object{
			"name": "app", "execution-mode": mode, "operations": mode == "remote", "terraform-version": s.engine.Version,
			"permissions": object{"can-queue-run": true, "can-queue-apply": true},
		}, nil)
	}
	mux.HandleFunc("GET /api/v2/organizations/org/workspaces/app", workspace)
	mux.HandleFunc("POST /api/v2/workspaces/ws-1/actions/lock", workspace)
	mux.HandleFunc("POST /api/v2/workspaces/ws-1/actions/unlock", workspace)
	mux.HandleFunc("POST /api/v2/workspaces/ws-1/state-versions", func(w http.ResponseWriter, req *http.Request) {
		state := s.read(req).Attributes.State
		if state == nil {
			// An older service's answer, on which the client sends the state inline.
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"errors":[{"title":"param is missing or the value is empty: state"}]}`)
			return
		}
		s.check(os.WriteFile(s.statePath(), state, 0o600))
		reply(w, "state-versions", "sv-1", nil, nil)
	})
	mux.HandleFunc("GET /api/v2/workspaces/ws-1/current-state-version", func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(s.statePath()); err != nil {
			http.NotFound(w, r)
			return
		}
		reply(w, "state-versions", "sv-1", object{"hosted-state-download-url": s.url + "/state"}, nil)
	})
	mux.HandleFunc("GET /state", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, s.statePath()) })

	// A run, its configuration, its plan and its apply share an id: its place in s.runs.
	ofRun := func(pattern string, handle func(http.ResponseWriter, *http.Request, *run)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handle(w, r, s.run(r.PathValue("id"))) })
	}
	configuration := func(w http.ResponseWriter, _ *http.Request, r *run) {
		reply(w, "configuration-versions", r.id, object{"status": "uploaded", "upload-url": s.url + "/upload/" + r.id}, nil)
	}
	mux.HandleFunc("POST /api/v2/workspaces/ws-1/configuration-versions", func(w http.ResponseWriter, req *http.Request) {
		id := strconv.Itoa(len(s.runs))
		r := &run{id: id, dir: filepath.Join(s.dir, id), speculative: s.read(req).Attributes.Speculative, logs: map[string]string{}}
		s.runs = append(s.runs, r)
		configuration(w, req, r)
	})
	ofRun("GET /api/v2/configuration-versions/{id}", configuration)
	ofRun("PUT /upload/{id}", func(_ http.ResponseWriter, req *http.Request, r *run) { s.check(unpack(req.Body, r.dir)) })
	mux.HandleFunc("POST /api/v2/runs", func(w http.ResponseWriter, req *http.Request) {
		body := s.read(req)
		r := s.run(body.Relationships["configuration-version"].Data.ID)
		s.plan(r, body.Attributes.Destroy)
		r.describe(w)
	})
	ofRun("GET /api/v2/runs/{id}", func(w http.ResponseWriter, _ *http.Request, r *run) { r.describe(w) })
	ofRun("POST /api/v2/runs/{id}/actions/apply", func(_ http.ResponseWriter, _ *http.Request, r *run) { s.apply(r) })
	ofRun("POST /api/v2/runs/{id}/actions/discard", func(_ http.ResponseWriter, _ *http.Request, r *run) { r.status = "discarded" })
	ofRun("POST /api/v2/runs/{id}/actions/cancel", func(_ http.ResponseWriter, _ *http.Request, r *run) { r.status = "canceled" })
	for _, step := range []string{"plans", "applies"} {
		ofRun("GET /api/v2/"+step+"/{id}", func(w http.ResponseWriter, _ *http.Request, r *run) {
			reply(w, step, r.id, object{"status": "finished", "log-read-url": s.url + "/logs/" + step + "/" + r.id}, nil)
		})
		ofRun("GET /logs/"+step+"/{id}", func(w http.ResponseWriter, req *http.Request, r *run) {
			log := "\x02" + r.logs[step] + "\x03" // the marks of its start and its end
			offset, _ := strconv.Atoi(req.FormValue("offset"))
			limit, _ := strconv.Atoi(req.FormValue("limit"))
			fmt.Fprint(w, log[min(offset, len(log)):min(offset+limit, len(log))])
		})
	}
	return mux
}

func (s *Service) run(id string) *run {
	n, err := strconv.Atoi(id)
	s.check(err)
	return s.runs[n]
}

func (s *Service) check(err error) {
	if err != nil {
		s.t.Errorf("the stand-in failed: %v", err)
	}
}

// resource is what the service reads of a request.
type resource struct {
	Attributes struct {
		Speculative bool
		Destroy     bool `json:"is-destroy"`
		State       []byte
	}
	Relationships map[string]struct{ Data struct{ ID string } }
}

func (s *Service) read(req *http.Request) resource {
	var body struct{ Data resource }
	s.check(json.NewDecoder(req.Body).Decode(&body))
	return body.Data
}

func reply(w http.ResponseWriter, kind, id string, attributes, relationships object) {
	w.Header().Set("Content-Type", "application/vnd.api+json")
	// It fails only when the client has gone.
	_ = json.NewEncoder(w).Encode(object{"data": object{"type": kind, "id": id, "attributes": attributes, "relationships": relationships}})
}
