package sandbox_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestWritingInTheCopyReachesNoOriginal(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	prefix, _ := filepath.EvalSymlinks(t.TempDir())
	tree := filepath.Join(top, "tree")
	originals := []string{"tree/dir/file", "tree/omitted/file", "outside"}
	for _, name := range originals {
		testenv.Write(t, top, name, "original")
	}
	for link, target := range map[string]string{
		"tree/relative": "dir/file", "tree/absolute": filepath.Join(tree, "dir"), "tree/out": "../outside",
		"tree/hidden": "omitted/file", "alias": "tree",
	} {
		if err := os.Symlink(target, filepath.Join(top, link)); err != nil {
			t.Fatal(err)
		}
	}
	c := sandbox.Sandbox{Prefix: prefix, Copied: []string{tree}, Omit: func(path string) bool { return filepath.Base(path) == "omitted" }}
	if err := c.Fill(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"dir/file", "relative", "absolute/file", "out", "hidden", "../alias/dir/file"} {
		path := filepath.Join(c.Path(tree), name)
		text, err := os.ReadFile(path)
		if err = errors.Join(err, os.WriteFile(path, append(text, '!'), 0o600)); err != nil || len(text) < len("original") {
			t.Errorf("%s: %q, %v", name, text, err)
		}
	}
	for _, name := range originals {
		if text, _ := os.ReadFile(filepath.Join(top, name)); string(text) != "original" {
			t.Errorf("%s became %q", name, text)
		}
	}
}

func TestWritesStayInTheStandIn(t *testing.T) {
	root := files.Physical(t.TempDir())
	dir := filepath.Join(root, "live")
	provider := ".terraform/providers/h/n/t/1/" + runtime.GOOS + "_" + runtime.GOARCH + "/binary"
	const original = `provider "h/n/t" { version = "1" }`
	written := []string{".terraform.lock.hcl", "terraform.tfstate", ".terraform/terraform.tfstate", ".terraform/modules/modules.json"}
	for _, name := range append(written, "../keys/ca.pem", "../actual/main.tf", provider, ".terraform/tfrun/runs/x") {
		testenv.Write(t, dir, name, original)
	}
	testenv.Write(t, dir, "main.tf", `module "m" { source = "./link" }`)
	if err := os.Symlink(filepath.Join("..", "actual"), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	f := sandbox.Sandbox{Prefix: files.Physical(t.TempDir()), Copied: sandbox.Modules(dir), Omit: func(string) bool { return false }}
	if err := errors.Join(f.Fill(t.Context()), f.AddDataDir(t.Context(), dir, filepath.Join(dir, ".terraform"))); err != nil {
		t.Fatal(err)
	}
	if got := files.Physical(filepath.Join(f.Path(dir), provider)); got != filepath.Join(dir, provider) {
		t.Errorf("the provider is copied, to %s", got)
	}
	read := func(dir, name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}
	for _, name := range append(written, "../keys/ca.pem", "link/main.tf", provider) {
		if got := read(f.Path(dir), name); got != original {
			t.Errorf("the stand-in's %s holds %q", name, got)
		}
	}
	added := []string{"new.tf", "link/new.tf", ".terraform/providers/h/n/t/2/x", ".terraform/modules/m/x", ".terraform/tfrun/runs/y"}
	for _, name := range append(written, added...) {
		testenv.Write(t, f.Path(dir), name, "changed")
	}
	if err := os.RemoveAll(f.Prefix); err != nil {
		t.Fatal(err)
	}
	for _, name := range append(written, "../keys/ca.pem") {
		if got := read(dir, name); got != original {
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

func TestNamedNeighboursAreCopied(t *testing.T) {
	top := files.Physical(t.TempDir())
	root := filepath.Join(top, "envs", "prod")
	testenv.Write(t, root, "main.tf", `locals { paths = ["${path.module}/../../build/app.zip", "../new.txt", "../../huge/x"] }`)
	testenv.Write(t, root, "scripts/run.sh", "date > ../stamp\n")
	for _, name := range []string{"build/app.zip", "envs/stamp", "assets/logo", "unnamed/x", "huge/x"} {
		testenv.Write(t, top, name, "original")
	}
	if err := errors.Join(os.Symlink("../../assets", filepath.Join(root, "assets")), os.Truncate(filepath.Join(top, "huge", "x"), 257<<20)); err != nil {
		t.Fatal(err)
	}
	box := sandbox.Sandbox{Prefix: files.Physical(t.TempDir()), Copied: []string{root}, Omit: func(string) bool { return false }}
	if err := box.Fill(t.Context()); err != nil {
		t.Fatal(err)
	}
	for name, contained := range map[string]bool{
		"../../build/app.zip": true, "../../build/new.zip": true, "../new.txt": true, "../stamp": true, "assets/logo": true,
		"../../unnamed/x": false, "../../huge/x": false,
	} {
		if got := files.Physical(filepath.Join(box.Path(root), name)); files.Within(box.Prefix, got) != contained {
			t.Errorf("%s leads to %s", name, got)
		}
	}
}
