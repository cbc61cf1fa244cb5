package project

import (
	"fmt"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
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

func TestWhenTheBackendNeedsInit(t *testing.T) {
	const recorded = `{"backend": {"type": "http", "config": {"address": "a", "retry_max": 2, "headers": {"x": "1", "y": null}}}}`
	for name, c := range map[string]struct {
		block, record string
		given         []string
		needsInit     bool
		kind          diags.Kind
	}{
		"no block":        {},
		"never set up":    {block: "http", needsInit: true},
		"set up":          {block: "http", record: recorded},
		"the same values": {block: "http", record: recorded, given: []string{"retry_max=2", "headers={x=1}"}},
		"another value":   {block: "http", record: recorded, given: []string{"address=b"}, needsInit: true},
		"another type":    {block: "pg", record: recorded, kind: diags.KindBackendChanged},
	} {
		dir := t.TempDir()
		if c.block != "" {
			testenv.Write(t, dir, "main.tf", fmt.Sprintf("terraform {\n backend %q {}\n}", c.block))
		}
		testenv.Write(t, dir, ".terraform/terraform.tfstate", c.record)
		given, _ := inputs.ReadBackendConfig(dir, c.given)
		b, problems := Open(Folder{Dir: dir}).Snapshot(false).BackendFromConfig(arguments.Backend{}, given)
		if (b.InitReasons != nil) != c.needsInit || diags.KindOf(problems.Err()) != c.kind {
			t.Errorf("%s: %v, %v", name, b.InitReasons, problems)
		}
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
