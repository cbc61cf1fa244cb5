// Package pins reads and rewrites which engine version a team has pinned for its version
// manager (tfenv, tofuenv, tenv, tfswitch, asdf or mise), and lists the engines
// that those have installed.
package pins

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Pins is what holds for one folder.
type Pins struct {
	// ByEngine holds the pin that wins, by the engine's name.
	ByEngine map[string]engine.Pin
	// Only is the one engine that the nearest folder with any pin names, or "".
	// The user's own settings choose a version, but never the engine.
	Only string
	// InFolder says that Only comes from the folder itself, and not from one above.
	InFolder bool
}

// variables override every file.
var variables = map[string][]string{
	engine.Terraform: {"TFENV_TERRAFORM_VERSION", "MISE_TERRAFORM_VERSION", "ASDF_TERRAFORM_VERSION"},
	engine.OpenTofu:  {"TOFUENV_TOFU_VERSION", "MISE_OPENTOFU_VERSION", "ASDF_OPENTOFU_VERSION"},
}

// Read looks in the environment, then from dir upward, then in the home folder.
// Required holds the root module's required_version, to which a pin may refer.
func Read(bounds files.Bounds, dir string, env environ.Env, required []string) Pins {
	found := Pins{ByEngine: map[string]engine.Pin{}}
	add := func(name string, pin engine.Pin) {
		if _, taken := found.ByEngine[name]; !taken {
			found.ByEngine[name] = pin
		}
	}
	for name, names := range variables {
		for _, variable := range names {
			if text := env.Get(variable); text != "" {
				add(name, parse(variable, text, required))
			}
		}
	}

	folders := []string{dir}
	for above := dir; filepath.Dir(above) != above; above = filepath.Dir(above) {
		folders = append(folders, filepath.Dir(above))
	}
	home := env.Get("HOME")
	if home != "" && !slices.Contains(folders, home) {
		folders = append(folders, home)
	}
	decided := false
	for _, folder := range folders {
		here := readFolder(bounds.IfEntered(folder), folder, required)
		for name, pin := range here {
			add(name, pin)
			if len(here) == 1 && !decided && folder != home {
				found.Only = name
				found.InFolder = folder == dir
			}
		}
		decided = decided || len(here) > 0
	}
	return found
}

func readFolder(bounds files.Bounds, dir string, required []string) map[string]engine.Pin {
	found := map[string]engine.Pin{}
	for _, f := range slices.Backward(Files()) {
		path := filepath.Join(dir, f.Name)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := textfile.ReadWithin(bounds, path)
		var texts map[string]string
		if err == nil {
			texts, err = f.format.read(string(content))
		}
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			// It may pin either engine.
			unreadable := engine.Pin{Source: path, Err: err}
			return map[string]engine.Pin{engine.Terraform: unreadable, engine.OpenTofu: unreadable}
		}
		for name, text := range texts {
			found[cmp.Or(name, f.Only)] = parse(path, text, required)
		}
	}
	return found
}

var (
	// numbered matches a whole version, or the start of one however a manager writes that.
	numbered = regexp.MustCompile(`^(?:prefix:|latest:\^?)?v?(\d+)(?:\\?\.(\d+))?(?:\\?\.(\d+)(-[\w.]+)?)?(?:\\?\.(?:\*|x)?|\$)?$`)
	number   = regexp.MustCompile(`\d+(\.\d+){0,2}`)
)

// parse turns a manager's choice of version into a constraint.
func parse(source, text string, required []string) engine.Pin {
	pin := engine.Pin{Source: source}
	parts := numbered.FindStringSubmatch(text)
	_, notConstraint := version.NewConstraint(text)
	switch {
	case slices.Contains([]string{"latest", "latest-stable", "latest-pre", "latest-allowed", "system"}, text):
	case text == "min-required":
		if first := number.FindString(strings.Join(required, ",")); first != "" {
			pin.Constraint = "= " + first
		}
	case parts != nil && parts[3] != "":
		pin.Constraint = "= " + strings.Join(parts[1:4], ".")
		pin.Pattern = engine.ExactVersion(strings.Join(parts[1:4], ".") + parts[4])
	case parts != nil && parts[2] != "":
		pin.Constraint = fmt.Sprintf("~> %s.%s.0", parts[1], parts[2])
	case parts != nil:
		pin.Constraint = fmt.Sprintf("~> %s.0", parts[1])
	case strings.HasPrefix(text, "latest:"):
		pin.Pattern, pin.Err = regexp.Compile(strings.TrimPrefix(text, "latest:"))
	case notConstraint == nil:
		pin.Constraint = text
	default:
		pin.Err = fmt.Errorf("tfrun cannot tell which version %q is", text)
	}
	return pin
}

// Installed lists the programs of an engine that version managers keep, newest version first.
func Installed(env environ.Env, name string) []string {
	under := func(variable, usual string) string {
		return cmp.Or(env.Get(variable), filepath.Join(env.Get("HOME"), usual))
	}
	own := filepath.Join(cmp.Or(env.Get("TFENV_CONFIG_DIR"), under("TFENV_ROOT", ".tfenv")), "versions")
	if name == engine.OpenTofu {
		own = filepath.Join(under("TOFUENV_ROOT", ".tofuenv"), "versions")
	}
	miseDir := cmp.Or(env.Get("MISE_DATA_DIR"), filepath.Join(under("XDG_DATA_HOME", ".local/share"), "mise"))

	versions := map[string]*version.Version{}
	var programs []string
	for _, dir := range []string{
		own,
		filepath.Join(under("TENV_ROOT", ".tenv"), engine.Title(name)),
		filepath.Join(under("ASDF_DATA_DIR", ".asdf"), "installs", ToolName(name)),
		filepath.Join(miseDir, "installs", ToolName(name)),
	} {
		entries, _ := os.ReadDir(dir) // most managers are not installed
		for _, entry := range entries {
			v, err := version.NewVersion(entry.Name())
			if err != nil || !filepath.IsAbs(dir) {
				continue
			}
			for _, inside := range []string{"", "bin"} {
				program := filepath.Join(dir, entry.Name(), inside, engine.BinaryName(name))
				if _, err := os.Stat(program); err == nil {
					versions[program] = v
					programs = append(programs, program)
				}
			}
		}
	}
	slices.SortStableFunc(programs, func(a, b string) int { return versions[b].Compare(versions[a]) })
	return programs
}
