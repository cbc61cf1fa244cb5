package workdir_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/workdir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t *testing.T, kind diags.Kind, err error) {
	t.Helper()
	if diags.KindOf(err) != kind {
		t.Errorf("want %s, got %v", kind, err)
	}
}

func tree(namesAndTexts ...string) fstest.MapFS {
	all := fstest.MapFS{}
	for i := 0; i < len(namesAndTexts); i += 2 {
		all[namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1])}
	}
	return all
}

// apply opens the folder with a new home, as a restarted container would have.
func apply(t *testing.T, e testenv.Engine, folder workdir.Folder, id string, env ...string) (command.Host, *command.Result) {
	t.Helper()
	host, err := folder.Open(t.Context(), command.Host{Engine: e.Path(t), Env: testenv.Env(t, env...)})
	must(t, err)
	result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: id}}.Run(t.Context())
	must(t, err)
	return host, result
}

func TestEmbeddedFiles(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		backend := &testenv.HTTPBackend{}
		var password atomic.Value
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, given, _ := r.BasicAuth()
			password.Store(given)
			backend.ServeHTTP(w, r)
		}))
		defer server.Close()
		files := tree(
			"root/main.tf", "terraform {\n  backend \"local\" { path = \"own.tfstate\" }\n}\nmodule \"m\" { source = \"../m\" }",
			"root/old.tf", `resource "terraform_data" "old" {}`,
			"root/terraform.tfstate", "a developer's",
			"m/main.tf", "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"${path.module}/run.sh\" }\n}",
			"m/run.sh", "#!/bin/sh\n",
		)
		settings := map[string]any{"address": server.URL, "username": "u", "password": "first-${password}", "retry_max": 0}
		folder := workdir.Folder{Root: t.TempDir(), Name: "acme", Files: files, Dir: "root", Backend: workdir.Backend{Type: "http", Settings: settings}}
		_, first := apply(t, e, folder, "one")
		if len(first.Completed) != 2 || !strings.Contains(string(backend.State()), `"old"`) || password.Load() != "first-${password}" {
			t.Fatalf("%v with the password %q; state:\n%s", first.Completed, password.Load(), backend.State())
		}

		settings["password"] = "second-password"
		if _, again := apply(t, e, folder, "one"); again.Durations != first.Durations || !again.Replayed {
			t.Errorf("the same id ran again: %+v", again.Result)
		}
		// The program's next release has one file less.
		delete(files, "root/old.tf")
		host, second := apply(t, e, folder, "two")
		if second.Planned.Remove != 1 || second.Planned.Add != 0 || password.Load() != "second-password" {
			t.Errorf("%+v with the password %q", second.Planned, password.Load())
		}
		if _, third := apply(t, e, folder, "three"); third.Durations.Init != 0 {
			t.Error("a folder that has not changed was initialised again")
		}

		settings["address"] = server.URL + "/elsewhere"
		_, err := folder.Open(t.Context(), host)
		wantKind(t, diags.KindBackendChanged, err)
		for _, name := range []string{"errored.tfstate", "by-state-flag.tfstate"} {
			testenv.Write(t, host.Dir, name, "{}")
			wantKind(t, diags.KindStateNotSaved, folder.Remove(t.Context()))
			must(t, os.Remove(filepath.Join(host.Dir, name)))
		}
		must(t, folder.Remove(t.Context()))
		if _, err := os.Stat(host.Dir); err == nil {
			t.Error("the folder is still there")
		}
	})
}

