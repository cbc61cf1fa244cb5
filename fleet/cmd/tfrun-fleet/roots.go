package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/fleet"
	"github.com/tfrun-sdk/tfrun/roots"
)

// source says which roots a command line means, and where the workers get them.
type source struct {
	git, ref string
	filter   roots.Filter
}

func (s *source) flags(flags *flag.FlagSet) {
	flags.StringVar(&s.git, "git", "", "take the roots from the repository at this `URL`; run at the top of a checkout of it")
	flags.StringVar(&s.ref, "ref", "", "the commit, branch or tag for -git")
}

func (s *source) filterFlags(flags *flag.FlagSet) {
	for _, f := range s.filter.Flags() {
		flags.Var(f.Value, f.Name, f.Help)
	}
}

// roots selects as `tfrun all` does, except that a folder with configuration stands for itself alone.
// The roots are in the order of the folders, and those that only lend their outputs come last.
func (s source) roots(ctx context.Context, dirs []string) (found []fleet.Root, warnings diags.Diagnostics, err error) {
	if len(dirs) == 0 && s.filter.ChangedSince+s.filter.Variant == "" {
		return nil, nil, errors.New("name at least one root's folder, or give -changed-since or -variant")
	}
	s.filter.Dirs = dirs
	var places []string
	for _, dir := range dirs {
		places = append(places, resolve(dir))
		if s.git != "" && !isWithin(resolve("."), resolve(dir)) {
			return nil, nil, outsideCheckout(dir)
		}
	}
	selection, err := roots.Query{Filter: s.filter, Exact: true, Workspaces: all.WorkspacesOf(command.Host{})}.Select(ctx)
	if err != nil {
		return nil, nil, err
	}
	position := func(root roots.Root) int {
		if root.ReadOnly {
			return len(places)
		}
		if i := slices.Index(places, root.Dir); i >= 0 {
			return i
		}
		return slices.IndexFunc(places, func(place string) bool { return isWithin(place, root.Dir) })
	}
	slices.SortStableFunc(selection.Roots, func(a, b roots.Root) int { return cmp.Compare(position(a), position(b)) })
	names := map[string]string{}
	for _, root := range selection.Roots {
		if s.git != "" && !filepath.IsLocal(root.Folder()) {
			return nil, nil, outsideCheckout(root.Folder())
		}
		names[root.Name] = s.nameOf(root)
	}
	for _, root := range selection.Roots {
		found = append(found, s.forWorkers(root, names))
	}
	return found, selection.Warnings, nil
}

// resolve gives a folder one path, however it was spelled. The query reports one that does not exist.
func resolve(dir string) string {
	absolute, _ := filepath.Abs(dir)
	physical, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(physical, absolute)
}

func isWithin(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func outsideCheckout(dir string) error {
	return fmt.Errorf("%q is outside the current folder, which under -git must be the top of a checkout", dir)
}

// nameOf gives the current folder, and those outside it, their absolute paths as names.
func (s source) nameOf(root roots.Root) string {
	if folder := root.Folder(); s.git == "" && (folder == "." || !filepath.IsLocal(folder)) {
		return root.Dir + root.Name[len(folder):]
	}
	return root.Name
}

func (s source) forWorkers(root roots.Root, names map[string]string) fleet.Root {
	if s.git != "" {
		root.Dir = root.Folder()
	}
	root.Git = s.git
	root.Ref = s.ref
	root.Name = names[root.Name]
	for i, name := range root.DependsOn {
		root.DependsOn[i] = names[name]
	}
	for i, state := range root.RemoteStates {
		root.RemoteStates[i].Root = names[state.Root]
	}
	for variable, input := range root.Inputs {
		root.Inputs[variable] = roots.Input{Root: names[input.Root], Output: input.Output}
	}
	return root
}
