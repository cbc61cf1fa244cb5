package all_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/launch"
)

func TestASecondJobGetsWhatWasPlanned(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		library, first, second, plans := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
		testenv.Write(t, library, "main.tf", `
resource "terraform_data" "deploy" {
  provisioner "local-exec" { command = "cat ${path.module}/release ../build/function.zip > deployed" }
}`)
		testenv.Write(t, library, "release", "approved ")
		testenv.Commit(t, library)
		for _, checkout := range []string{first, second} {
			testenv.Write(t, checkout, "app/main.tf", fmt.Sprintf(`module "app" { source = "git::file://%s?ref=main" }`, filepath.ToSlash(library)))
			testenv.Write(t, checkout, "app/tfrun.json", `{"version": 1}`)
		}
		testenv.Write(t, first, "build/function.zip", "built")
		host := command.Host{Dir: first, Engine: e.Path(t), Env: testenv.Env(t)}
		if _, err := (all.Plan{Host: host, Args: all.PlanArgs{OutDir: plans}}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}

		testenv.Write(t, library, "release", "pushed later ")
		testenv.Commit(t, library)
		host.Dir = second
		_, err := all.Apply{Host: host, Args: all.ApplyArgs{PlanDir: plans}}.Run(t.Context())
		if deployed, _ := os.ReadFile(filepath.Join(second, "app", "deployed")); err != nil || string(deployed) != "approved built" {
			t.Errorf("%q, %v", deployed, err)
		}

		host.Launch = new(launch.Bubblewrap).Launch
		if _, err := (all.Plan{Host: host}).Run(t.Context()); !strings.Contains(fmt.Sprint(err), "for one root") {
			t.Errorf("a host with a hook: %v", err)
		}
	})
}
