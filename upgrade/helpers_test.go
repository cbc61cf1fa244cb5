package upgrade_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

// pin is the constraint of a configuration that has not been upgraded.
const pin = "terraform {\n  required_version = \"~> 1.5.0\"\n}\n"

var providers = plugin.Providers{testprovider.Address: plugin.Framework(testprovider.New)}

// world is a tree, with an environment and a cloud of its own.
type world struct {
	*testing.T
	dir   string
	env   []string
	cloud testprovider.Cloud
}

func newWorld(t *testing.T, files map[string]string) *world {
	w := &world{T: t, dir: t.TempDir(), env: testenv.Env(t, "TFRUN_CACHE_DIR="+t.TempDir()), cloud: testprovider.Cloud(t.TempDir())}
	for name, text := range files {
		w.write(name, text)
	}
	return w
}

// write puts the test provider's blocks in place of PROVIDER.
func (w *world) write(name, text string) {
	blocks := fmt.Sprintf("%sprovider \"test\" { cloud = %q }\n", testprovider.Required, w.cloud)
	testenv.Write(w, w.dir, name, strings.ReplaceAll(text, "PROVIDER", blocks))
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) read(name string) string {
	w.Helper()
	text, err := os.ReadFile(w.path(name))
	w.must(err)
	return string(text)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(want, got any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("(-want +got):\n%s", diff)
	}
}

func (w *world) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (w *world) host(e testenv.Engine, dir string) command.Host {
	return command.Host{Dir: w.path(dir), Env: w.env, Engine: e.Path(w), Providers: providers}
}

// apply applies roots on Terraform 1.5.
func (w *world) apply(roots ...string) {
	w.Helper()
	for _, root := range roots {
		_, err := command.Apply{Host: w.host(testenv.Terraform15, root), Args: arguments.Apply{AutoApprove: true}}.Run(w.Context())
		w.must(err)
	}
}

func (w *world) tree(e testenv.Engine, args upgrade.Args) upgrade.Tree {
	args.To = e.Version
	return upgrade.Tree{Host: w.host(e, "."), Args: args}
}

// run upgrades, and requires the verdicts, written as "dir=verdict" with * after one that was resumed.
func (w *world) run(tree upgrade.Tree, want string) *upgrade.Result {
	w.Helper()
	result, err := tree.Run(w.Context())
	if got := verdicts(result); got != want || (err != nil) != strings.Contains(want, "=failed") {
		w.Fatalf("got %s, want %s\n%v\n%s", got, want, err, result.Table(upgrade.Style{ShowDiff: true}))
	}
	return result
}

func verdicts(result *upgrade.Result) string {
	var all []string
	for _, root := range result.Roots {
		all = append(all, fmt.Sprintf("%s=%s%s", root.Dir, root.Verdict, map[bool]string{true: "*"}[root.Resumed]))
	}
	return strings.Join(all, " ")
}

// snapshot describes every entry under a folder of the tree: its mode, time and content.
func (w *world) snapshot(dir string) map[string]string {
	all := map[string]string{}
	w.must(filepath.WalkDir(w.path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		text, _ := os.ReadFile(path)
		all[path] = fmt.Sprintf("%s %s %x", info.Mode(), info.ModTime(), sha256.Sum256(text))
		return err
	}))
	return all
}

func thing(name, more string) string {
	return fmt.Sprintf("PROVIDER\nresource \"test_thing\" \"it\" {\nname = %q\n%s\n}\n", name, more)
}
