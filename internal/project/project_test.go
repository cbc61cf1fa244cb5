package project

import (
	"fmt"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestSnapshotKeepsWhatItRead(t *testing.T) {
	dir := testenv.Dir(t, `module "m" { source = "corp/net/aws" }`)
	before := Open(Folder{Dir: dir}).Snapshot(false)
	testenv.Write(t, dir, "main.tf", `variable "later" {}`)
	if before.Current() != before {
		t.Error("an edit by the user made a new snapshot")
	}

	testenv.Write(t, dir, ".terraform/modules/m/main.tf", `resource "aws_vpc" "a" {}`)
	testenv.Write(t, dir, ".terraform/modules/modules.json", `{"Modules": [{"Key": "m", "Dir": ".terraform/modules/m"}]}`)
	after := before.Current()
	if got := fmt.Sprint(before.MissingDependencies(nil, nil), after.MissingDependencies(nil, nil), len(after.Root.Variables)); got !=
		`[module "m" is not installed] [provider registry.terraform.io/hashicorp/aws is not installed] 0` {
		t.Error(got)
	}

	testenv.Write(t, dir, ".terraform/modules/m/main.tf", "")
	if missing := after.AfterInit().MissingDependencies(nil, nil); missing != nil {
		t.Errorf("a module that init replaced was not read again: %v", missing)
	}
}

func TestCLIConfiguration(t *testing.T) {
	home := t.TempDir()
	testenv.Write(t, home, ".terraformrc", `plugin_cache_dir = "$HOME/cache"`)
	testenv.Write(t, home, ".tofurc", "provider_installation {\n dev_overrides {\n \"corp/thing\" = \"/bin\"\n }\n}")
	source := Open(Folder{Dir: t.TempDir(), Env: []string{"HOME=" + home}})
	if cli := source.Snapshot(false).CLI; cli.PluginCacheDir != home+"/cache" || len(cli.DevOverrides) != 0 {
		t.Errorf("Terraform: %+v", cli)
	}
	if cli := source.Snapshot(true).CLI; cli.PluginCacheDir != "" || cli.DevOverrides["corp/thing"] != "/bin" {
		t.Errorf("OpenTofu: %+v", cli)
	}
}
