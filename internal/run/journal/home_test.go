//go:build linux

package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runsOf makes dir if need be, and returns where its journals are.
func runsOf(t *testing.T, dir string, env ...string) string {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	home, err := FindHome(dir, env, true)
	must(t, err)
	return home.Runs(filepath.Join(dir, ".terraform"))
}

func newUser(t *testing.T) (home string) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv(EnvStateDir, "")
	return home
}

func TestRunsBelongToTheFolder(t *testing.T) {
	home, parent := newUser(t), t.TempDir()
	first, renamed, copied, link := filepath.Join(parent, "a"), filepath.Join(parent, "b"), filepath.Join(parent, "c"), filepath.Join(parent, "d")
	runs := runsOf(t, first)
	must(t, os.Symlink(first, link))
	if !files.Within(filepath.Join(home, ".local/state/tfrun"), runs) || runsOf(t, link) != runs {
		t.Fatalf("they are in %s, and through a link in %s", runs, runsOf(t, link))
	}
	marked := readMark(first) != "" // on a file system without extended attributes, the path decides
	must(t, os.Rename(first, renamed))
	if followed := runsOf(t, renamed) == runs; followed != marked {
		t.Errorf("marked: %v; they followed a rename: %v", marked, followed)
	}
	if inherited := runsOf(t, first) == runs; inherited == marked {
		t.Errorf("marked: %v; a new folder at the path has them: %v", marked, inherited)
	}
	must(t, os.Mkdir(copied, 0o755))
	_ = writeMark(copied, readMark(renamed), false) // as cp -a does
	if runsOf(t, copied) == runsOf(t, renamed) {
		t.Error("a copy shares them")
	}
}

func TestAChosenStateFolderGoesByThePath(t *testing.T) {
	newUser(t)
	dir, setting := filepath.Join(t.TempDir(), "checkout"), EnvStateDir+"="+t.TempDir()
	runs := runsOf(t, dir, setting)
	must(t, os.RemoveAll(dir))
	if runsOf(t, dir, setting) != runs {
		t.Error("a new checkout at the same path lost its runs")
	}
}

func TestAUserWithoutAUsableHome(t *testing.T) {
	module := newUser(t)
	for _, home := range []string{module, "", "/dev/null"} {
		t.Setenv("HOME", home)
		if runs := runsOf(t, module); !strings.HasPrefix(runs, os.TempDir()) {
			t.Errorf("with HOME=%s they are in %s", home, runs)
		}
	}
}

func TestWhatOutlivesADeletedFolder(t *testing.T) {
	newUser(t)
	homes := map[string]string{}
	parent := t.TempDir()
	for _, id := range []string{"history", "named", "unfinished", "unsaved"} {
		runs := runsOf(t, filepath.Join(parent, id))
		homes[id] = filepath.Dir(runs)
		j := create(t, runs, Info{ID: id, Named: id == "named"})
		if id == "unsaved" {
			must(t, j.Write(KeptState, nil))
		}
		if id != "unfinished" {
			must(t, j.Finish([]byte("{}")))
		}
	}
	must(t, os.RemoveAll(parent))
	for _, want := range []string{"named unfinished unsaved", "unsaved"} {
		runsOf(t, t.TempDir())
		long := time.Now().Add(-keepMissing - time.Hour)
		for id, home := range homes {
			if kept := files.Exists(home); kept != strings.Contains(want, id) {
				t.Errorf("want %s; %s kept: %v", want, id, kept)
			}
			_ = os.Chtimes(filepath.Join(home, missingFile), long, long)
		}
	}
}
