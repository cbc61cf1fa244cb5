package fleet

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/diags"
)

var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// checkOut writes the files of a ref into a new folder, and returns its commit.
// The machine keeps one bare clone of each repository, so it fetches a commit once.
func checkOut(ctx context.Context, w *Worker, root Root, env []string, into string) (commit string, err error) {
	clone := filepath.Join(w.options.WorkDir, "git", shortHash(root.Git))
	index := into + ".index"
	defer os.Remove(index)
	for _, dir := range []string{clone, into} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
	}
	env = slices.Concat(env, []string{"GIT_DIR=" + clone, "GIT_INDEX_FILE=" + index, "GIT_TERMINAL_PROMPT=0", "LC_ALL=C"})
	git := func(args ...string) (string, error) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "gc.auto=0", "-c", "core.autocrlf=false"}, args...)...)
		cmd.Dir = into
		cmd.Env = env
		cmd.Stderr = &stderr
		cmd.WaitDelay = time.Second
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("git: %w: %s", err, clip(strings.TrimSpace(stderr.String()), maxDetailBytes))
		}
		return strings.TrimSpace(string(out)), err
	}
	commit, err = fetchCommit(ctx, root, clone, git)
	if err != nil {
		return "", err
	}
	if _, err := git("--work-tree="+into, "read-tree", "--reset", "-u", commit); err != nil {
		return "", err
	}
	// Git leaves a submodule as an empty folder. The engine would take that for a
	// module with no resources, and plan to destroy those that it has.
	folders, err := git("ls-tree", "-r", "-d", "-z", "--full-tree", commit)
	for entry := range strings.SplitSeq(folders, "\x00") {
		if mode, path, _ := strings.Cut(entry, "\t"); err == nil && strings.HasPrefix(mode, "160000 ") {
			err = os.Remove(filepath.Join(into, filepath.FromSlash(path)))
		}
	}
	return commit, err
}

// fetchCommit returns the commit of a root's ref, and fetches it if the clone lacks it.
func fetchCommit(ctx context.Context, root Root, clone string, git func(...string) (string, error)) (string, error) {
	// A commit gets a ref of its own once all its objects have arrived.
	const fetched = "refs/fetched/"
	if commitHash.MatchString(root.Ref) {
		if commit, err := git("rev-parse", "--verify", "--quiet", fetched+root.Ref); err == nil {
			return commit, nil
		}
	}
	lock := flock.New(clone + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return "", err
	}
	if _, err := git("init", "--bare", "--quiet"); err != nil {
		return "", err
	}
	if _, err := git("fetch", "--quiet", "--no-tags", "--", root.Git, root.Ref); err != nil {
		if text := err.Error(); strings.Contains(text, "couldn't find remote ref") || strings.Contains(text, "not our ref") {
			return "", refusal(&diags.InvalidArgumentsError{}, "No such ref", "%s has no branch, tag or full commit hash %q.", root.Git, root.Ref)
		}
		return "", err
	}
	commit, err := git("rev-parse", "--verify", "FETCH_HEAD^{commit}")
	if err == nil {
		_, err = git("update-ref", fetched+commit, commit)
	}
	return commit, err
}
