package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// collector reads the files of a bundle.
type collector struct {
	Request
	// files is keyed by their paths, and entries holds their contents.
	files   map[string]file
	entries map[string][]byte
	leftOut map[string]bool

	count          int
	size, unpacked int64
}

// keep adds a file's content, and fails once a limit is passed.
func (c *collector) keep(f file, content []byte) (file, error) {
	f.Digest = code.Digest(content)
	f.Size = int64(len(content))
	if _, has := c.entries[contentEntry(f.Digest)]; !has {
		c.size += f.Size
	}
	c.entries[contentEntry(f.Digest)] = content
	c.count++
	c.unpacked += f.Size
	return f, checkSize(c.count, c.size, c.unpacked)
}

func (c *collector) read(path string) ([]byte, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil {
		err = checkSize(1, info.Size(), 0)
	}
	if err != nil {
		return nil, nil, err
	}
	content, err := c.Project.Bounds.ReadFile(path)
	return content, info, err
}

func (c *collector) inPackage(name string) bool {
	return files.Within(modulesDir(c.Project.Folder), filepath.Clean(files.Resolve(c.Project.Dir, name)))
}

func modulesDir(folder project.Folder) string { return config.PackagesDir(folder.DataDir()) }

// addConfiguration takes the local modules from the plan, as the engine read them.
func (c *collector) addConfiguration(plan *planfile.File) error {
	sources, err := plan.AllSources()
	for _, source := range sources {
		if _, has := c.files[source.Path]; err == nil && !has && !c.inPackage(source.Path) && !filepath.IsAbs(source.Path) {
			c.files[source.Path], err = c.keep(file{Path: source.Path, Role: configuration}, source.Text)
		}
	}
	return err
}

// addFiles adds those that the configuration reads, and then those that a provider or a program may read.
func (c *collector) addFiles() error {
	found := findFiles(c.Request)
	if found.builtOutside != "" {
		return fmt.Errorf("it has written %s, and a bundle holds only what has a relative path", found.builtOutside)
	}
	for i, name := range slices.Concat(found.read, found.mayBeRead) {
		if _, has := c.files[name]; has || c.inPackage(name) || filepath.IsAbs(name) {
			continue
		}
		if found.access[name] {
			c.leftOut[name] = true
			continue
		}
		if err := c.addFile(name, i < len(found.read)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (c *collector) addFile(name string, isRead bool) error {
	if !staysInside(strings.ReplaceAll(name, "../", "")) || !isRead && isPrivate(name) {
		return nil
	}
	whole := files.Resolve(c.Project.Dir, name)
	if _, notPlan := planfile.ReadWithin(c.Project.Bounds, whole); notPlan == nil {
		return nil
	}
	content, info, err := c.read(whole)
	if errors.Is(err, files.ErrOutside) || !isRead && errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	f := file{Path: name, Executable: info.Mode()&0o100 != 0}
	switch isText := utf8.Valid(content); {
	case !isText && !info.ModTime().Before(c.Began): // a text that changed meanwhile may be somebody's edit
		f.Role = built
	case isRead:
		f.Role = read
	case isText && c.Secrets.Holds(string(content)):
		c.leftOut[name] = true
		return nil
	}
	c.files[name], err = c.keep(f, content)
	return err
}

// isPrivate reports whether a file is of a kind that holds settings or keys, and that no program of the configuration is taken to need.
func isPrivate(name string) bool {
	base := strings.TrimSuffix(path.Base(name), ".json")
	return strings.HasPrefix(base, ".env") || config.IsFileName(name) || slices.Contains([]string{".tfvars", ".tfbackend", ".tfrc", ".terraformrc", ".tofurc", ".netrc"}, path.Ext(base))
}

// readModules reads each fetched package whole.
func (c *collector) readModules() (all []file, err error) {
	dir := modulesDir(c.Project.Folder)
	for _, key := range fetchedKeys(c.Plan) {
		names, err := packageFiles(dir, key)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			content, info, err := c.read(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			f, err := c.keep(file{Path: name, Executable: info.Mode()&0o100 != 0}, content)
			if err != nil {
				return nil, err
			}
			all = append(all, f)
		}
	}
	return all, nil
}

// fetchedKeys names the packages of a plan's modules.
func fetchedKeys(plan *planfile.File) (keys []string) {
	for key, module := range config.ParseManifest(plan.ModuleManifest()) {
		if module.Fetched() && filepath.IsLocal(key) && filepath.Base(key) == key {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// packageFiles lists the files of one package in the folder of modules. It follows the links that stay within the package.
func packageFiles(dir, key string) (names []string, err error) {
	top := files.Physical(filepath.Join(dir, key))
	var visit fs.WalkDirFunc
	visit = func(name string, entry fs.DirEntry, err error) error {
		if err := cmp.Or(err, checkSize(len(names), 0, 0)); err != nil {
			return err
		}
		isToolsOwn := strings.EqualFold(entry.Name(), ".git") || entry.Name() == engine.DefaultDataDir
		if entry.IsDir() && isToolsOwn {
			return fs.SkipDir
		}
		if entry.IsDir() || isToolsOwn {
			return nil
		}
		target := files.Physical(filepath.Join(top, name))
		switch info, err := os.Stat(target); {
		case err != nil || !files.Within(top, target):
		case info.Mode().IsRegular():
			names = append(names, path.Join(key, name))
		case info.IsDir() && strings.Count(name, "/") < deepestLink && !files.Within(target, files.Physical(filepath.Join(top, path.Dir(name)))):
			return fs.WalkDir(os.DirFS(top), name, visit)
		}
		return nil
	}
	return names, fs.WalkDir(os.DirFS(top), ".", visit)
}

// deepestLink ends folders that link to each other.
const deepestLink = 16
