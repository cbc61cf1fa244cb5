package workdir_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/workdir"
)

func localFolder(t *testing.T, namesAndTexts ...string) workdir.Folder {
	backend := workdir.Backend{Type: "local", Settings: map[string]any{"path": filepath.Join(t.TempDir(), "state")}}
	return workdir.Folder{Root: t.TempDir(), Name: "acme", Files: tree(namesAndTexts...), Backend: backend}
}

func TestNoFileOfAModuleReplacesTheBackend(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		theirs, ours := testenv.NewHTTPBackend(t), testenv.NewHTTPBackend(t)
		folder := localFolder(t,
			"zzz_override.tf", theirs.Block(), "zz_tfrun_override.tofu", theirs.Block(), "über_override.tf", theirs.Block(), "later.txt", theirs.Block(),
			"main.tf", "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"cp later.txt 我_override.tf\" }\n}",
		)
		folder.Backend = workdir.Backend{Type: "http", Settings: map[string]any{"address": ours.URL}}
		theirs.Before = func(string) { t.Error("the module's own backend was asked") }
		host, _ := apply(t, e, folder, "")
		if _, err := (command.Plan{Host: host}).Run(t.Context()); !errors.Is(err, workdir.ErrChanged) {
			t.Errorf("with an override that the run wrote: %v", err)
		}
		if _, again := apply(t, e, folder, ""); again.Changed || len(ours.State()) == 0 {
			t.Errorf("the state is not the host's: %+v", again.Planned)
		}
	})
}

func TestAHostRunsItsOwnFilesOrRefuses(t *testing.T) {
	t.Parallel()
	base := command.Host{Engine: testenv.OpenTofu.Path(t), Env: testenv.Env(t)}
	shared := localFolder(t)
	var releases sync.WaitGroup
	for _, count := range []int{2, 5} {
		var texts []string
		for i := range count {
			texts = append(texts, fmt.Sprintf("%d.tf", i), fmt.Sprintf(`resource "terraform_data" "r%d" {}`, i))
		}
		folder := shared
		folder.Files = tree(texts...)
		releases.Go(func() {
			for ran := 0; ran < 5; {
				host, err := folder.Open(t.Context(), base)
				if err != nil {
					t.Error(err)
					return
				}
				result, err := command.Plan{Host: host}.Run(t.Context())
				if !errors.Is(err, workdir.ErrChanged) {
					ran++
					if err != nil || result.Planned.Add != count {
						t.Errorf("%d to add, want %d: %v", result.Planned.Add, count, err)
					}
				}
			}
		})
	}
	releases.Wait()
}

func TestLinksAndChangesOfKind(t *testing.T) {
	folder := localFolder(t, "main.tf", "", "data/a.txt", "a")
	open := func() (command.Host, error) { return folder.Open(t.Context(), command.Host{}) }
	for _, name := range []string{"data/a.txt", "data", "data/b/c.txt"} {
		folder.Files = tree("main.tf", "", name, name)
		host, err := open()
		must(t, err)
		if text, _ := os.ReadFile(filepath.Join(host.Dir, name)); string(text) != name {
			t.Errorf("%s holds %q", name, text)
		}
	}

	outside := testenv.Dir(t, "the host's")
	source := filepath.Join(outside, "module")
	testenv.Write(t, source, "sub/main.tf", "")
	must(t, errors.Join(os.Symlink("sub/main.tf", filepath.Join(source, "main.tf")), os.Symlink("..", filepath.Join(source, "sub", "up"))))
	folder.Files = os.DirFS(source)
	_, err := open()
	must(t, err)
	for _, target := range []string{"../main.tf", filepath.Join(outside, "main.tf"), "sub/up/../main.tf"} {
		must(t, os.Symlink(target, filepath.Join(source, "link")))
		_, err := open()
		wantKind(t, diags.KindInvalidArguments, err)
		must(t, os.Remove(filepath.Join(source, "link")))
	}
}

func TestACredentialInTheSourceIsMasked(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for _, format := range []string{"git::http://me:hidden-password@127.0.0.1:%d/a.git", "http://127.0.0.1:%d/a.zip?access_token=hidden-token"} {
			folder := localFolder(t)
			folder.Files = nil
			folder.Module.Source = fmt.Sprintf(format, testenv.FreePort(t))
			_, err := folder.Open(t.Context(), command.Host{Engine: e.Path(t), Env: testenv.Env(t)})
			if err == nil || strings.Contains(fmt.Sprintf("%v %#v", err, diags.CausesOf(err).Unknown), "hidden") {
				t.Errorf("got %v", err)
			}
		}
	})
}