func TestModuleFromARegistry(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var downloads atomic.Int32
		registry := http.NewServeMux()
		registry.HandleFunc("/modules/acme/site/aws/versions", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"modules":[{"versions":[{"version":"1.0.0"},{"version":"2.0.0"}]}]}`)
		})
		registry.HandleFunc("/modules/acme/site/aws/{version}/download", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Terraform-Get", "http://"+r.Host+"/archives/"+r.PathValue("version")+"/site.zip")
			w.WriteHeader(http.StatusNoContent)
		})
		registry.HandleFunc("/archives/{version}/site.zip", func(w http.ResponseWriter, r *http.Request) {
			downloads.Add(1)
			archive := zip.NewWriter(w)
			_ = archive.AddFS(tree("release", r.PathValue("version"), "web/main.tf", `output "release" { value = file("../release") }`))
			_ = archive.Close()
		})
		server := httptest.NewServer(registry)
		defer server.Close()
		outside := t.TempDir()
		testenv.Write(t, outside, "rc", fmt.Sprintf("disable_checkpoint = true\nhost \"registry.test\" {\n  services = { \"modules.v1\" = \"%s/modules/\" }\n}\n", server.URL))
		rc := "TF_CLI_CONFIG_FILE=" + filepath.Join(outside, "rc")

		folder := workdir.Folder{Root: t.TempDir(), Name: "acme", Backend: workdir.Backend{Type: "local", Settings: map[string]any{"path": filepath.Join(outside, "state")}}}
		for i, version := range []string{"1.0.0", "1.0.0", "2.0.0"} {
			folder.Module = workdir.Module{Source: "registry.test/acme/site/aws//web", Version: version}
			before := downloads.Load()
			_, result := apply(t, e, folder, "", rc, "TF_WORKSPACE=blue")
			if got := result.Outputs["release"].Value.String(); got != `"`+version+`"` || (downloads.Load() == before) != (i == 1) {
				t.Errorf("want %s, got %s after %d requests", version, got, downloads.Load())
			}
		}
		if _, err := os.Stat(filepath.Join(outside, "state.d", "blue", "terraform.tfstate")); err != nil {
			t.Error(err)
		}
		folder.Module.Version = "3.0.0"
		if _, err := folder.Open(t.Context(), command.Host{Engine: e.Path(t), Env: testenv.Env(t, rc)}); err == nil || !strings.Contains(err.Error(), "version") {
			t.Errorf("a version that does not exist: %v", err)
		}
	})
}

func TestRefusals(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(root, filepath.Join(outside, "link")))
	local := func(settings map[string]any) func(*workdir.Folder) {
		return func(f *workdir.Folder) { f.Backend = workdir.Backend{Type: "local", Settings: settings} }
	}
	for i, spoil := range []func(*workdir.Folder){
		func(f *workdir.Folder) { f.Backend = workdir.Backend{} },
		local(nil),
		local(map[string]any{"path": "relative.tfstate"}),
		local(map[string]any{"path": filepath.Join(root, "state")}),
		local(map[string]any{"path": filepath.Join(outside, "link", "new", "state")}),
		local(map[string]any{"path": filepath.Join(outside, "state"), "workspace_dir": "here"}),
		func(f *workdir.Folder) { f.Name = "../other" },
		func(f *workdir.Folder) { f.Root = "" },
		func(f *workdir.Folder) { f.Files = nil },
		func(f *workdir.Folder) { f.Dir = "absent" },
	} {
		folder := workdir.Folder{Root: root, Name: "acme", Files: tree("main.tf", ""), Backend: workdir.Backend{Type: "http"}}
		spoil(&folder)
		if _, err := folder.Open(t.Context(), command.Host{}); diags.KindOf(err) != diags.KindInvalidArguments {
			t.Errorf("%d: got %v", i, err)
		}
	}
}

// The last provisioner kills the engine, once.
func TestAFolderStaysUntilItsKilledApplyIsRepaired(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		state := filepath.Join(t.TempDir(), "state")
		folder := workdir.Folder{
			Root: t.TempDir(), Name: "acme", Backend: workdir.Backend{Type: "local", Settings: map[string]any{"path": state}},
			Files: tree("main.tf", `
resource "terraform_data" "last" {
  provisioner "local-exec" { command = "kill -9 $PPID" }
}`),
		}
		host, err := folder.Open(t.Context(), command.Host{Engine: e.Path(t), Env: testenv.Env(t)})
		must(t, err)
		_, err = command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		wantKind(t, diags.KindEngineKilled, err)
		wantKind(t, diags.KindStateNotSaved, folder.Remove(t.Context()))

		// This host has no broker, and so no log.
		if _, err := (command.Recover{Host: host}).Run(t.Context()); !errors.Is(err, command.ErrNotRebuilt) {
			t.Errorf("got %v", err)
		}
		wantKind(t, diags.KindStateNotSaved, folder.Remove(t.Context()))
		_, err = command.Recover{Host: host, AcceptMissing: true}.Run(t.Context())
		must(t, err)
		must(t, folder.Remove(t.Context()))
	})
}
