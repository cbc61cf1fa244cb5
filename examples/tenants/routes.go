package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

const largestRequest = 16 << 20

func (s service) routes() http.Handler {
	mux := http.NewServeMux()
	// Each handler gets a host with an empty folder.
	handle := func(pattern string, work func(http.ResponseWriter, *http.Request, tenant, command.Host) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			t := s.tenant(r.PathValue("tenant"))
			host, remove, err := t.empty()
			if err != nil {
				reply(w, nil, err)
				return
			}
			answer, err := work(w, r, t, host)
			if result, _ := answer.(*command.Result); result == nil || result.Status != views.Running {
				remove()
			}
			reply(w, answer, err)
		})
	}

	handle("PUT /{tenant}/module", func(_ http.ResponseWriter, r *http.Request, t tenant, _ command.Host) (any, error) {
		module, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		return t.upload(r.Context(), module)
	})
	handle("POST /{tenant}/plans", func(_ http.ResponseWriter, r *http.Request, t tenant, _ command.Host) (any, error) {
		var values map[string]json.RawMessage
		if err := json.NewDecoder(r.Body).Decode(&values); err != nil {
			return nil, err
		}
		return t.plan(r.Context(), values)
	})
	handle("POST /{tenant}/applies/{digest}", func(_ http.ResponseWriter, r *http.Request, t tenant, host command.Host) (any, error) {
		return t.apply(context.WithoutCancel(r.Context()), host, r.PathValue("digest"))
	})
	handle("POST /{tenant}/recover", func(_ http.ResponseWriter, r *http.Request, _ tenant, host command.Host) (any, error) {
		return command.Recover{Host: host}.Run(r.Context())
	})
	handle("GET /{tenant}/runs", func(_ http.ResponseWriter, r *http.Request, _ tenant, host command.Host) (any, error) {
		return command.Runs{Host: host}.Run(r.Context())
	})
	handle("DELETE /{tenant}/runs/{id}", func(_ http.ResponseWriter, r *http.Request, _ tenant, host command.Host) (any, error) {
		cancelled, cancel := context.WithCancel(r.Context())
		cancel()
		return command.Attach{Host: host, ID: r.PathValue("id")}.Run(cancelled)
	})
	handle("GET /{tenant}/runs/{id}/events", follow)
	return http.MaxBytesHandler(mux, largestRequest)
}

// follow sends server-sent events. A browser that reconnects, to any replica, gets only those that it lacks.
func follow(w http.ResponseWriter, r *http.Request, _ tenant, host command.Host) (any, error) {
	w.Header().Set("Content-Type", "text/event-stream")
	host.View = views.Func(func(_ context.Context, event views.Event) error {
		fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.Header().Sequence, views.Marshal(event))
		return http.NewResponseController(w).Flush()
	})
	after, _ := strconv.ParseInt(r.Header.Get("Last-Event-ID"), 10, 64)
	_, _ = command.Attach{Host: host, ID: r.PathValue("id"), Watch: true, After: after}.Run(r.Context()) // the last event has the result
	return nil, nil
}

// reply sends the answer, or the error with its kind and its typed causes, such as the variables that are wrong.
func reply(w http.ResponseWriter, answer any, err error) {
	if err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		answer = map[string]any{"error": err.Error(), "error_kind": diags.KindOf(err), "errors": diags.CausesOf(err)}
	}
	if answer != nil {
		_ = json.NewEncoder(w).Encode(answer)
	}
}
