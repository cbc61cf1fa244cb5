//go:build servers

package sameanswer

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func init() {
	coreEngines = slices.Concat(testenv.Both, testenv.FullOr(testenv.Installed[len(testenv.Both):], testenv.Terraform13))
}

func TestServers(t *testing.T) {
	t.Parallel()
	compareAll(t, "servers", newestAllowed)
}

// Terragrunt reads the first line of -version, and then runs init, output and apply in each unit.
func TestTerragrunt(t *testing.T) {
	t.Parallel()
	tfrun, err := exec.LookPath("tfrun")
	if err != nil {
		t.Fatal(err)
	}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := t.TempDir()
		testenv.Write(t, dir, "network/terragrunt.hcl", `inputs = { name = "prod" }`)
		testenv.Write(t, dir, "network/main.tf", `
variable "name" {}
resource "terraform_data" "vpc" { input = "vpc-${var.name}" }
output "vpc" { value = terraform_data.vpc.output }`)
		testenv.Write(t, dir, "app/terragrunt.hcl", `
dependency "network" { config_path = "../network" }
inputs = { vpc = dependency.network.outputs.vpc }`)
		testenv.Write(t, dir, "app/main.tf", `
variable "vpc" {}
resource "terraform_data" "server" { input = "server in ${var.vpc}" }
output "server" { value = terraform_data.server.output }`)

		env := testenv.Env(t, "TFRUN_ENGINE="+e.Path(t), "TG_TF_PATH="+tfrun, "TG_NON_INTERACTIVE=true", "TG_NO_AUTO_PROVIDER_CACHE_DIR=true")
		terragrunt := func(args ...string) string {
			t.Helper()
			var stderr strings.Builder
			cmd := exec.Command(testenv.Server(t, "terragrunt"), args...)
			cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
			stdout, err := cmd.Output()
			if err != nil {
				t.Fatalf("terragrunt %v: %v\n%s%s", args, err, stdout, &stderr)
			}
			return string(stdout)
		}
		terragrunt("run", "--all", "apply")
		if got := terragrunt("--working-dir=app", "output", "-raw", "server"); strings.TrimSpace(got) != "server in vpc-prod" {
			t.Errorf("the output is %q", got)
		}
	})
}
