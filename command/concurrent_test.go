package command_test

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

// packedMirror has the null provider as an archive, which init must unpack into the plugin cache.
func packedMirror(t *testing.T) (cliConfig string) {
	testenv.NotShort(t)
	dir, platform := t.TempDir(), runtime.GOOS+"_"+runtime.GOARCH
	for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		name := filepath.Join(registry, "hashicorp", "null", "terraform-provider-null_3.3.0_"+platform+".zip")
		testenv.Write(t, dir, name, "")
		f, err := os.Create(filepath.Join(dir, name))
		must(t, err)
		archive := zip.NewWriter(f)
		must(t, archive.AddFS(os.DirFS(filepath.Join(testenv.Mirror(), registry, "hashicorp", "null", "3.3.0", platform))))
		must(t, archive.Close())
		must(t, f.Close())
	}
	testenv.Write(t, dir, "rc", fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}\nplugin_cache_dir = %q\n", dir, t.TempDir()))
	return filepath.Join(dir, "rc")
}

const ownState = `
variable "n" {}
resource "null_resource" "a" { triggers = { who = "${terraform.workspace}/${var.n}" } }
output "who" { value = null_resource.a.triggers.who }`

// applyAtOnce applies ownState in each host at once, and requires each to have its own state.
func applyAtOnce(t *testing.T, hosts []command.Host) {
	var group sync.WaitGroup
	for n, host := range hosts {
		group.Go(func() {
			host.View = views.Multi(&recorder{}, views.NewHuman(io.Discard))
			result, err := tryApply(t, host, arguments.Value("n", n))
			if err != nil || len(result.Completed) != 1 {
				t.Errorf("apply %d: %v, completed %v", n, err, result.Completed)
			}
		})
	}
	group.Wait()
	for n, host := range hosts {
		s, err := command.State{Host: host}.Run(t.Context())
		must(t, err)
		if got, want := s.Outputs["who"].String(), fmt.Sprintf(`"%s/%d"`, host.Workspace, n); got != want {
			t.Errorf("state %d has %s, want %s", n, got, want)
		}
	}
}

func TestConcurrentApplies(t *testing.T) {
	rc := packedMirror(t)
	for _, e := range testenv.FullOr(testenv.Both, testenv.Terraform) {
		t.Run(e.String(), func(t *testing.T) {
			var hosts []command.Host
			for range 8 {
				host := hostFor(t, e, ownState, "TF_CLI_CONFIG_FILE="+rc)
				for _, host.Workspace = range []string{"default", "a", "b", "c"} {
					hosts = append(hosts, host)
				}
			}
			applyAtOnce(t, hosts)
		})
	}
}

func TestConcurrentRunsOfOneID(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, `
resource "terraform_data" "a" {
  triggers_replace = timestamp()
  provisioner "local-exec" { command = "echo ran >> log" }
}`)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: "once"}}.Run(t.Context())
			if err != nil || len(result.Completed) != 1 || result.Plan == nil {
				t.Errorf("%v: %+v", err, result)
			}
		})
	}
	if group.Wait(); read(t, host.Dir, "log") != "ran\n" {
		t.Errorf("log: %q", read(t, host.Dir, "log"))
	}
}
