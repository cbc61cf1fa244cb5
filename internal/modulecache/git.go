package modulecache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// askTimeout is how long a git server may take to list its references. The engine takes over after that.
const askTimeout = 30 * time.Second

// git runs the program on the run's PATH, as the engine would. It can ask nothing on the terminal.
func git(ctx context.Context, env environ.Env, dir string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/usr/bin/env", append([]string{"git"}, args...)...)
	cmd.Dir = dir
	cmd.Env = env.With("GIT_TERMINAL_PROMPT", "0")
	cmd.SysProcAttr = engine.OwnSession()
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	return string(out), err
}

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// references lists those of a repository.
func (p *placer) references(ctx context.Context, url string) (string, error) {
	return once(p, "references "+url, func() (string, error) {
		// A clone does not use the settings of a repository around it. The first protocol needs one request.
		return git(ctx, p.Env, "/", "-c", "protocol.version=0", "ls-remote", "--", url)
	})
}

// askGit returns the commit that a source means now, or the start of its id. The witness is empty if a branch or
// a tag points at it. Only a download shows that any other is still there, which then holds until one of them moves.
func (p *placer) askGit(ctx context.Context, r remote) (commit, witness string, err error) {
	listing, err := p.references(ctx, r.url)
	if err != nil {
		return "", "", err
	}
	commits := map[string]string{}
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if name == "HEAD" || strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
			commits[strings.TrimSuffix(name, "^{}")] = id // an annotated tag's commit comes after the tag itself
		}
	}
	branch, tag := commits["refs/heads/"+r.ref], commits["refs/tags/"+r.ref]
	switch isID := commitID.MatchString(r.ref); {
	case r.ref == "" && commits["HEAD"] != "":
		return commits["HEAD"], "", nil
	case (branch == "") != (tag == "") && !isID:
		return branch + tag, "", nil
	case !isID || branch+tag != "":
		return "", "", errUnusual
	case slices.Contains(slices.Collect(maps.Values(commits)), r.ref):
		return r.ref, "", nil
	}
	return r.ref, fmt.Sprint(commits), nil
}

// checkClone returns an error unless the clone is of that commit, and has nothing from anywhere else.
func checkClone(ctx context.Context, env environ.Env, dir, commit string) error {
	head, err := git(ctx, env, dir, "--git-dir=.git", "rev-parse", "HEAD")
	if err != nil || !strings.HasPrefix(head, commit) {
		return errors.New("the reference has moved")
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".gitmodules" && entry.Name() != ".gitattributes" {
			return err
		}
		text, err := files.Bounds{files.Physical(dir)}.ReadFile(path)
		if bytes.Contains(text, []byte("submodule")) || bytes.Contains(text, []byte("filter=")) {
			return errUnusual
		}
		return err
	})
}

// userInURL fits the user and the password of a URL for HTTP.
var userInURL = regexp.MustCompile(`(https?://)[^/\s]*@`)

// forgetCredentials takes those of a source out of the clone's record of it.
func forgetCredentials(dir string) error {
	path := filepath.Join(dir, ".git", "config")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, userInURL.ReplaceAll(text, []byte("$1")), 0o600)
}
