// Package manifest reads tfrun.json, in which a folder says how its root module is run, or those below it.
package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Manifest is one file. Its paths start at the folder of the root that it speaks of, but for Ignore.
type Manifest struct {
	Schema  string `json:"$schema"`
	Version int    `json:"version"`
	// Layer is for the root in the manifest's own folder, and Defaults for that and all below it.
	Layer
	Defaults *Layer `json:"defaults"`
	// Ignore has patterns of paths from the manifest's folder.
	Ignore []string `json:"ignore"`
}

// Layer is what one manifest says of a root.
type Layer struct {
	Settings
	// Variants lists the root once for each entry, whose settings add to the others.
	Variants map[string]Variant `json:"variants"`
	// VariantsFrom is [FromWorkspaces], [FromManifests] or empty.
	VariantsFrom string `json:"variants_from"`
}

const (
	// FromWorkspaces gives a root a variant for each workspace that exists.
	FromWorkspaces = "workspaces"
	// FromManifests takes that back for the roots of a nearer manifest.
	FromManifests = "manifests"
)

// Variant is one entry of a layer's.
type Variant struct {
	Settings
	// After names the variant that is applied first. An empty name takes back a farther manifest's.
	After *string `json:"after"`
}

// Settings are those of a root, or of one of its variants.
type Settings struct {
	Workspace     string                     `json:"workspace"`
	Engine        string                     `json:"engine"`
	BackendConfig []string                   `json:"backend_config"`
	State         string                     `json:"state"`
	Env           map[string]string          `json:"env"`
	VarFiles      []string                   `json:"var_files"`
	Vars          map[string]json.RawMessage `json:"vars"`
	Secrets       map[string]string          `json:"secrets"`
	Inputs        map[string]Input           `json:"inputs"`
	DependsOn     []string                   `json:"depends_on"`
	IndependentOf []string                   `json:"independent_of"`
	Placeholders  map[string]json.RawMessage `json:"placeholders"`
}

// Input names an output of the root at a path.
type Input struct {
	Root   string `json:"root"`
	Output string `json:"output"`
}

// Files lists the paths of the variable files and of the backend's.
func (s Settings) Files() []string {
	paths := append([]string{}, s.VarFiles...)
	for _, entry := range s.BackendConfig {
		if entry != "" && !strings.Contains(entry, "=") {
			paths = append(paths, entry)
		}
	}
	return paths
}

// speaksOfOwnRoot is false for a manifest that is only there for the folders below it.
func (m Manifest) speaksOfOwnRoot() bool {
	return m.Defaults == nil && m.Ignore == nil || !reflect.DeepEqual(m.Layer, Layer{})
}

// IsFileName reports whether a file's name is that of a manifest, in any letter case.
func IsFileName(name string) bool {
	return strings.EqualFold(name, "tfrun.json") || strings.EqualFold(name, "tfrun-fleet.json")
}

// Error is a mistake in the manifest at Path.
type Error struct {
	Path string
	Err  error
}

func (e *Error) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// file is a manifest that has been read. With an error, it is empty.
type file struct {
	Manifest
	path string
	err  error
}

// readIn returns nil if the folder has no manifest.
func readIn(bounds files.Bounds, dir string) *file {
	var paths []string
	entries, _ := os.ReadDir(dir) // reading the configuration reports it
	for _, entry := range entries {
		if IsFileName(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	if paths == nil {
		return nil
	}
	var m Manifest
	text, err := textfile.ReadWithin(bounds, paths[0])
	if len(paths) > 1 {
		err = fmt.Errorf("%s is a manifest too. Keep one", filepath.Base(paths[1]))
	}
	if err == nil {
		m, err = parse(text)
	}
	if err != nil {
		return &file{path: paths[0], err: &Error{paths[0], err}}
	}
	return &file{Manifest: m, path: paths[0]}
}
