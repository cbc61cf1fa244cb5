package workdir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/workdir"
)

// The fixture is the folder as 57c2ae9 left it after one apply.
func TestAReleasedFolderOpens(t *testing.T) {
	t.Parallel()
	files := tree("root/main.tf", "resource \"terraform_data\" \"a\" {}\n", "root/old.tf", "resource \"terraform_data\" \"old\" {}\n")
	settings := map[string]any{"address": "http://127.0.0.1:18080/other", "username": "acme", "password": "first-password"}
	folder := workdir.Folder{Root: t.TempDir(), Name: "acme", Files: files, Dir: "root", Backend: workdir.Backend{Type: "http", Settings: settings}}
	must(t, os.CopyFS(folder.Root, os.DirFS("testdata/57c2ae9")))
	base := command.Host{Engine: testenv.OpenTofu.Path(t), Env: testenv.Env(t)}

	_, err := folder.Open(t.Context(), base)
	wantKind(t, diags.KindBackendChanged, err)

	settings["address"] = "http://127.0.0.1:18080/acme"
	host, err := folder.Open(t.Context(), base)
	must(t, err)
	result, err := command.Attach{Host: host, ID: "one"}.Run(t.Context())
	if err != nil || len(result.Completed) != 2 {
		t.Errorf("the earlier run gives %v, %v", result.Completed, err)
	}

	delete(files, "root/old.tf")
	_, err = folder.Open(t.Context(), base)
	must(t, err)
	if _, err := os.Stat(filepath.Join(host.Dir, "old.tf")); err == nil {
		t.Error("a file that the earlier release wrote was not removed")
	}
}
