package main

import (
	"crypto/subtle"
	"embed"
	"encoding/json"
	"io/fs"
	"log"
	"net/http"
	"net/url"
)

//go:embed page
var files embed.FS

func (s *service) handler(token string) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /runs", func(w http.ResponseWriter, req *http.Request) {
		runs, err := s.list(req.Context())
		if err != nil {
			log.Print("some runs cannot be read: ", err)
		}
		reply(w, http.StatusOK, runs)
	})
	api.HandleFunc("POST /runs", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusAccepted, map[string]string{"run_id": s.start()})
	})
	api.Handle("GET /runs/{id}/events", s.withRun(stream))
	api.Handle("POST /runs/{id}/approve", s.withRun(func(w http.ResponseWriter, _ *http.Request, r *run) {
		if !r.approve() {
			http.Error(w, "The run is not waiting for approval.", http.StatusConflict)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	api.Handle("POST /runs/{id}/cancel", s.withRun(func(w http.ResponseWriter, _ *http.Request, r *run) {
		r.cancel()
		w.WriteHeader(http.StatusAccepted)
	}))

	page, _ := fs.Sub(files, "page") // it fails only for a malformed name
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(page)) // holds no data, so it needs no token
	mux.Handle("/runs", needToken(token, api))
	mux.Handle("/runs/", needToken(token, api))
	return localOnly(http.NewCrossOriginProtection().Handler(mux))
}

// localOnly refuses a request for any other name. Under DNS rebinding a foreign
// site's name leads here, and the browser takes that site for the same origin.
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if name := (&url.URL{Host: req.Host}).Hostname(); name != "127.0.0.1" && name != "localhost" {
			http.Error(w, "This service answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, req)
	})
}

// needToken takes the token from a header. A browser would attach a cookie by
// itself, and share it with every other port of this machine.
func needToken(token string, next http.Handler) http.Handler {
	wanted := []byte("Bearer " + token)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		given := req.Header.Get("Authorization")
		unescaped, _ := url.PathUnescape(given) // a browser sends only Latin letters in a header
		if subtle.ConstantTimeCompare([]byte(given), wanted)|subtle.ConstantTimeCompare([]byte(unescaped), wanted) == 0 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "The token is missing or wrong.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, req)
	})
}

func (s *service) withRun(handle func(http.ResponseWriter, *http.Request, *run)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r := s.find(req.Context(), req.PathValue("id"))
		if r == nil {
			http.Error(w, "There is no such run.", http.StatusNotFound)
			return
		}
		handle(w, req, r)
	})
}

// stream writes the run's messages from its start to its end, one on each line.
func stream(w http.ResponseWriter, req *http.Request, r *run) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	for sent := 0; ; {
		messages, grown := r.after(sent)
		for _, m := range messages {
			if json.NewEncoder(w).Encode(m) != nil || m.Kind == "end" {
				return
			}
		}
		sent += len(messages)
		_ = http.NewResponseController(w).Flush() // a client that has gone ends the context
		select {
		case <-grown:
		case <-req.Context().Done():
			return
		}
	}
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
