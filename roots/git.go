package roots

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// checkout is a git working tree, and the commit that it is compared with.
type checkout struct {
	top, base string
	env       []string
}

func (c checkout) git(ctx context.Context, input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = c.top
	cmd.Env = c.env
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// openCheckout finds the working tree around dir, and its merge base with ref.
func openCheckout(ctx context.Context, dir, ref string, env []string) (checkout, error) {
	c := checkout{top: dir, env: env}
	refuse := func(summary, format string, args ...any) (checkout, error) {
		if ctx.Err() != nil {
			return c, ctx.Err()
		}
		return c, report.InvalidArguments(summary, format, args...)
	}
	top, err := c.git(ctx, "", "rev-parse", "--show-toplevel")
	if err != nil {
		return refuse("Cannot use -changed-since", "It needs git, and %s to be in a git checkout. The cause: %s.", dir, err)
	}
	c.top = files.Physical(top)
	commit, unknown := c.git(ctx, "", "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if unknown == nil {
		c.base, err = c.git(ctx, "", "merge-base", commit, "HEAD")
		if err == nil {
			return c, nil
		}
	}
	switch shallow, _ := c.git(ctx, "", "rev-parse", "--is-shallow-repository"); {
	case shallow == "true":
		return refuse("The clone is too shallow", "%s is a shallow clone, which lacks %q or its merge base with HEAD. Fetch the whole history: "+
			"`git fetch --unshallow`, or `fetch-depth: 0` in a CI job.", c.top, ref)
	case unknown != nil:
		return refuse("Unknown git ref", "The checkout at %s has no commit named %q. A branch that was only fetched is named as in origin/main.", c.top, ref)
	}
	return refuse("No merge base", "In the checkout at %s, %q and HEAD have no commit in common.", c.top, ref)
}

// paths runs a command that lists files, each ended by a zero byte.
func (c checkout) paths(ctx context.Context, args ...string) ([]string, error) {
	out, err := c.git(ctx, "", args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// changed lists the files and submodules that differ from the base, or that git does not track yet.
func (c checkout) changed(ctx context.Context) ([]string, error) {
	tracked, err := c.paths(ctx, "diff", "--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules=none", c.base, "--")
	if err != nil {
		return nil, err
	}
	untracked, err := c.paths(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	paths := slices.Concat(tracked, untracked)
	for i, path := range paths {
		paths[i] = filepath.Join(c.top, filepath.FromSlash(path))
	}
	return paths, err
}

// extract writes the wanted files of the base below dir, with an index of its own in scratch.
func (c checkout) extract(ctx context.Context, dir, scratch string, wanted func(path string) bool) error {
	c.env = append(slices.Clip(c.env), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))
	if _, err := c.git(ctx, "", "-c", "core.splitIndex=false", "read-tree", c.base); err != nil {
		return err
	}
	paths, err := c.paths(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !wanted(path) })
	_, err = c.git(ctx, strings.Join(paths, "\x00"), "checkout-index", "--prefix="+dir+string(filepath.Separator), "-z", "--stdin")
	return err
}
