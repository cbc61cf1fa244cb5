package treecopy_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testenv"
	"github.com/tfrun-sdk/tfrun/internal/treecopy"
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
	c := treecopy.Copy{Prefix: prefix, Folders: []string{tree}, Omit: func(path string) bool { return filepath.Base(path) == "omitted" }}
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
