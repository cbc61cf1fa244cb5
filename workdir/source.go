package workdir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/hclgen"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// tree is a configuration in memory.
type tree struct {
	// files is keyed by paths with slashes, and dir is the root module's.
	files map[string]file
	dir   string
}

type file struct {
	Content    []byte
	Executable bool
}

// maxSize bounds a tree, in bytes.
const maxSize = 256 << 20

func (t tree) hasRootModule() bool {
	for name := range t.files {
		if path.Dir(name) == t.dir && config.IsFileName(name) {
			return true
		}
	}
	return false
}

// write replaces whatever has the name, such as a folder in which a run has left files of its own.
func (f file) write(root *os.Root, name string) error {
	mode := fs.FileMode(0o644)
	if f.Executable {
		mode = 0o755
	}
	if state, _ := command.FindUnsavedState(filepath.Join(root.Name(), name)); state != "" {
		return diags.Failure(&diags.StateNotSavedError{Path: state}, "The folder holds a state", fmt.Sprintf("%s may be its only copy. Push it to the backend, or move it away.", state))
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err == nil && !info.IsDir() {
			_ = root.Remove(dir) // if this fails, so does making the folder
		}
	}
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.RemoveAll(name)); err != nil {
		return err
	}
	return files.Bounds{root.Name()}.Replace(filepath.Join(root.Name(), name), f.Content, mode)
}

// withinLinks resolves the links in a name. It fails for one that leads out of the source.
func withinLinks(source fs.FS, name string) (string, error) {
	const mostLinks = 40
	resolved, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		target, notLink := fs.ReadLink(source, next)
		switch {
		case !fs.ValidPath(next) || path.Base(next) == ".git" || notLink == nil && (filepath.IsAbs(target) || links == mostLinks):
			return "", report.InvalidArguments("A link leads out of the configuration",
				"%s is a symbolic link to something that is not among the configuration's files, and would give them a file of the host's. Put a copy in its place.", name)
		case notLink != nil:
			resolved = next
		default:
			links++
			rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
		}
	}
	return resolved, nil
}

// readFiles reads all but what git, init and a developer's own runs leave in a
// folder. The engine would offer to copy such a state into the backend.
func readFiles(source fs.FS) (map[string]file, error) {
	all := map[string]file{}
	var size int64
	var visit fs.WalkDirFunc
	visit = func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		base := strings.ToLower(path.Base(name))
		leftOver := base == ".git" || base == engine.DefaultDataDir || strings.HasPrefix(base, engine.StateFileName) || strings.HasSuffix(base, engine.ErroredStateName)
		if leftOver && entry.IsDir() {
			return fs.SkipDir
		}
		if leftOver || entry.IsDir() {
			return nil
		}
		if entry.Type() == fs.ModeSymlink {
			target, err := withinLinks(source, name)
			if err != nil {
				return err
			}
			if parent, _ := withinLinks(source, path.Dir(name)); target == "." || strings.HasPrefix(parent+"/", target+"/") {
				return nil // a link to a folder above it has no end
			}
		}
		info, err := fs.Stat(source, name)
		if err != nil {
			return err
		}
		if info.IsDir() { // a link to one
			return fs.WalkDir(source, name, visit)
		}
		if !info.Mode().IsRegular() {
			return nil
		}
		size += max(info.Size(), 1<<10) // so that links cannot multiply empty files without end
		if size > maxSize {
			return report.InvalidArguments("The configuration is too large", "Its files may have %d MiB in all.", maxSize>>20)
		}
		content, err := fs.ReadFile(source, name)
		// An embedded file has lost its mode.
		all[name] = file{Content: content, Executable: info.Mode()&0o100 != 0 || bytes.HasPrefix(content, []byte("#!"))}
		return err
	}
	return all, fs.WalkDir(source, ".", visit)
}

// fetch has the engine download the module's whole package, as it would for a module block.
func fetch(ctx context.Context, host command.Host, module Module) (tree, error) {
	const call = "fetched"
	if strings.HasPrefix(module.Source, ".") {
		return tree{}, report.InvalidArguments("The module is a local folder", "Give it as Folder.Files, with os.DirFS.")
	}
	scratch, err := os.MkdirTemp("", "tfrun-")
	if err != nil {
		return tree{}, err
	}
	defer os.RemoveAll(scratch)
	var caller hclgen.Config
	caller.Module(hclgen.Module{Name: call, Source: module.Source, Version: module.Version})
	if err := caller.Write(filepath.Join(scratch, "main.tf")); err != nil {
		return tree{}, err
	}
	getter := command.Host{Dir: scratch, Env: host.Env, Engine: host.Engine, Download: host.Download, Launch: host.Launch, Registry: host.Registry, RunsDir: host.RunsDir}
	bounds := files.Bounds{files.Physical(scratch)}
	_, getErr := command.Exec{Host: getter, Args: engine.GetArgs()}.Run(ctx)

	// A module that arrived is used even if the engine objects to it as a child, or to what it calls.
	manifest := config.ManifestPath(filepath.Join(scratch, engine.DefaultDataDir))
	text, _ := bounds.ReadFile(manifest)
	installed, arrived := config.ParseManifest(text)[call]
	if !arrived && getErr != nil {
		return tree{}, getErr
	}
	top := filepath.Join(filepath.Dir(manifest), call)
	dir, err := filepath.Rel(top, files.Resolve(scratch, installed.Dir))
	if err != nil || !filepath.IsLocal(dir) || host.Launch != nil && bounds.Check(top) != nil {
		return tree{}, fmt.Errorf("the engine put the module in %q, outside its package", installed.Dir)
	}
	all, err := readFiles(os.DirFS(top))
	return tree{files: all, dir: filepath.ToSlash(dir)}, err
}
