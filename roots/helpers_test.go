package roots_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
)

// write adds the files of a txtar archive to a folder, and returns that.
func write(t testing.TB, dir, archive string) string {
	for _, file := range txtar.Parse([]byte(archive)).Files {
		testenv.Write(t, dir, file.Name, string(file.Data))
	}
	return dir
}

func git(t testing.TB, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = dir
	cmd.Env = testenv.Env(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

// commit makes the folder a repository, with all its files on main.
func commit(t testing.TB, dir string) string {
	git(t, dir, "init", "--initial-branch=main")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "--message=files")
	return dir
}

func mustSelect(t testing.TB, dir string, filter roots.Filter) roots.Selection {
	t.Helper()
	selection, err := roots.Query{Dir: dir, Filter: filter, Env: testenv.Env(t)}.Select(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return selection
}

// selected names the roots that are run, in order.
func selected(selection roots.Selection) string {
	var names []string
	for _, root := range selection.Roots {
		if !root.ReadOnly {
			names = append(names, root.Name)
		}
	}
	return strings.Join(names, " ")
}
