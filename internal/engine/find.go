package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/environ"
)

// Request says which engine a run wants.
type Request struct {
	// Named is a name, NAME@VERSION or a path. It wins over TFRUN_ENGINE.
	Named string
	Dir   string
	Env   environ.Env
	// Prefer is the name to try first, where the folder does not say.
	Prefer string
	// Constraints gives the version constraints for an engine that nobody named, and for a download.
	Constraints func(name string) []string
	// Download permits fetching an engine.
	Download *Download
}

// CacheDir is where tfrun keeps what it can make again.
func CacheDir(env environ.Env) string {
	if dir := env.Get("TFRUN_CACHE_DIR"); dir != "" {
		return dir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "tfrun")
}

// Find returns the engine that was named, else one on PATH that meets the
// constraints, else one that was downloaded, now or earlier.
func Find(ctx context.Context, req Request) (*Engine, error) {
	named := cmp.Or(req.Named, req.Env.Get("TFRUN_ENGINE"))
	name, exact, _ := strings.Cut(strings.ToLower(named), "@")
	if name == "opentofu" {
		name = OpenTofu
	}
	names, constraints := req.order(), req.Constraints
	switch {
	case name == Terraform || name == OpenTofu:
		names, constraints = []string{name}, func(string) []string { return nil }
		if exact != "" {
			constraints = func(string) []string { return []string{"= " + exact} }
			if parseConstraints(constraints(name)) == nil {
				return nil, noEngine(fmt.Sprintf("%q is not a version.", exact))
			}
		}
	case named != "":
		return req.open(ctx, named)
	}

	// A name alone takes whatever is on PATH, but tfrun chooses the version of a download.
	ofDownload := req.Constraints
	if exact != "" {
		ofDownload = constraints
	}

	var passedOver []string
	for _, name := range names {
		installed := onPath(req.Env, name)
		for i, path := range slices.Concat(installed, req.downloaded(name)) {
			e, err := identify(ctx, path, req.Dir, req.Env)
			switch {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case err != nil:
				passedOver = append(passedOver, fmt.Sprintf("%s (%s)", path, err))
			case e.Meets(constraints(e.Name)) && (i < len(installed) || e.Meets(ofDownload(e.Name))):
				return e, nil
			default:
				passedOver = append(passedOver, fmt.Sprintf("%s (%s)", path, e))
			}
		}
	}
	detail := fmt.Sprintf("There is no %s on PATH", strings.Join(names, " or "))
	if wanted := constraints(names[0]); len(wanted) > 0 {
		detail += fmt.Sprintf(" whose version is %q", strings.Join(wanted, ", "))
	}
	if detail += "."; passedOver != nil {
		detail += " Found: " + strings.Join(passedOver, "; ") + "."
	}
	if req.Download == nil {
		return nil, noEngine(detail + " Install one, or name one with -engine or TFRUN_ENGINE.")
	}
	path, err := req.download(ctx, names[0], ofDownload)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, noEngine(fmt.Sprintf("%s Downloading one failed: %s. Install one, or name one with -engine or TFRUN_ENGINE.", detail, err))
	}
	return req.open(ctx, path)
}

func noEngine(detail string) error {
	var problems diags.Diagnostics
	problems.Fail(&diags.EngineVersionError{}, "No suitable engine", detail)
	return problems.Err()
}

// open identifies the program that a path or a command name stands for.
func (req Request) open(ctx context.Context, program string) (*Engine, error) {
	path, err := filepath.Abs(program)
	if found := onPath(req.Env, program); filepath.Base(program) == program && found != nil {
		path = found[0]
	}
	var e *Engine
	if err == nil {
		e, err = identify(ctx, path, req.Dir, req.Env)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, noEngine(fmt.Sprintf(`Cannot use %q: %s. Name "terraform", "tofu", either with @VERSION, or the path of one.`, program, err))
	}
	return e, nil
}

// order puts first the engine that the folder has been used with, so that having
// both installed never switches a folder from one to the other.
func (req Request) order() []string {
	lock, _ := os.ReadFile(filepath.Join(req.Dir, config.LockFileName))
	files, _ := config.FileNames(req.Dir, true)
	usesTofu := strings.Contains(string(lock), "registry.opentofu.org/") ||
		slices.ContainsFunc(files, func(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu") })
	switch {
	case req.Prefer == Terraform:
		return []string{Terraform, OpenTofu}
	case usesTofu && req.Prefer == "":
		// Terraform would pass over .tofu files, and plan to destroy what they declare.
		return []string{OpenTofu}
	case req.Prefer == OpenTofu:
		return []string{OpenTofu, Terraform}
	}
	return []string{Terraform, OpenTofu}
}

// onPath lists the programs of that name on the run's PATH. It leaves out this
// program, which may be installed under an engine's name.
func onPath(env environ.Env, name string) (paths []string) {
	var self os.FileInfo
	if path, err := os.Executable(); err == nil {
		self, _ = os.Stat(path)
	}
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		if info, err := os.Stat(path); err == nil && (self == nil || !os.SameFile(info, self)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func binaryName(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}
