package upgrade

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// ErrConflict is the cause when a file must change and may not: it is in an
// excluded folder, or outside the tree. Nothing has been run or edited.
var ErrConflict = errors.New("a file that must change is excluded or outside the tree")

// rewrite is one file's content before and after. Before is nil for a new file.
type rewrite struct {
	before, after []byte
	edits         []Edit
}

// rewrites is keyed by the files' absolute paths, with links resolved.
type rewrites map[string]rewrite

// editor works out the edits that take some roots to the target, and leave the others working.
type editor struct {
	*estate
	target          command.Engine
	moving, staying []*survey.Folder

	files    rewrites
	problems diags.Diagnostics
}

// planEdits works out the edits, for the roots that moves picks.
func planEdits(e *estate, target command.Engine, moves func(*survey.Folder) bool) (rewrites, diags.Diagnostics) {
	ed := editor{estate: e, target: target, files: rewrites{}}
	for _, root := range e.Roots {
		if moves(root) {
			ed.moving = append(ed.moving, root)
		} else {
			ed.staying = append(ed.staying, root)
		}
	}
	ed.constraints()
	for _, kind := range pins.Files() {
		ed.versionFiles(kind)
	}
	return ed.files, ed.problems
}

func (ed *editor) mayEdit(path string) bool {
	return files.Within(ed.Dir, path) && !ed.IsExcluded(path)
}

// configFiles maps each file that the roots read to the name under which one reads it.
func configFiles(roots []*survey.Folder, openTofu bool) map[string]string {
	found := map[string]string{}
	var dirs []string
	for _, root := range roots {
		dirs = append(dirs, root.Modules...)
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		names, _ := config.FileNames(dir, openTofu)
		for _, name := range names {
			found[files.Physical(filepath.Join(dir, name))] = name
		}
	}
	return found
}

func (ed *editor) constraints() {
	shared := configFiles(ed.staying, false)
	maps.Copy(shared, configFiles(ed.staying, true))
	// A root that stays, and does not parse, may call any module.
	anyModule := slices.ContainsFunc(ed.staying, func(root *survey.Folder) bool {
		return slices.ContainsFunc(root.Modules, func(dir string) bool { return ed.Folders[dir].Unparsable })
	})
	target := version.Must(version.NewVersion(ed.target.Version)).Core()
	names := configFiles(ed.moving, ed.target.Name == engine.OpenTofu)
	for _, path := range slices.Sorted(maps.Keys(names)) {
		src, _ := textfile.ReadRaw(path) // its root fails, with the cause
		in := ed.Folders[filepath.Dir(path)]
		isRoot := in != nil && in.Modules != nil
		widen := shared[path] != "" || anyModule && !isRoot
		after, edits := editConstraints(src, names[path], target, widen)
		switch {
		case edits == nil:
		case ed.mayEdit(path):
			ed.files[path] = rewrite{src, after, edits}
		default:
			why := "it is outside the tree. Upgrade a folder that holds it too"
			if files.Within(ed.Dir, path) {
				why = "it is excluded. Exclude the roots that use it too"
			}
			ed.problems.Fail(errors.Join(ErrConflict, &diags.InvalidConfigError{}), "A constraint must change, and may not",
				fmt.Sprintf("%s line %d has required_version %q, which refuses %s, but %s, or change the constraint to %q.",
					ed.Rel(path), edits[0].Line, edits[0].Old, title(ed.target), why, admit(edits[0].Old, target, true)))
		}
	}
}

// nearest finds the file of that kind that a version manager would use in dir, looking no higher than the tree.
func (ed *editor) nearest(kind pins.File, dir string) (in, path string, src []byte) {
	for ; files.Within(ed.Dir, dir); dir = filepath.Dir(dir) {
		path := files.Physical(filepath.Join(dir, kind.Name))
		if src, err := textfile.ReadRaw(path); err == nil && kind.HasPin(src) {
			return dir, path, src
		}
		if dir == ed.Dir {
			break
		}
	}
	return "", "", nil
}

