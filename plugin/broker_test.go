//go:build unix

package plugin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// spy notes the steps that its source served.
type spy struct {
	command.ProviderSource
	// after runs once, when the first plan has been served and has yet to start.
	after func()

	mu    sync.Mutex
	steps []string
}

func (s *spy) Serve(ctx context.Context, request provider.Request) (provider.Session, error) {
	session, err := s.ProviderSource.Serve(ctx, request)
	s.mu.Lock()
	defer s.mu.Unlock()
	if session != nil && len(session.Endpoints()) > 0 {
		s.steps = append(s.steps, string(request.Step))
	}
	if s.after != nil && request.Step == "plan" {
		s.after()
		s.after = nil
	}
	return session, err
}

// stateServer is an http backend.
func stateServer(t *testing.T) string {
	var mu sync.Mutex
	var state []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodPost {
			state, _ = io.ReadAll(r.Body)
		} else {
			_, _ = w.Write(state)
		}
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}\n", server.URL)
}

func document(t *testing.T, result *command.Result) (plan map[string]any) {
	t.Helper()
	must(t, json.Unmarshal(result.Plan.Document(), &plan))
	delete(plan, "timestamp")
	delete(plan, "relevant_attributes") // in the order of a Go map
	return plan
}

func TestBroker(t *testing.T) {
	t.Parallel()
	mirror := providerMirror(t)
	locked := func(t *testing.T, e testenv.Engine, mainTF string) (fixture, *spy) {
		f := newFixture(t, e, mainTF)
		e.Run(t, f.Dir, f.Env, "init", "-plugin-dir", mirror)
		s := &spy{ProviderSource: &plugin.Broker{CacheDir: t.TempDir()}}
		f.Broker = s
		return f, s
	}
	each := func(name string, engines []testenv.Engine, test func(*testing.T, testenv.Engine)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Each(t, engines, test)
		})
	}
	const widget = "resource \"test_widget\" \"old\" { name = \"old\" }\n"

	each("applies the plain way unless told", testenv.Both, func(t *testing.T, e testenv.Engine) {
		for apply, want := range map[bool][]string{false: {"plan", "show"}, true: {"apply", "plan", "show"}} {
			f, s := locked(t, e, twoRegions)
			s.ProviderSource.(*plugin.Broker).Apply = apply
			result, err := f.apply(t.Context())
			must(t, err)
			equal(t, "regions", regions(t, result), "north south")
			equal(t, "steps", slices.Sorted(slices.Values(s.steps)), want)
			equal(t, "skips", f.events.skips(), []string(nil))
		}
	})

	each("finds a type left in a remote state", testenv.Both, func(t *testing.T, e testenv.Engine) {
		backend := stateServer(t)
		f, s := locked(t, e, backend+twoRegions+widget)
		e.Run(t, f.Dir, f.Env, "apply", "-auto-approve")
		testenv.Write(t, f.Dir, "main.tf", backend+twoRegions)
		brokered, err := command.Plan{Host: f.Host, Args: arguments.Plan{Out: "saved"}}.Run(t.Context())
		must(t, err)
		equal(t, "steps", s.steps, []string{"state", "plan", "show"})
		equal(t, "skips", f.events.skips(), []string(nil))
		f.Broker = nil
		plain, err := command.Plan{Host: f.Host}.Run(t.Context())
		must(t, err)
		equal(t, "plan", document(t, brokered), document(t, plain))
		if out := e.Run(t, f.Dir, f.Env, "apply", "-no-color", "saved"); !strings.Contains(out, "0 added, 0 changed, 1 destroyed") {
			t.Errorf("the plain engine said:\n%s", out)
		}
	})

	each("plans again when the state changes under it", testenv.Both, func(t *testing.T, e testenv.Engine) {
		f, s := locked(t, e, twoRegions)
		s.after = func() {
			testenv.Write(t, f.Dir, "late.tf", widget)
			e.Run(t, f.Dir, f.Env, "apply", "-auto-approve")
			must(t, os.Remove(filepath.Join(f.Dir, "late.tf")))
		}
		result, err := command.Plan{Host: f.Host}.Run(t.Context())
		must(t, err)
		equal(t, "to destroy", result.Plan.Summary().Remove, 1)
		equal(t, "diagnostics", len(result.Diagnostics), 0)
		equal(t, "skips", f.events.skips(), []string{"plan: example.com/tfrun/test: test_widget turned out to be in use, and was left out of the schema"})
	})

	each("gives the plain diagnostics", testenv.Both, func(t *testing.T, e testenv.Engine) {
		f, s := locked(t, e, strings.Replace(twoRegions, `"north"`, `"invalid"`, 1))
		texts := func() (all []string) {
			planned, _ := command.Plan{Host: f.Host}.Run(t.Context())
			validated, _ := command.Validate{Host: f.Host}.Run(t.Context())
			for _, d := range append(planned.Diagnostics, validated.Diagnostics...) {
				all = append(all, d.String())
			}
			return all
		}
		brokered := texts()
		equal(t, "steps", s.steps, []string{"plan", "validate"})
		equal(t, "skips", f.events.skips(), []string(nil))
		f.Broker = nil
		if equal(t, "diagnostics", brokered, texts()); len(brokered) != 2 {
			t.Errorf("got %q", brokered)
		}
	})

	each("stops a plan that is cancelled", testenv.Both, func(t *testing.T, e testenv.Engine) {
		f, _ := locked(t, e, twoRegions)
		must(t, f.cloud.Stall(testprovider.Plan, "a"))
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_ = f.cloud.AwaitStall(ctx, testprovider.Plan, "a")
			cancel()
		}()
		result, _ := command.Plan{Host: f.Host}.Run(ctx)
		equal(t, "status", result.Status, views.Cancelled)
	})

	each("shows the trace of a provider that crashes", testenv.Both[:1], func(t *testing.T, e testenv.Engine) {
		f, s := locked(t, e, twoRegions)
		s.ProviderSource.(*plugin.Broker).Apply = true
		must(t, f.cloud.Crash(testprovider.Create, "b"))
		if result, err := f.apply(t.Context()); err == nil || !strings.Contains(fmt.Sprint(result.Diagnostics), "told to crash") {
			t.Errorf("got %v", result.Diagnostics)
		}
	})

	each("refuses a provider that the lock file does not name", testenv.Both, func(t *testing.T, e testenv.Engine) {
		f, _ := locked(t, e, twoRegions)
		_, err := command.Plan{Host: f.Host}.Run(t.Context())
		must(t, err)
		lock, err := os.ReadFile(filepath.Join(f.Dir, ".terraform.lock.hcl"))
		must(t, err)
		testenv.Write(t, f.Dir, ".terraform.lock.hcl", regexp.MustCompile(`h1:[^"]+`).ReplaceAllString(string(lock), "h1:"+strings.Repeat("A", 43)+"="))
		_, err = command.Plan{Host: f.Host}.Run(t.Context())
		if !errors.As(err, new(*diags.ProviderInstallError)) || !strings.Contains(err.Error(), "does not match the lock file") {
			t.Errorf("got %v", err)
		}
	})

	each("is the command line's default", testenv.Both[:1], func(t *testing.T, e testenv.Engine) {
		f, _ := locked(t, e, twoRegions)
		for _, c := range []struct {
			setting, output string
			status          int
			cached          bool
		}{
			{"TFRUN_BROKER=", `"status":"succeeded"`, 0, true},
			{"TFRUN_BROKER=OFF", `"status":"succeeded"`, 0, false},
			{"TFRUN_BROKER=false", "Cannot read TFRUN_BROKER", 1, false},
			{"TF_LOG_PROVIDER=error", `"reason":"TF_LOG_PROVIDER is set"`, 0, false},
		} {
			cache := t.TempDir()
			var stdout bytes.Buffer
			host := command.Host{Dir: f.Dir, Engine: f.Engine, Env: append(f.Env, c.setting, "TFRUN_CACHE_DIR="+cache)}
			plan, _ := clicmd.Commands(clicmd.Config{Host: host, Stdout: &stdout, Stderr: io.Discard})["plan"]()
			status := plan.Run([]string{"-json"})
			schemas, _ := filepath.Glob(filepath.Join(cache, "broker", "v2", "schema-*"))
			if status != c.status || !strings.Contains(stdout.String(), c.output) || (len(schemas) > 0) != c.cached {
				t.Errorf("%s: exit status %d, %d schemas cached\n%s", c.setting, status, len(schemas), &stdout)
			}
		}
	})
}

func TestBrokerStandsAsideForARemoteRun(t *testing.T) {
	session, err := new(plugin.Broker).Serve(t.Context(), provider.Request{Step: "plan", Remote: true})
	if !errors.As(err, new(*provider.UnsureError)) || session != nil || !strings.Contains(err.Error(), "remote") {
		t.Errorf("got %+v, %v", session, err)
	}
}
