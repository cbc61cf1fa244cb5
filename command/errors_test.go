package command_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// The other kinds are produced where they are refused or recovered from.
func TestErrorKinds(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		for name, c := range map[string]struct {
			config string
			vars   arguments.Vars
			kind   diags.Kind
		}{
			"syntax":       {config: `resource "a" {`, kind: diags.KindInvalidConfig},
			"reference":    {config: `output "o" { value = var.absent }`, kind: diags.KindInvalidConfig},
			"cycle":        {config: "locals {\n a = local.b\n b = local.a\n}", kind: diags.KindInvalidConfig},
			"no module":    {config: `module "m" { source = "./absent" }`, kind: diags.KindInvalidConfig},
			"bad argument": {config: `resource "null_resource" "a" { nonsense = 1 }`, kind: diags.KindInvalidConfig},
			"missing":      {config: `variable "v" {}`, kind: diags.KindMissingVariable},
			"wrong type":   {config: `variable "v" { type = number }`, vars: arguments.Vars{arguments.Value("v", "x")}, kind: diags.KindInvalidVariable},
			"version":      {config: `terraform { required_version = "< 1" }`, kind: diags.KindEngineVersion},
			"no provider":  {config: `resource "absent_thing" "a" {}`, kind: diags.KindProviderInstall},
			"failed read":  {config: `data "local_file" "a" { filename = "absent" }`, kind: diags.KindResourceFailed},
		} {
			result, err := tryApply(t, hostFor(t, e, c.config), c.vars...)
			if result.ErrorKind != c.kind || diags.KindOf(err) != c.kind || strings.Contains(err.Error(), "folders-v1") {
				t.Errorf("%s: got %q, want %q: %v", name, result.ErrorKind, c.kind, err)
			}
		}
	})
}

func TestResourceFailed(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `
resource "null_resource" "good" {}
resource "null_resource" "bad" {
  count = 2
  provisioner "local-exec" { command = "exit 3" }
}`)
		result, err := tryApply(t, host)
		want := []string{"null_resource.bad[0]", "null_resource.bad[1]"}
		if failed := wantError[*diags.ResourceFailedError](t, result, err, diags.KindResourceFailed); !slices.Equal(failed.Addresses, want) {
			t.Errorf("failed: %v", failed.Addresses)
		}
		if len(result.Completed) != 1 || result.Completed[0].Address != "null_resource.good" || len(result.Failed) != 2 {
			t.Errorf("completed %v, failed %v", result.Completed, result.Failed)
		}

		attached, attachErr := command.Attach{Host: host}.Run(t.Context())
		_ = wantError[*diags.ResourceFailedError](t, attached, attachErr, diags.KindResourceFailed)
		result.Replayed = true // the one difference
		first, _ := json.Marshal(result)
		second, _ := json.Marshal(attached)
		if diff := cmp.Diff(string(first), string(second)) + cmp.Diff(err.Error(), attachErr.Error()); diff != "" {
			t.Errorf("attach differs: %s", diff)
		}
	})
}

func TestStateLocked(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, server.Block()+`output "o" { value = 1 }`)
		server.SetLock([]byte(`{"ID": "lock-7", "Who": "deploy@elsewhere", "Operation": "OperationTypeApply", "Created": "2030-01-02T03:04:05Z"}`))
		result, err := tryApply(t, host)
		got := wantError[*diags.StateLockedError](t, result, err, diags.KindStateLocked)
		want := &diags.StateLockedError{ID: "lock-7", Who: "deploy@elsewhere", Operation: "OperationTypeApply", Created: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
		if !slices.Contains(testenv.Both, e) {
			want = &diags.StateLockedError{ID: "lock-7"} // these describe their own request, not the holder
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestBackendChanged(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, `resource "null_resource" "a" {}`)
		apply(t, host)
		testenv.Write(t, host.Dir, "backend.tf", server.Block())
		result, err := tryApply(t, host)
		if _ = wantError[*diags.BackendChangedError](t, result, err, diags.KindBackendChanged); server.State() != nil {
			t.Fatal("the state was migrated unasked")
		}
		_, err = command.Init{Host: host, Args: arguments.Init{Backend: arguments.Backend{ForceCopy: true}}}.Run(t.Context())
		if must(t, err); plan(t, host, arguments.Plan{}).Changed {
			t.Error("the state did not move")
		}
		testenv.Write(t, host.Dir, "backend.tf", testenv.NewHTTPBackend(t).Block())
		result, err = tryApply(t, host)
		_ = wantError[*diags.BackendChangedError](t, result, err, diags.KindBackendChanged)
	})
}

func TestUnknownFailureKeepsItsWords(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, "terraform {\n backend \"http\" {\n address = \"http://127.0.0.1:1\"\n retry_max = 0\n }\n}")
		result, err := tryApply(t, host)
		unknown := wantError[*diags.UnknownError](t, result, err, diags.KindUnknown)
		if !strings.Contains(unknown.Stderr, "refused") || !strings.Contains(err.Error(), "refused") || unknown.ExitCode != 1 {
			t.Errorf("%+v\n%v", unknown, err)
		}
	})
}
