package remotetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
)

// serveRuns adds the routes of runs. A run, its configuration, its plan and its
// apply share an id, which holds its place in s.runs.
func (s *Service) serveRuns(mux *http.ServeMux) {
	ofRun := func(pattern string, handle func(http.ResponseWriter, *http.Request, *run)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) { handle(w, req, s.run(req.PathValue("id"))) })
	}
	configuration := func(w http.ResponseWriter, _ *http.Request, r *run) {
		reply(w, resource("configuration-versions", r.id, object{"status": "uploaded", "upload-url": s.url + "/upload/" + r.id}))
	}
	mux.HandleFunc("POST /api/v2/workspaces/ws-1/configuration-versions", func(w http.ResponseWriter, req *http.Request) {
		id := fmt.Sprint("run-", len(s.runs))
		r := &run{id: id, dir: filepath.Join(s.dir, id), speculative: s.read(req).Attributes.Speculative, logs: map[string]string{}}
		s.runs = append(s.runs, r)
		configuration(w, req, r)
	})
	ofRun("GET /api/v2/configuration-versions/{id}", configuration)
	ofRun("PUT /upload/{id}", func(_ http.ResponseWriter, req *http.Request, r *run) { s.check(unpack(req.Body, r.dir)) })
	mux.HandleFunc("POST /api/v2/runs", func(w http.ResponseWriter, req *http.Request) {
		body := s.read(req)
		r := s.run(body.Relationships["configuration-version"].Data.ID)
		r.runOptions = body.Attributes.runOptions
		// Only a cloud block's client sends the header, and Terraform 1.3 renders no JSON.
		r.structured = req.Header.Get("X-Terraform-Integration") == "cloud" && !strings.HasPrefix(s.engine.Version, "1.3.")
		s.plan(r)
		s.describe(w, r)
	})
	ofRun("GET /api/v2/runs/{id}", func(w http.ResponseWriter, _ *http.Request, r *run) { s.describe(w, r) })
	ofRun("GET /api/v2/runs/{id}/run-events", func(w http.ResponseWriter, _ *http.Request, _ *run) { reply(w, []object{}) })
	ofRun("POST /api/v2/runs/{id}/actions/apply", func(_ http.ResponseWriter, _ *http.Request, r *run) { s.apply(r) })
	ofRun("POST /api/v2/runs/{id}/actions/discard", func(_ http.ResponseWriter, _ *http.Request, r *run) { r.status = "discarded" })
	ofRun("POST /api/v2/runs/{id}/actions/cancel", func(_ http.ResponseWriter, _ *http.Request, r *run) { r.status = "canceled" })

	for _, step := range []string{"plans", "applies"} {
		ofRun("GET /api/v2/"+step+"/{id}", func(w http.ResponseWriter, _ *http.Request, r *run) { reply(w, s.step(step, r)) })
		ofRun("GET /logs/"+step+"/{id}", func(w http.ResponseWriter, req *http.Request, r *run) {
			log := "\x02" + r.logs[step] + "\x03" // the marks of its start and its end
			offset, _ := strconv.Atoi(req.FormValue("offset"))
			limit, _ := strconv.Atoi(req.FormValue("limit"))
			fmt.Fprint(w, log[min(offset, len(log)):min(offset+limit, len(log))])
		})
	}
	ofRun("GET /api/v2/plans/{id}/json-output-redacted", func(w http.ResponseWriter, _ *http.Request, r *run) {
		s.check(json.NewEncoder(w).Encode(s.redactedPlan(r)))
	})
	ofRun("GET /api/v2/plans/{id}/json-output", func(w http.ResponseWriter, req *http.Request, r *run) {
		if !s.admin {
			http.NotFound(w, req)
			return
		}
		plan, _ := s.execute(r, "show", "-json", "plan")
		fmt.Fprint(w, plan)
	})
}

func (s *Service) run(id string) *run {
	n, err := strconv.Atoi(strings.TrimPrefix(id, "run-"))
	s.check(err)
	return s.runs[n]
}

// step is a run's plan or its apply.
func (s *Service) step(kind string, r *run) object {
	return resource(kind, r.id, object{"status": "finished", "has-changes": r.changes, "log-read-url": s.url + "/logs/" + kind + "/" + r.id})
}

func (s *Service) describe(w http.ResponseWriter, r *run) {
	waiting := r.status == "planned" || r.status == "planned_and_saved"
	data := resource("runs", r.id, object{
		"status": r.status, "has-changes": r.changes, "is-destroy": r.Destroy, "permissions": object{"can-apply": true},
		"actions": object{"is-confirmable": waiting, "is-discardable": waiting, "is-cancelable": r.status == "pending"},
	})
	data["relationships"] = object{
		"plan":      object{"data": object{"type": "plans", "id": r.id}},
		"apply":     object{"data": object{"type": "applies", "id": r.id}},
		"workspace": object{"data": object{"type": "workspaces", "id": "ws-1"}},
	}
	reply(w, data, s.step("plans", r), s.workspace())
}
