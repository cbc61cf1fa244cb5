package pins

import (
	"slices"
	"testing"
)

func TestRewriteChangesNoOtherByte(t *testing.T) {
	for _, c := range [][4]string{
		{".terraform-version", "terraform", "\ufeff1.3.9\r\n", "\ufeff1.15.5\r\n"},
		{".terraform-version", "terraform", "# pinned\nv1.3.9", "# pinned\nv1.15.5"},
		{".terraform-version", "terraform", "latest:^1.3\n", "1.15.5\n"},
		{".terraform-version", "terraform", "min-required\n", "min-required\n"},
		{".tool-versions", "terraform", "terraform-docs 0.1\r\nterraform  1.3.9 # pin\r\n", "terraform-docs 0.1\r\nterraform  1.15.5 # pin\r\n"},
		{".tool-versions", "tofu", "terraform 1.3.9\n", "opentofu 1.15.5\n"},
		{".tool-versions", "tofu", "terraform 1.3.9\nopentofu 1.6.0\n", "terraform 1.3.9\nopentofu 1.15.5\n"},
		{"mise.toml", "tofu", "[tools]\nterraform = '1.3'\n", "[tools]\nopentofu = '1.15.5'\n"},
		{"mise.toml", "terraform", "[tools]\nterraform = { version = \"1.3.9\" }\n", "[tools]\nterraform = { version = \"1.15.5\" }\n"},
		{".mise.toml", "terraform", "[tools]\n\"aqua:hashicorp/terraform\" = \"1.3.9\"\n", "[tools]\n\"aqua:hashicorp/terraform\" = \"1.15.5\"\n"},
		{".mise.toml", "tofu", "[tools]\r\n'aqua:hashicorp/terraform' = '1.3.9'\r\n", "[tools]\r\n'aqua:opentofu/opentofu' = '1.15.5'\r\n"},
		{".mise.toml", "terraform", "[tools]\n\"aqua:hashicorp/terraform-ls\" = \"0.3.9\"\n", "[tools]\n\"aqua:hashicorp/terraform-ls\" = \"0.3.9\"\n"},
		{".tool-versions", "tofu", "aqua:opentofu/opentofu 1.6.0\nterraform 1.3.9\n", "aqua:opentofu/opentofu 1.15.5\nterraform 1.3.9\n"},
		{"mise.toml", "tofu", "[tasks]\nterraform = \"terraform plan -parallelism=2\"\n", "[tasks]\nterraform = \"terraform plan -parallelism=2\"\n"},
		{"mise.toml", "terraform", "[tools.terraform]\n# pin\nversion = '1.3.9'\n", "[tools.terraform]\n# pin\nversion = '1.15.5'\n"},
		{"mise.toml", "terraform", "[tools.terraform]\nos = 'linux'\n[tools.go]\nversion = '1.26'\n", "[tools.terraform]\nos = 'linux'\n[tools.go]\nversion = '1.26'\n"},
		{"mise.toml", "tofu", "tools.terraform = '1.3.9'\n", "tools.opentofu = '1.15.5'\n"},
		{"mise.toml", "terraform", "[tools]\nterraform.version = '1.3.9'\n", "[tools]\nterraform.version = '1.15.5'\n"},
		{"mise.toml", "tofu", "[tools]\n'asdf:terraform' = [{ version = '1.3.9' }]\n", "[tools]\n'asdf:opentofu' = [{ version = '1.15.5' }]\n"},
	} {
		kind := Files()[slices.IndexFunc(Files(), func(f File) bool { return f.Name == c[0] })]
		if got, edits := kind.Rewrite([]byte(c[2]), c[1], "1.15.5"); string(got) != c[3] || (edits == nil) != (c[2] == c[3]) {
			t.Errorf("%q: got %q with %v", c, got, edits)
		}
	}
}
