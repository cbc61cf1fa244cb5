package command_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func hostFor(t testing.TB, e testenv.Engine, mainTF string, env ...string) command.Host {
	t.Helper()
	return command.Host{Dir: testenv.Dir(t, mainTF), Engine: e.Path(t), Env: testenv.Env(t, env...)}
}

func tryApply(t testing.TB, host command.Host, vars ...arguments.Var) (*command.Result, error) {
	return command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, Vars: vars}}.Run(t.Context())
}

func apply(t testing.TB, host command.Host, vars ...arguments.Var) *command.Result {
	t.Helper()
	result, err := tryApply(t, host, vars...)
	must(t, err)
	return result
}

func plan(t testing.TB, host command.Host, args arguments.Plan) *command.Result {
	t.Helper()
	result, err := command.Plan{Host: host, Args: args}.Run(t.Context())
	must(t, err)
	return result
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError requires an error of type T, and the kind that goes with it.
func wantError[T error](t testing.TB, result *command.Result, err error, kind diags.Kind) T {
	t.Helper()
	typed, ok := errors.AsType[T](err)
	if !ok || result.ErrorKind != kind || result.ExitCode != 1 {
		t.Fatalf("want %T and kind %q, got kind %q, exit code %d: %v", typed, kind, result.ErrorKind, result.ExitCode, err)
	}
	return typed
}

func read(t testing.TB, parts ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(parts...))
	must(t, err)
	return string(text)
}

func exists(parts ...string) bool {
	_, err := os.Stat(filepath.Join(parts...))
	return err == nil
}

// addresses lists the instances in the host's state.
func addresses(t testing.TB, host command.Host) (all []string) {
	t.Helper()
	host.View = nil
	s, err := command.State{Host: host}.Run(context.WithoutCancel(t.Context()))
	must(t, err)
	for _, instance := range s.Instances() {
		all = append(all, instance.Address.String())
	}
	return all
}

// recorder is a view that keeps its events.
type recorder struct {
	mu     sync.Mutex
	events []views.Event
}

func (r *recorder) Render(_ context.Context, event views.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}

func eventsOf[T views.Event](r *recorder) (found []T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range r.events {
		if e, ok := event.(T); ok {
			found = append(found, e)
		}
	}
	return found
}

// gated is a configuration whose second resource waits, once it has written the
// engine's pid to "waiting", until the file "go" exists.
const gated = `
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  input = terraform_data.first.id
  provisioner "local-exec" {
    command = "echo $PPID > pid; echo $$ > child; mv pid waiting; for i in $(seq 2400); do [ -e go ] && break; sleep 0.05; done"
  }
}
resource "terraform_data" "third" { input = terraform_data.second.id }
`

// start runs an apply of gated until it waits. The returned function gives its result.
func start(ctx context.Context, t *testing.T, host command.Host, id string) (finish func() (*command.Result, error)) {
	t.Helper()
	var result *command.Result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: id}}.Run(ctx)
	}()
	t.Cleanup(func() { _ = os.WriteFile(filepath.Join(host.Dir, "go"), nil, 0o600); <-done })
	testenv.Eventually(t, "the apply to reach its gate", func() bool {
		select {
		case <-done:
			t.Fatalf("the apply ended early: %v", err)
		default:
		}
		return exists(host.Dir, "waiting")
	})
	return func() (*command.Result, error) { <-done; return result, err }
}
