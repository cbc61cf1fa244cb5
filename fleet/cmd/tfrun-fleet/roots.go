package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/fleet"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
)

const manifestName = "tfrun-fleet.json"

// manifest is what a root's folder may say of it. Other roots are named by their
// paths from that folder.
type manifest struct {
	Version       int                        `json:"version"`
	Workspace     string                     `json:"workspace"`
	Engine        string                     `json:"engine"`
	BackendConfig []string                   `json:"backend_config"`
	State         string                     `json:"state"`
	VarFiles      []string                   `json:"var_files"`
	Vars          map[string]json.RawMessage `json:"vars"`
	Secrets       map[string]string          `json:"secrets"`
	Inputs        map[string]fleet.Input     `json:"inputs"`
	DependsOn     []string                   `json:"depends_on"`
}

func readManifest(dir string) (m manifest, err error) {
	path := filepath.Join(dir, manifestName)
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return m, err
	}
	var header struct{ Version int }
	if err = json.Unmarshal(text, &header); err == nil && header.Version != 1 {
		err = errors.New(`this tfrun-fleet reads files with "version": 1`)
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&m)
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// source says where the workers get the folders that a command line names.
type source struct{ git, ref string }

func (s *source) flags(flags *flag.FlagSet) {
	flags.StringVar(&s.git, "git", "", "take the roots from the repository at this `URL`; run at the top of a checkout of it")
	flags.StringVar(&s.ref, "ref", "", "the commit, branch or tag for -git")
}

// locate gives a folder one name and one path, however it was spelled.
func (s source) locate(dir string) (name, path string, err error) {
	resolve := func(dir string) (string, error) {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		return filepath.EvalSymlinks(absolute)
	}
	top, err := resolve(".")
	if err != nil {
		return "", "", err
	}
	if path, err = resolve(dir); err != nil {
		return "", "", fmt.Errorf("%q is not a folder: %w", dir, err)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", "", fmt.Errorf("%q is not a folder", dir)
	}
	relative, err := filepath.Rel(top, path)
	switch {
	case err == nil && filepath.IsLocal(relative) && (relative != "." || s.git != ""):
		return filepath.ToSlash(relative), path, nil
	case s.git != "":
		return "", "", fmt.Errorf("%q is outside the current folder, which under -git must be the top of a checkout", dir)
	}
	return path, path, nil
}

// root reads one folder, and returns the folders of the roots that it depends on.
func (s source) root(dir string) (root fleet.Root, needed []string, err error) {
	name, path, err := s.locate(dir)
	if err != nil {
		return root, nil, err
	}
	m, err := readManifest(path)
	if err != nil {
		return root, nil, err
	}
	root = fleet.Root{
		Name: name, Dir: path, Git: s.git, Ref: s.ref, Workspace: m.Workspace, Engine: m.Engine, BackendConfig: m.BackendConfig,
		State: m.State, VarFiles: m.VarFiles, Vars: m.Vars, Secrets: m.Secrets, Inputs: m.Inputs, DependsOn: m.DependsOn,
	}
	if s.git != "" {
		root.Dir = name
	}
	rename := func(other string) string {
		if !filepath.IsAbs(other) {
			other = filepath.Join(path, other)
		}
		otherName, otherPath, problem := s.locate(other)
		if needed = append(needed, otherPath); problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", filepath.Join(path, manifestName), problem))
		}
		return otherName
	}
	for i, other := range root.DependsOn {
		root.DependsOn[i] = rename(other)
	}
	for _, variable := range slices.Sorted(maps.Keys(root.Inputs)) {
		input := root.Inputs[variable]
		root.Inputs[variable] = fleet.Input{Root: rename(input.Root), Output: input.Output}
	}
	return root, needed, err
}

// roots reads the folders, and as read-only roots all others that they depend on.
func (s source) roots(dirs []string) (roots []fleet.Root, err error) {
	if len(dirs) == 0 {
		return nil, errors.New("name at least one root's folder")
	}
	seen, queue := map[string]bool{}, slices.Clone(dirs)
	for i := 0; i < len(queue); i++ {
		name, _, err := s.locate(queue[i])
		if err != nil {
			return nil, err
		}
		if seen[name] {
			continue
		}
		root, needed, err := s.root(queue[i])
		if err != nil {
			return nil, err
		}
		seen[name], root.ReadOnly = true, i >= len(dirs)
		roots, queue = append(roots, root), append(queue, needed...)
	}
	return roots, nil
}
