package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Request says which engine a run wants.
type Request struct {
	// Named is a name, NAME@VERSION or a path. It wins over TFRUN_ENGINE.
	Named string
	// Dir and Cwd are those of the run, by which a version manager's shim chooses.
	Dir, Cwd string
	Env      environ.Env
	// Prefer is the name to try first.
	Prefer string
	// NeedsOpenTofu says that the folder has been written for OpenTofu, or used with it.
	NeedsOpenTofu bool
	// Constraints gives the version constraints for an engine that nobody named, and for a download.
	Constraints func(name string) []string
	// OwnConstraints, unless nil, gives those that an engine with [LanguageBlock] heeds.
	OwnConstraints func() []string
	// Pins holds a version manager's choices, by the engine's name. Pinned is the
	// engine that they choose, if they do.
	Pins   map[string]Pin
	Pinned string
	// Managed, unless nil, lists the programs that version managers have installed.
	Managed func(name string) []string
	// Download permits fetching an engine.
	Download *Download
	// Terminal and Site are as in [Engine].
	Terminal bool
	Site     Site
}

// Pin is a version manager's choice of version.
type Pin struct {
	// Source is the file or the variable that has it.
	Source string
	// Constraint is empty for a choice such as "latest".
	Constraint string
	// Pattern, unless nil, must fit the version too, with its prerelease part.
	Pattern *regexp.Regexp
	// Err says why the choice cannot be followed.
	Err error
}

// ExactVersion is the Pattern of a pin that names one version. A constraint cannot tell a release from its candidates.
func ExactVersion(text string) *regexp.Regexp {
	if v, err := version.NewVersion(text); err == nil {
		text = v.String()
	}
	return regexp.MustCompile("^" + regexp.QuoteMeta(text) + "$")
}

func (p Pin) fits(release string) bool { return p.Pattern == nil || p.Pattern.MatchString(release) }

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

// named takes apart what was named. The name is empty for a path, and if nothing was.
func (req Request) named() (text, name, exact string) {
	text = cmp.Or(req.Named, req.Env.Get("TFRUN_ENGINE"))
	name, exact, _ = strings.Cut(strings.ToLower(text), "@")
	name = map[string]string{Terraform: Terraform, OpenTofu: OpenTofu, "opentofu": OpenTofu}[name]
	return text, name, exact
}

// LeavesChoice reports whether the folder has a say: no path or version was named.
func (req Request) LeavesChoice() bool {
	text, name, exact := req.named()
	return text == "" || name != "" && exact == ""
}

// NamesOpenTofu reports whether that engine was named, or a program of its name.
func (req Request) NamesOpenTofu() bool {
	text, name, _ := req.named()
	return name == OpenTofu || strings.HasPrefix(filepath.Base(text), OpenTofu)
}

// Find returns the engine that was named, else one that is installed and meets
// the pins and the constraints, else one that was downloaded, now or earlier.
func Find(ctx context.Context, req Request) (*Engine, error) {
	e, err := req.find(ctx)
	if err == nil && e.Wrapper != nil {
		e.Wrapper = e.observe(ctx, req.call())
	}
	return e, err
}

func (req Request) find(ctx context.Context) (*Engine, error) {
	text, name, exact := req.named()
	switch {
	case text == "":
		return req.search(ctx, req.order(), true)
	case name == "":
		return req.open(ctx, text)
	case exact == "":
		// A name alone takes whatever is installed, but tfrun chooses the version of a download.
		return req.search(ctx, []string{name}, false)
	}
	release, _, _ := strings.Cut(exact, "-")
	wanted := []string{"= " + release}
	if parseConstraints(wanted) == nil {
		return nil, noEngine(fmt.Sprintf("%q is not a version.", exact))
	}
	req.Prefer = name
	req.Constraints = func(string) []string { return wanted }
	req.OwnConstraints = nil
	req.Pins = map[string]Pin{name: {Pattern: ExactVersion(exact)}}
	return req.search(ctx, []string{name}, true)
}

// wanted gives the pin of an engine, and if constrained says so the folder's constraints.
func (req Request) wanted(name string, constrained bool) (all []string) {
	if pin := req.Pins[name].Constraint; pin != "" {
		all = append(all, pin)
	}
	if constrained {
		all = append(all, req.Constraints(name)...)
	}
	return all
}

