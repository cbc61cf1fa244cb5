package remotetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
)

func (s *Service) workspace() object {
	mode := "remote"
	if s.policy == StateOnly {
		mode = "local"
	}
	return resource("workspaces", "ws-1", object{
		"name": "app", "execution-mode": mode, "operations": mode == "remote", "terraform-version": s.engine.Version,
		"structured-run-output-enabled": true, "locked": s.locked,
		"permissions": object{"can-queue-run": true, "can-queue-apply": true},
	})
}

// serveWorkspace adds the routes of the organisation, the workspace, its lock and its state.
func (s *Service) serveWorkspace(mux *http.ServeMux) {
	mux.HandleFunc("GET /api/v2/ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("GET /api/v2/organizations/org/entitlement-set", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, resource("entitlement-sets", "org", object{"operations": true}))
	})
	mux.HandleFunc("GET /api/v2/organizations/org/workspaces", func(w http.ResponseWriter, _ *http.Request) { reply(w, []object{s.workspace()}) })
	mux.HandleFunc("GET /api/v2/organizations/org/workspaces/{other}", http.NotFound)
	mux.HandleFunc("GET /api/v2/organizations/org/workspaces/app", func(w http.ResponseWriter, _ *http.Request) { reply(w, s.workspace()) })
	for _, list := range []string{"vars", "all-vars"} {
		mux.HandleFunc("GET /api/v2/workspaces/ws-1/"+list, func(w http.ResponseWriter, _ *http.Request) { reply(w, []object{}) })
	}

	mux.HandleFunc("POST /api/v2/workspaces/ws-1/actions/lock", func(w http.ResponseWriter, _ *http.Request) {
		if s.locked {
			w.WriteHeader(http.StatusConflict)
			return
		}
		s.locked = true
		reply(w, s.workspace())
	})
	for _, action := range []string{"unlock", "force-unlock"} {
		mux.HandleFunc("POST /api/v2/workspaces/ws-1/actions/"+action, func(w http.ResponseWriter, _ *http.Request) {
			s.locked = false
			reply(w, s.workspace())
		})
	}

	mux.HandleFunc("POST /api/v2/workspaces/ws-1/state-versions", func(w http.ResponseWriter, req *http.Request) {
		state := s.read(req).Attributes.State
		if state == nil {
			// An older service's answer, on which the client sends the state inline.
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"errors":[{"title":"param is missing or the value is empty: state"}]}`)
			return
		}
		s.check(os.WriteFile(s.statePath(), state, 0o600))
		reply(w, resource("state-versions", "sv-1", nil))
	})
	ofState := func(pattern string, handle http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			if _, err := os.Stat(s.statePath()); err != nil {
				http.NotFound(w, req)
				return
			}
			handle(w, req)
		})
	}
	ofState("GET /api/v2/workspaces/ws-1/current-state-version", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, resource("state-versions", "sv-1", object{"hosted-state-download-url": s.url + "/state"}))
	})
	ofState("GET /state", func(w http.ResponseWriter, req *http.Request) { http.ServeFile(w, req, s.statePath()) })
	ofState("GET /api/v2/workspaces/ws-1/current-state-version-outputs", func(w http.ResponseWriter, _ *http.Request) {
		list := []object{}
		for _, output := range s.outputs() {
			list = append(list, output)
		}
		reply(w, list)
	})
	ofState("GET /api/v2/state-version-outputs/{name}", func(w http.ResponseWriter, req *http.Request) {
		reply(w, s.outputs()[req.PathValue("name")])
	})
}

// outputs gives the state's outputs as resources, by name.
func (s *Service) outputs() map[string]object {
	var state struct {
		Outputs map[string]struct {
			Value, Type json.RawMessage
			Sensitive   bool
		}
	}
	text, err := os.ReadFile(s.statePath())
	s.check(err)
	s.check(json.Unmarshal(text, &state))
	outputs := map[string]object{}
	for name, o := range state.Outputs {
		outputs[name] = resource("state-version-outputs", name, object{"name": name, "value": o.Value, "detailed-type": o.Type, "sensitive": o.Sensitive})
	}
	return outputs
}
