package pins

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestVersions(t *testing.T) {
	for text, want := range map[string]string{
		"1.5.7": "= 1.5.7", "v1.5.7": "= 1.5.7", "1.6.0-beta1": "= 1.6.0",
		"1.5": "~> 1.5.0", "1": "~> 1.0", "prefix:1.5": "~> 1.5.0", "latest:^1.5": "~> 1.5.0", `latest:^1\.5\.`: "~> 1.5.0",
		"~> 1.5, != 1.6.0": "~> 1.5, != 1.6.0", "min-required": "= 1.4.2", "latest": "", "latest-allowed": "", "system": "",
	} {
		if pin := parse("file", text, []string{">= 1.4.2, < 2"}); pin.Constraint != want || pin.Err != nil {
			t.Errorf("%s: got %+v, want %q", text, pin, want)
		}
	}
	for _, text := range []string{"ref:main", "path:/opt/terraform", "latest:^1.[45", "1.5.7 or so"} {
		if pin := parse("file", text, nil); pin.Err == nil {
			t.Errorf("%s: got %+v, want an error", text, pin)
		}
	}
}

func TestPinsThatOnlyAPatternCanTell(t *testing.T) {
	for text, want := range map[string]string{"1.10.3-rc1": "1.10.3-rc1", "1.10.3": "1.10.3", "latest:^1.[45]": "1.4.0 1.5.7", `latest:\.3$`: "1.10.3"} {
		pattern := parse("file", text, nil).Pattern
		got := slices.DeleteFunc([]string{"1.4.0", "1.5.7", "1.10.3", "1.10.3-rc1"}, func(v string) bool { return !pattern.MatchString(v) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s fits %v, want %s", text, got, want)
		}
	}
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		files                 map[string]string
		env                   string
		terraform, tofu, only string
	}{
		"none":          {files: map[string]string{"repo/.tool-versions": "nodejs 22.1.0\n", "repo/mise.toml": "not TOML ["}},
		"as it's saved": {files: map[string]string{"repo/app/.terraform-version": "\ufeff# why\r\n1.5.7 \r\n"}, terraform: "= 1.5.7", only: "terraform"},
		"asdf":          {files: map[string]string{"repo/.tool-versions": "#terraform 1.0.0\nopentofu  1.9.1 1.8.0 # why\n"}, tofu: "= 1.9.1", only: "tofu"},
		"mise": {
			files:     map[string]string{"repo/.config/mise.toml": "[tools]\n\"aqua:hashicorp/terraform\" = [{version = '1.5'}]\nopentofu.version = '1.9.1'\n[tasks]\nterraform = '2'"},
			terraform: "~> 1.5.0", tofu: "= 1.9.1",
		},
		"the nearest wins": {
			files:     map[string]string{"repo/.terraform-version": "1.3.9", "repo/.opentofu-version": "1.8.0", "repo/app/.tool-versions": "opentofu 1.9.1"},
			terraform: "= 1.3.9", tofu: "= 1.9.1", only: "tofu",
		},
		"a local file wins": {
			files:     map[string]string{"repo/mise.toml": "tools.terraform = '1.3.9'", "repo/mise.local.toml": "tools.terraform = '1.5.7'"},
			terraform: "= 1.5.7", only: "terraform",
		},
		"a variable wins":        {files: map[string]string{"repo/.terraform-version": "1.3.9"}, env: "TFENV_TERRAFORM_VERSION=1.5.7", terraform: "= 1.5.7", only: "terraform"},
		"home chooses no engine": {files: map[string]string{"home/.opentofu-version": "1.9.1"}, tofu: "= 1.9.1"},
	} {
		top := t.TempDir()
		for path, text := range c.files {
			testenv.Write(t, top, path, text)
		}
		got := Read(nil, filepath.Join(top, "repo", "app"), environ.Env{"HOME=" + filepath.Join(top, "home"), c.env}, nil)
		terraform, tofu := got.ByEngine[engine.Terraform], got.ByEngine[engine.OpenTofu]
		if terraform.Constraint != c.terraform || tofu.Constraint != c.tofu || got.Only != c.only || terraform.Err != nil {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestBrokenFileIsNotPassedOver(t *testing.T) {
	for _, text := range []string{"[tools]\nterraform = 1.5.7", "tools.terraform = " + strings.Repeat("[", 1_000_000)} {
		dir := t.TempDir()
		testenv.Write(t, dir, "mise.toml", text)
		if pin := Read(nil, dir, nil, nil).ByEngine[engine.Terraform]; pin.Err == nil || filepath.Base(pin.Source) != "mise.toml" {
			t.Errorf("got %+v", pin)
		}
	}
}

func TestInstalled(t *testing.T) {
	home := t.TempDir()
	want := []string{
		".asdf/installs/terraform/1.10.3/bin/terraform", ".tenv/Terraform/1.9.8/terraform",
		".tfenv/versions/1.5.7/terraform", ".local/share/mise/installs/terraform/1.3.9/terraform",
	}
	for i, path := range want {
		testenv.Write(t, home, path, "")
		want[i] = filepath.Join(home, path)
	}
	testenv.Write(t, home, ".tenv/OpenTofu/1.9.1/tofu", "")
	if got := Installed(environ.Env{"HOME=" + home}, engine.Terraform); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
