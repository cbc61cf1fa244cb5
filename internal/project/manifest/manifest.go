// Package manifest reads tfrun.json, in which a folder says how its root module is run.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Manifest is what a root's folder may say of it. Other roots are named by their
// paths from that folder.
type Manifest struct {
	Version int `json:"version"`
	Settings
	// Variants lists the folder once for each entry, whose settings add to the others.
	Variants map[string]Settings `json:"variants"`
}

// Settings are those of a folder, or of one of its variants.
type Settings struct {
	Workspace     string                     `json:"workspace"`
	Engine        string                     `json:"engine"`
	BackendConfig []string                   `json:"backend_config"`
	State         string                     `json:"state"`
	VarFiles      []string                   `json:"var_files"`
	Vars          map[string]json.RawMessage `json:"vars"`
	Secrets       map[string]string          `json:"secrets"`
	Inputs        map[string]Input           `json:"inputs"`
	DependsOn     []string                   `json:"depends_on"`
	IndependentOf []string                   `json:"independent_of"`
	Placeholders  map[string]json.RawMessage `json:"placeholders"`
}

var variantName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Input names an output of the root at a path.
type Input struct {
	Root   string `json:"root"`
	Output string `json:"output"`
}

// IsFileName reports whether a file's name is that of a manifest, in any letter case.
func IsFileName(name string) bool {
	return strings.EqualFold(name, "tfrun.json") || strings.EqualFold(name, "tfrun-fleet.json")
}

// Find gives the paths of the files in dir that are named as a manifest.
func Find(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // reading the configuration reports it
	for _, entry := range entries {
		if IsFileName(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Read reads the manifest among the paths that [Find] gave. With none, or with an error, it is empty.
func Read(paths []string) (Manifest, error) {
	if len(paths) == 0 {
		return Manifest{}, nil
	}
	if len(paths) > 1 {
		return Manifest{}, fmt.Errorf("%s is a manifest too. Keep one", filepath.Base(paths[1]))
	}
	text, err := textfile.Read(paths[0])
	if err != nil {
		return Manifest{}, err
	}
	m, err := parse(text)
	if err != nil {
		return Manifest{}, err
	}
	return m, nil
}

func parse(text []byte) (m Manifest, err error) {
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil {
		return m, withLine(text, err)
	}
	if header.Version != 1 {
		return m, errors.New(`this tfrun reads files with "version": 1`)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m); err != nil {
		return m, withLine(text, err)
	}
	if m.Variants != nil && len(m.Variants) == 0 {
		return m, errors.New(`"variants" is empty`)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Variants)) {
		if !variantName.MatchString(name) {
			return m, fmt.Errorf(`the variant %q needs a name of letters, digits, ".", "_" and "-"`, name)
		}
	}
	return m, nil
}

// withLine puts an error of encoding/json in the manifest's own terms.
func withLine(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", line(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(strings.TrimPrefix(mismatch.Field, "Settings."), "the manifest")
		return fmt.Errorf("line %d: %s cannot be a JSON %s", line(mismatch.Offset), field, mismatch.Value)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

// Listings gives the settings of each variant, or those of the folder under the name "".
func (m Manifest) Listings() map[string]Settings {
	if m.Variants == nil {
		return map[string]Settings{"": m.Settings}
	}
	listings := map[string]Settings{}
	for name, own := range m.Variants {
		listings[name] = Settings{
			Workspace:     cmp.Or(own.Workspace, m.Workspace),
			Engine:        cmp.Or(own.Engine, m.Engine),
			State:         cmp.Or(own.State, m.State),
			BackendConfig: slices.Concat(m.BackendConfig, own.BackendConfig),
			VarFiles:      slices.Concat(m.VarFiles, own.VarFiles),
			DependsOn:     slices.Concat(m.DependsOn, own.DependsOn),
			IndependentOf: slices.Concat(m.IndependentOf, own.IndependentOf),
			Vars:          merged(m.Vars, own.Vars),
			Secrets:       merged(m.Secrets, own.Secrets),
			Inputs:        merged(m.Inputs, own.Inputs),
			Placeholders:  merged(m.Placeholders, own.Placeholders),
		}
	}
	return listings
}

func merged[V any](common, own map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, common)
	maps.Copy(all, own)
	return all
}
