// Package moduletest serves git repositories on loopback in the three ways that modules are fetched.
//
// For the repository in the folder OWNER/NAME.git, these are sources:
//
//	git::https://HOST/git/OWNER/NAME.git?ref=REF
//	https://HOST/archives/OWNER/NAME/REF.zip, or .tar.gz
//	HOST/OWNER/NAME/git and HOST/OWNER/NAME/zip, whose versions are the tags that begin with "v"
//
// The owner "private" needs [Token], as a bearer's or as a password.
package moduletest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Token opens the private modules.
const Token = "module-token-0123456789"

// Server is a running registry, git server and server of archives.
type Server struct {
	// Dir has the repositories.
	Dir, Host string
	// Env makes the engines and git trust it.
	Env []string
	// Downloads counts the clones and the archives that it has sent.
	Downloads atomic.Int64
	Close     func()
}

// Start serves dir, and delays each request.
func Start(dir string, delay time.Duration) (*Server, error) {
	s := &Server{Dir: dir}
	routes := http.NewServeMux()
	routes.HandleFunc("/.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, map[string]string{"modules.v1": "/modules/"})
	})
	routes.HandleFunc("/modules/{owner}/{name}/{form}/versions", guarded(s.versions))
	routes.HandleFunc("/modules/{owner}/{name}/{form}/{version}/download", guarded(s.location))
	routes.HandleFunc("/archives/{owner}/{name}/{file}", guarded(s.archive))
	routes.HandleFunc("/git/{owner}/", guarded(s.git))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		routes.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // git closes connections that it has not used
	server.StartTLS()
	s.Host, s.Close = server.Listener.Addr().String(), server.Close
	trusted := filepath.Join(dir, "trusted.pem")
	s.Env = []string{"SSL_CERT_FILE=" + trusted, "GIT_SSL_CAINFO=" + trusted, "GIT_TERMINAL_PROMPT=0"}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return s, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(trusted, certificate, 0o600))
}

// New is [Start] for a test.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.TempDir(), 0)
	t.Cleanup(s.Close)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Publish commits the files to a repository such as "acme/network", and puts the tag on that commit.
func (s *Server) Publish(repository, tag string, files fs.FS) error {
	dir := filepath.Join(s.Dir, repository+".git")
	err := os.MkdirAll(dir, 0o700)
	run := func(args ...string) {
		if err == nil {
			_, err = git(dir, args...)
		}
	}
	run("init", "--initial-branch=main")
	run("rm", "-r", "--ignore-unmatch", ".")
	err = errors.Join(err, os.CopyFS(dir, files))
	run("add", ".")
	run("commit", "--allow-empty", "--message="+tag)
	run("tag", "--force", "--message="+tag, tag)
	return err
}

func git(dir string, args ...string) ([]byte, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	return cmd.Output()
}

func reply(w http.ResponseWriter, document any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(document)
}

func guarded(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if r.PathValue("owner") != "private" || password == Token || r.Header.Get("Authorization") == "Bearer "+Token || r.URL.Query().Has("signature") {
			serve(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="modules"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func repositoryOf(r *http.Request) string { return r.PathValue("owner") + "/" + r.PathValue("name") }

func (s *Server) versions(w http.ResponseWriter, r *http.Request) {
	tags, _ := git(filepath.Join(s.Dir, repositoryOf(r)+".git"), "tag", "--list", "v*") // without it there are no versions
	var versions []map[string]string
	for tag := range strings.FieldsSeq(string(tags)) {
		versions = append(versions, map[string]string{"version": tag[1:]})
	}
	reply(w, map[string]any{"modules": []any{map[string]any{"versions": versions}}})
}

func (s *Server) location(w http.ResponseWriter, r *http.Request) {
	location := fmt.Sprintf("git::https://%s/git/%s.git?ref=v%s", s.Host, repositoryOf(r), r.PathValue("version"))
	if r.PathValue("form") == "zip" {
		location = fmt.Sprintf("/archives/%s/v%s.zip?signature=%d", repositoryOf(r), r.PathValue("version"), time.Now().UnixNano())
	}
	w.Header().Set("X-Terraform-Get", location)
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) archive(w http.ResponseWriter, r *http.Request) {
	ref, isZip := strings.CutSuffix(r.PathValue("file"), ".zip")
	format := map[bool]string{true: "zip", false: "tar.gz"}[isZip]
	content, err := git(filepath.Join(s.Dir, repositoryOf(r)+".git"), "archive", "--format="+format, strings.TrimSuffix(ref, ".tar.gz"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.Method == http.MethodGet && r.Header.Get("Range") != "bytes=0-0" {
		s.Downloads.Add(1)
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

func (s *Server) git(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // git reports a request that is cut short
	if bytes.Contains(body, []byte("want ")) && bytes.Contains(body, []byte("done")) {
		s.Downloads.Add(1)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	program, _ := exec.LookPath("git") // the handler reports it
	env := []string{"GIT_PROJECT_ROOT=" + s.Dir, "GIT_HTTP_EXPORT_ALL=1"}
	(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Root: "/git", Env: env}).ServeHTTP(w, r)
}
