package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Reader reads the modules of one root. It reads and parses each file once,
// however often and for whichever engine it is asked. It is not safe for
// concurrent use, but what it returns is never changed afterwards.
type Reader struct {
	// Bounds may be set before the first use.
	Bounds files.Bounds
	root   string
	parsed map[string]parsedFile
}

type parsedFile struct {
	file     *hcl.File // nil if it could not be read
	problems hcl.Diagnostics
}

// NewReader returns a reader for the root module in dir.
func NewReader(dir string) *Reader { return &Reader{root: dir, parsed: map[string]parsedFile{}} }

// Load reads the module in dir. It returns what it could read even with errors.
func Load(dir string, openTofu bool) (*Module, hcl.Diagnostics) {
	return NewReader(dir).Module(".", openTofu)
}

// Parse reads a module from the text of its files, by name, as a saved plan holds them.
func Parse(texts map[string][]byte) *Module {
	m := newModule("")
	for _, override := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(texts)) {
			if isOverride(filepath.Base(name)) != override {
				continue
			}
			if file, _ := textfile.Parse(texts[name], name, strings.HasSuffix(name, ".json")); file != nil {
				m.Files = append(m.Files, file)
				_ = m.decode(file.Body, override, false) // the engine has accepted it
			}
		}
	}
	return m
}

// TreeOfPlan reads the configuration that a saved plan holds. Only Root, Modules and ByCall are set.
func TreeOfPlan(sources []planfile.Source) *Tree {
	texts, dirs := map[string]map[string][]byte{}, map[string]string{}
	for _, source := range sources {
		dir := filepath.Dir(source.Path)
		if texts[dir] == nil {
			texts[dir] = map[string][]byte{}
		}
		texts[dir][source.Path] = source.Text
		dirs[source.Module] = dir
	}
	modules := map[string]*Module{}
	for dir := range texts {
		modules[dir] = Parse(texts[dir])
	}
	tree := &Tree{Root: modules[dirs[""]], Modules: slices.Collect(maps.Values(modules)), ByCall: map[string]*Module{}}
	for call, dir := range dirs {
		tree.ByCall[call] = modules[dir]
	}
	return tree
}

func newModule(dir string) *Module {
	return &Module{
		Dir:          dir,
		Variables:    map[string]*Variable{},
		Requirements: map[string]Requirement{},
		Resources:    map[string]*Resource{},
		Calls:        map[string]*Call{},
	}
}

// Forget makes the reader read the files below dir again, as it must once init has replaced them.
func (r *Reader) Forget(dir string) {
	maps.DeleteFunc(r.parsed, func(name string, _ parsedFile) bool { return files.Within(dir, files.Resolve(r.root, name)) })
}

// Module reads the module in dir, which is relative to the root.
func (r *Reader) Module(dir string, openTofu bool) (*Module, hcl.Diagnostics) {
	m := newModule(files.Resolve(r.root, dir))
	m.Bounds = r.Bounds
	names, err := FileNames(m.Dir, openTofu)
	if err := cmp.Or(r.Bounds.Check(m.Dir), err); err != nil {
		return m, unreadable(err)
	}
	var problems hcl.Diagnostics
	for _, name := range names {
		stem, ext, suffix := split(name)
		if ext == ".tofu" {
			m.HasTofuFiles = true
			m.HasLoneTofuFiles = m.HasLoneTofuFiles || !files.Exists(filepath.Join(m.Dir, stem+".tf"+suffix))
		}
		parsed := r.file(filepath.Join(dir, name))
		problems = append(problems, parsed.problems...)
		if parsed.file != nil {
			m.Files = append(m.Files, parsed.file)
			problems = append(problems, m.decode(parsed.file.Body, isOverride(name), ext == ".tofu")...)
		}
	}
	return m, problems
}

func (r *Reader) file(name string) parsedFile {
	parsed, ok := r.parsed[name]
	if ok {
		return parsed
	}
	src, err := textfile.ReadWithin(r.Bounds, files.Resolve(r.root, name))
	if err != nil {
		parsed.problems = unreadable(err)
	} else {
		parsed.file, parsed.problems = textfile.Parse(src, name, strings.HasSuffix(name, ".json"))
	}
	r.parsed[name] = parsed
	return parsed
}

func unreadable(err error) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot read the configuration", Detail: err.Error()}}
}

// FileNames lists the configuration files that the engine reads in dir, with
// override files last. OpenTofu reads x.tofu in place of x.tf.
func FileNames(dir string, openTofu bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = !entry.IsDir()
	}
	var primary, overrides []string
	for _, entry := range entries {
		name := entry.Name()
		stem, ext, suffix := split(name)
		wanted := ext == ".tofu" && openTofu || ext == ".tf" && (!openTofu || !present[stem+".tofu"+suffix])
		switch {
		case !wanted || entry.IsDir() || strings.HasPrefix(name, "."):
		case isOverride(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...), nil
}

// IsFileName reports whether the name has an ending by which either engine knows a configuration file.
func IsFileName(name string) bool {
	_, ext, _ := split(name)
	return ext == ".tf" || ext == ".tofu"
}

// split takes "a.tf.json" apart into "a", ".tf" and ".json".
func split(name string) (stem, ext, suffix string) {
	if rest, ok := strings.CutSuffix(name, ".json"); ok {
		name, suffix = rest, ".json"
	}
	ext = filepath.Ext(name)
	return strings.TrimSuffix(name, ext), ext, suffix
}

func isOverride(name string) bool {
	stem, _, _ := split(name)
	return stem == "override" || strings.HasSuffix(stem, "_override")
}
