package upgrade_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

func TestOldStatesAreRefused(t *testing.T) {
	t.Parallel()
	old := func(name string) string {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "testdata", "cases", "old-states", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		response, err := http.Post(server.URL, "application/json", strings.NewReader(old("v4-by-0.12.31.tfstate")))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		w := newWorld(t, map[string]string{
			"11/main.tf": pin + "variable \"a\" { type = \"map\" }\n", "11/terraform.tfstate": old("v3-by-0.11.14.tfstate"),
			"12/main.tf": pin + "terraform {\nbackend \"local\" { path = \"s.json\" }\n}\n", "12/s.json": old("v4-by-0.12.31.tfstate"),
			"remote/main.tf": pin + server.Block(),
		})
		before := w.snapshot(".")
		result := w.run(w.tree(e, upgrade.Args{Apply: true, AutoApprove: true}), "11=failed 12=failed remote=failed")
		for i, want := range [][]string{{"0.12.31", "0.13.7"}, {"0.13.7"}, {"0.12.31", "0.13.7"}} {
			w.equal(want, result.Roots[i].Needs)
			w.equal(diags.KindEngineVersion, result.Roots[i].ErrorKind)
		}
		w.equal(before, w.snapshot("."))
		w.equal(old("v4-by-0.12.31.tfstate"), string(server.State()))
	})
}

func TestARemoteStateIsOnlyRead(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var writes atomic.Int32
		server := testenv.NewHTTPBackend(t)
		server.Before = func(method string) {
			if method != http.MethodGet {
				writes.Add(1)
			}
		}
		w := newWorld(t, map[string]string{"main.tf": pin + "terraform {\nbackend \"http\" {}\n}\nresource \"terraform_data\" \"a\" {}\n"})
		// The upgrade is not told these settings.
		settings := arguments.BackendConfig{"address=" + server.URL, "lock_address=" + server.URL, "unlock_address=" + server.URL}
		_, err := command.Apply{Host: w.host(testenv.Terraform15, "."), Args: arguments.Apply{AutoApprove: true, Backend: arguments.Backend{Config: settings}}}.Run(t.Context())
		w.must(err)
		writes.Store(0)
		w.run(w.tree(e, upgrade.Args{}), ".=clean")
		w.equal(int32(0), writes.Load())

		backups := t.TempDir()
		root := w.run(w.tree(e, upgrade.Args{Apply: true, AutoApprove: true, BackupDir: backups}), ".=clean").Roots[0]
		saved, err := os.ReadFile(root.Backup)
		w.must(err)
		w.equal(backups, filepath.Dir(root.Backup))
		w.contains(string(saved), `"terraform_data"`)
	})
}

func TestAStateIsNeverMigrated(t *testing.T) {
	t.Parallel()
	server := testenv.NewHTTPBackend(t)
	w := newWorld(t, map[string]string{"main.tf": `resource "terraform_data" "a" {}`})
	w.apply(".")
	w.write("backend.tf", server.Block())
	before := w.snapshot(".")
	w.run(w.tree(testenv.Terraform, upgrade.Args{Apply: true, AutoApprove: true}), ".=failed")
	w.equal(before, w.snapshot("."))
	w.equal(0, len(server.State()))
}

func TestWorkspacesAndVariables(t *testing.T) {
	t.Parallel()
	const main = "variable \"size\" {}\nresource \"terraform_data\" \"a\" { input = var.size }\n"
	w := newWorld(t, map[string]string{
		"a/main.tf": main, "a/prod.tfvars": "size = 2", "a/terraform.tfstate.d/staging/keep": "",
		"b/main.tf":     "",
		"cloud/main.tf": "terraform {\ncloud {\nhostname = \"127.0.0.1:1\"\n}\n}\n",
	})
	host, vars := w.host(testenv.Terraform15, "a"), arguments.Vars{arguments.File("prod.tfvars")}
	host.Workspace = "prod"
	_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, Vars: vars}}.Run(t.Context())
	w.must(err)

	w.write("a/token.tf", "variable \"token\" { ephemeral = true }\n")
	w.write("a/prod.tfvars", "size = 2\ntoken = \"only-for-now\"\n")
	tree := w.tree(testenv.Terraform, upgrade.Args{Vars: vars, Apply: true, AutoApprove: true})
	tree.Host.Workspace = "prod"
	result := w.run(tree, "a=clean b=skipped cloud=skipped")
	w.contains(result.Table(upgrade.Style{}), "applied", "Workspaces not planned: staging", `it has no workspace "prod"`, "remote service")
}