// versionFiles pins the target in the files of one kind. Where a root that stays needs the file, each root that moves gets its own.
func (ed *editor) versionFiles(kind pins.File) {
	needed := map[string]bool{}
	for _, root := range ed.staying {
		_, path, _ := ed.nearest(kind, root.Dir)
		needed[path] = true
	}
	for _, root := range ed.moving {
		for _, dir := range root.Modules {
			in, path, src := ed.nearest(kind, dir)
			if path == "" || dir != root.Dir && in != dir {
				continue
			}
			free := !needed[path] && ed.mayEdit(path)
			if kind.Only != "" && kind.Only != ed.target.Name {
				// The number would be taken for a version of the other engine, so the target gets a file of its own.
				if !free {
					in = root.Dir
				}
				twin := kind
				twin.Name = kind.Twin
				if _, found, _ := ed.nearest(twin, dir); twin.Name != "" && found == "" && ed.mayCreate(in, twin) {
					ed.create(in, twin)
				}
				continue
			}
			after, edit := kind.Rewrite(src, ed.target.Name, ed.target.Version)
			switch {
			case edit == nil:
			case free:
				ed.files[path] = rewrite{src, after, []Edit{{Line: edit.Line, Old: edit.Old, New: edit.New}}}
			case dir != root.Dir:
			case ed.mayCreate(dir, kind) && !ed.holdsStayingRoot(dir):
				ed.create(dir, kind)
			default:
				ed.problems.Warn("A version file is left as it is",
					fmt.Sprintf("%s chooses the engine for %s, and also for folders that are not being upgraded.", ed.Rel(path), ed.Rel(dir)))
			}
		}
	}
}

// mayCreate reports whether dir lacks a file of that kind, and a new one would be in the tree: its folder may be a link.
func (ed *editor) mayCreate(dir string, kind pins.File) bool {
	path := filepath.Join(dir, kind.Name)
	return !files.Exists(path) && ed.mayEdit(files.Physical(path))
}

func (ed *editor) create(dir string, kind pins.File) {
	text := kind.Create(ed.target.Name, ed.target.Version)
	ed.files[filepath.Join(dir, kind.Name)] = rewrite{after: text, edits: []Edit{{Line: 1, New: ed.target.Version}}}
}

// holdsStayingRoot reports whether a new version file in dir would reach a root that stays.
func (ed *editor) holdsStayingRoot(dir string) bool {
	return slices.ContainsFunc(ed.staying, func(root *survey.Folder) bool { return files.Within(dir, root.Dir) })
}

func (rs rewrites) list(e *estate) []Edit {
	all := []Edit{}
	for path, r := range rs {
		for _, edit := range r.edits {
			edit.File = e.Rel(path)
			all = append(all, edit)
		}
	}
	slices.SortStableFunc(all, func(a, b Edit) int { return strings.Compare(a.File, b.File) })
	return all
}

// check refuses to overwrite what somebody has saved since the files were read.
func (rs rewrites) check() error {
	for path, r := range rs {
		now, err := textfile.ReadRaw(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !bytes.Equal(now, r.before) {
			return fmt.Errorf("%s changed during the rehearsal, so nothing was written; run the upgrade again", path)
		}
	}
	return nil
}

// write puts each file at place(path), whole or not at all, keeping its mode.
func (rs rewrites) write(place func(string) string) error {
	for _, path := range slices.Sorted(maps.Keys(rs)) {
		mode := fs.FileMode(0o644)
		if info, err := os.Stat(path); err == nil {
			mode = info.Mode().Perm()
		}
		err := os.MkdirAll(filepath.Dir(place(path)), 0o755) //nolint:gosec // a new version file's folder, such as .config, is part of the repository
		if err := cmp.Or(err, files.Replace(place(path), rs[path].after, mode)); err != nil {
			return fmt.Errorf("the edits stopped at %s, and those before it in path order are written: %w", place(path), err)
		}
	}
	return nil
}
