package remotetest

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// run is made within the request that asks for it, so a client never waits in a queue.
type run struct {
	runOptions
	id, dir              string
	status               string
	speculative, changes bool
	// structured says that the logs are JSON, which a cloud block's client renders.
	structured bool
	logs       map[string]string
}

// runOptions is what a client asks of a run.
type runOptions struct {
	Destroy     bool     `json:"is-destroy"`
	RefreshOnly bool     `json:"refresh-only"`
	AutoApply   bool     `json:"auto-apply"`
	SavePlan    bool     `json:"save-plan"`
	Targets     []string `json:"target-addrs"`
	Replace     []string `json:"replace-addrs"`
	// The values are HCL expressions.
	Variables []struct{ Key, Value string }
}

func (o runOptions) flags() []string {
	flags := []string{fmt.Sprint("-destroy=", o.Destroy), fmt.Sprint("-refresh-only=", o.RefreshOnly)}
	for _, address := range o.Targets {
		flags = append(flags, "-target="+address)
	}
	for _, address := range o.Replace {
		flags = append(flags, "-replace="+address)
	}
	return flags
}

func (s *Service) plan(r *run) {
	if s.policy == Queue {
		r.status = "pending"
		return
	}
	var variables strings.Builder
	for _, v := range r.Variables {
		fmt.Fprintf(&variables, "%s = %s\n", v.Key, v.Value)
	}
	override := fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", s.statePath())
	s.check(os.WriteFile(filepath.Join(r.dir, "service_override.tf"), []byte(override), 0o600))
	s.check(os.WriteFile(filepath.Join(r.dir, "zzz_service.auto.tfvars"), []byte(variables.String()), 0o600))
	log, code := s.execute(r, "init", "-input=false")
	if code == 0 {
		args := []string{"plan", "-input=false", "-detailed-exitcode", "-out=plan", fmt.Sprint("-json=", r.structured)}
		log, code = s.execute(r, append(args, r.flags()...)...)
	}
	r.logs["plans"], _, _ = strings.Cut(s.logHeader()+log, "Saved the plan to") // which a service keeps to itself
	r.changes = code == 2
	switch {
	case code == 1:
		r.status = "errored"
	case r.speculative || !r.changes:
		r.status = "planned_and_finished"
	case s.policy == Discard:
		r.status = "discarded"
	case r.SavePlan:
		r.status = "planned_and_saved"
	case r.AutoApply:
		s.apply(r)
	default:
		r.status = "planned"
	}
}

func (s *Service) apply(r *run) {
	log, code := s.execute(r, "apply", "-input=false", fmt.Sprint("-json=", r.structured), "plan")
	r.logs["applies"] = s.logHeader() + log
	r.status = "applied"
	if code != 0 {
		r.status = "errored"
	}
}

// logHeader is the three lines that a client skips in an apply's log.
func (s *Service) logHeader() string {
	return fmt.Sprintf("%s\non the stand-in\nStarting...\n", s.engine)
}

// redactedPlan is the form of a plan from which a client draws the diff.
func (s *Service) redactedPlan(r *run) object {
	var plan, schemas object
	text, _ := s.execute(r, "show", "-json", "plan")
	s.check(json.Unmarshal([]byte(text), &plan))
	text, _ = s.execute(r, "providers", "schema", "-json")
	s.check(json.Unmarshal([]byte(text), &schemas))
	return object{
		"plan_format_version":     plan["format_version"],
		"resource_changes":        plan["resource_changes"],
		"resource_drift":          plan["resource_drift"],
		"output_changes":          plan["output_changes"],
		"provider_format_version": schemas["format_version"],
		"provider_schemas":        schemas["provider_schemas"],
	}
}

func (s *Service) execute(r *run, args ...string) (output string, code int) {
	cmd := exec.Command(s.engine.Binary(), args...)
	cmd.Dir, cmd.Env = r.dir, s.env
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.check(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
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
