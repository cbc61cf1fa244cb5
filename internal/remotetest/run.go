package remotetest

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// run is made within the request that asks for it, so a client never waits in a queue.
type run struct {
	id, dir              string
	status               string
	speculative, changes bool
	logs                 map[string]string
}

func (r *run) describe(w http.ResponseWriter) {
	waiting := r.status == "planned"
	reply(w, "runs", r.id, object{
		"status": r.status, "has-changes": r.changes, "permissions": object{"can-apply": true},
		"actions": object{"is-confirmable": waiting, "is-discardable": waiting, "is-cancelable": r.status == "pending"},
	}, object{
		"plan":  object{"data": object{"type": "plans", "id": r.id}},
		"apply": object{"data": object{"type": "applies", "id": r.id}},
	})
}

func (s *Service) plan(r *run, destroy bool) {
	if s.policy == Queue {
		r.status = "pending"
		return
	}
	override := fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", s.statePath())
	s.check(os.WriteFile(filepath.Join(r.dir, "service_override.tf"), []byte(override), 0o600))
	log, code := s.execute(r, "init", "-input=false")
	if code == 0 {
		log, code = s.execute(r, "plan", "-input=false", "-detailed-exitcode", "-out=plan", fmt.Sprint("-destroy=", destroy))
	}
	r.logs["plans"], _, _ = strings.Cut(log, "Saved the plan to") // which a service keeps to itself
	r.changes = code == 2
	switch {
	case code == 1:
		r.status = "errored"
	case r.speculative || !r.changes:
		r.status = "planned_and_finished"
	case s.policy == Discard:
		r.status = "discarded"
	default:
		r.status = "planned"
	}
}

func (s *Service) apply(r *run) {
	log, code := s.execute(r, "apply", "-input=false", "plan")
	if r.logs["applies"], r.status = log, "applied"; code != 0 {
		r.status = "errored"
	}
}

// execute returns a log, which opens with the three lines that a client skips in an apply's.
func (s *Service) execute(r *run, args ...string) (log string, code int) {
	cmd := exec.Command(s.engine.Binary(), args...)
	cmd.Dir, cmd.Env = r.dir, s.env
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.check(err)
	}
	return fmt.Sprintf("%s\non the stand-in\nStarting...\n%s", s.engine, output), cmd.ProcessState.ExitCode()
}

// unpack writes the files at the top of an uploaded configuration.
func unpack(upload io.Reader, dir string) error {
	unzipped, err := gzip.NewReader(upload)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || filepath.Base(header.Name) != header.Name {
			continue
		}
		content, err := io.ReadAll(archive)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, header.Name), content, 0o600)); err != nil {
			return err
		}
	}
}