// search tries the engines in order. Unless it is constrained, one that the user installed need only meet its pin.
func (req Request) search(ctx context.Context, names []string, constrained bool) (*Engine, error) {
	suits := func(e *Engine, constrained bool) bool {
		if !req.Pins[e.Name].fits(e.Version) {
			return false
		}
		// Terraform's constraints are no reason to move a folder to OpenTofu, which no longer heeds them.
		if constrained && len(names) == 1 && req.OwnConstraints != nil && e.Has(LanguageBlock) {
			return e.Meets(req.wanted(e.Name, false)) && e.Meets(req.OwnConstraints())
		}
		return e.Meets(req.wanted(e.Name, constrained))
	}
	var passedOver []string
	for _, name := range names {
		pin := req.Pins[name]
		if pin.Err != nil {
			return nil, noEngine(fmt.Sprintf("The version in %s cannot be followed: %s. Correct it, or give -engine a path or a version.", pin.Source, pin.Err))
		}
		installed := onPath(req.Env, name)
		if req.Managed != nil && (pin.Source != "" || req.Prefer == name) {
			installed = append(installed, req.Managed(name)...)
		}
		for i, path := range slices.Concat(installed, req.downloaded(name)) {
			e, err := req.identify(ctx, path)
			switch {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case errors.Is(err, errNotLaunched):
				return nil, err
			case err != nil:
				passedOver = append(passedOver, fmt.Sprintf("%s (%s)", path, err))
			case suits(e, constrained || i >= len(installed)):
				return e, nil
			default:
				passedOver = append(passedOver, fmt.Sprintf("%s (%s)", path, e))
			}
		}
	}

	detail := fmt.Sprintf("There is no %s on PATH", strings.Join(names, " or "))
	if wanted := req.wanted(names[0], constrained); len(wanted) > 0 {
		detail += fmt.Sprintf(" whose version is %q", strings.Join(wanted, ", "))
	}
	if pattern := req.Pins[names[0]].Pattern; pattern != nil {
		detail += fmt.Sprintf(" that fits %s", pattern)
	}
	detail += "."
	if pin := req.Pins[names[0]]; pin.Source != "" {
		detail += fmt.Sprintf(" It is pinned in %s.", pin.Source)
	}
	if passedOver != nil {
		detail += " Found: " + strings.Join(passedOver, "; ") + "."
	}
	if req.Download == nil {
		return nil, noEngine(detail + " Install one, or name one with -engine or TFRUN_ENGINE.")
	}
	path, err := req.download(ctx, names[0], req.wanted(names[0], true))
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, noEngine(fmt.Sprintf("%s Downloading one failed: %s. Install one, or name one with -engine or TFRUN_ENGINE.", detail, err))
	}
	return req.open(ctx, path)
}

func (req Request) call() Call { return Call{Dir: req.Dir, Cwd: req.Cwd, Env: req.Env} }

func noEngine(detail string) error {
	return diags.Failure(&diags.EngineVersionError{}, "No suitable engine", detail)
}

// open identifies the program that a path or a command name stands for.
func (req Request) open(ctx context.Context, program string) (*Engine, error) {
	path, err := filepath.Abs(program)
	if found := onPath(req.Env, program); filepath.Base(program) == program && found != nil {
		path = found[0]
	}
	var e *Engine
	if err == nil {
		e, err = req.identify(ctx, path)
	}
	if ctx.Err() != nil || errors.Is(err, errNotLaunched) {
		return nil, cmp.Or(ctx.Err(), err)
	} else if err != nil {
		return nil, noEngine(fmt.Sprintf(`Cannot use %q: %s. Name "terraform", "tofu", either with @VERSION, or the path of one.`, program, err))
	}
	return e, nil
}

// order puts first the engine that the folder has been used with, so that having
// both installed never switches a folder from one to the other.
func (req Request) order() []string {
	switch {
	case req.Prefer == Terraform:
		return []string{Terraform, OpenTofu}
	case req.NeedsOpenTofu && req.Prefer == "":
		// Terraform would pass over .tofu files, and plan to destroy what they declare.
		return []string{OpenTofu}
	case req.Prefer == OpenTofu:
		return []string{OpenTofu, Terraform}
	case req.Pinned != "":
		return []string{req.Pinned}
	case req.Pins[Terraform].Source != "":
		return []string{Terraform}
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

// BinaryName is the name of an engine's program on this system.
func BinaryName(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}
