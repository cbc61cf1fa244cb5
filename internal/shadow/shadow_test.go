package shadow_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/shadow"
	"github.com/tfrun-sdk/tfrun/internal/testenv"
)

func TestWritesStayInTheStandIn(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "live")
	written := []string{".terraform.lock.hcl", "terraform.tfstate", ".terraform/terraform.tfstate", ".terraform/modules/modules.json"}
	for _, name := range append(written, "../keys/ca.pem", "../actual/main.tf", ".terraform/providers/h/n/t/1/os/binary", ".terraform/tfrun/runs/x") {
		testenv.Write(t, dir, name, "# original")
	}
	testenv.Write(t, dir, "main.tf", `module "m" { source = "./link" }`)
	if err := os.Symlink(filepath.Join("..", "actual"), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	f, err := shadow.New(dir, filepath.Join(dir, ".terraform"), filepath.Join(dir, "terraform.tfstate"))
	if err != nil {
		t.Fatal(err)
	}
	read := func(dir, name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}
	for _, name := range append(written, "../keys/ca.pem", "link/main.tf", ".terraform/providers/h/n/t/1/os/binary") {
		if got := read(f.Dir, name); got != "# original" {
			t.Errorf("the stand-in's %s holds %q", name, got)
		}
	}
	added := []string{"new.tf", "link/new.tf", ".terraform/providers/h/n/t/2/x", ".terraform/modules/m/x", ".terraform/tfrun/runs/y"}
	for _, name := range append(written, added...) {
		testenv.Write(t, f.Dir, name, "changed")
	}
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	for _, name := range append(written, "../keys/ca.pem") {
		if got := read(dir, name); got != "# original" {
			t.Errorf("the original %s holds %q", name, got)
		}
	}
	for _, path := range append(added, f.Prefix) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s exists", path)
		}
	}
}
