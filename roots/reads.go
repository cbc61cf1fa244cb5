package roots

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// reader finds the changed files among those that roots read.
type reader struct {
	*changes
	// hasLinks says that one of the changed files is a link.
	hasLinks bool
	// top is the checkout's folder.
	top string
	// beyond holds what [reader.through] has found for a file or a folder.
	beyond map[string]string
}

// changeAt finds a change of a path, by its name or by where its links lead.
func (r *reader) changeAt(path string) string {
	return cmp.Or(r.at(filepath.Clean(path)), r.at(files.Physical(path)), r.onTheWay(path))
}

// onTheWay finds a changed link among those that a path leads through.
func (r *reader) onTheWay(path string) string {
	const mostLinks = 40
	for range mostLinks {
		if !r.hasLinks {
			break
		}
		step := path
		for step != filepath.Dir(step) && !isLink(step) {
			step = filepath.Dir(step)
		}
		target, err := os.Readlink(step)
		if err != nil {
			break
		}
		link := filepath.Join(files.Physical(filepath.Dir(step)), filepath.Base(step))
		if r.is[link] {
			return link
		}
		path = files.Resolve(filepath.Dir(step), target)
	}
	return ""
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// among finds a changed file that a root in dir may read, and says how.
func (r *reader) among(dir string, reads static.Reads) (path, how string) {
	for _, pattern := range sortedKeys(reads.Opened) {
		path = cmp.Or(path, r.ofPattern(dir, pattern))
	}
	for _, pattern := range sortedKeys(reads.Given) {
		path = cmp.Or(path, r.ofPattern(dir, pattern), r.ofName(dir, pattern))
	}
	for _, pattern := range sortedKeys(reads.Listed) {
		path = cmp.Or(path, r.ofListing(dir, pattern))
	}
	if path == "" {
		path = r.ofTexts(dir, sortedKeys(reads.Named))
	}
	if path == "" && reads.Anything != "" {
		return first(r.loose, nil), ", and " + reads.Anything
	}
	return path, ", which it may read"
}

// ofPattern is for what is surely a path. An unknown part of it may lead to any folder, so only its end tells.
func (r *reader) ofPattern(dir, pattern string) string {
	last := strings.LastIndex(pattern, static.Unknown)
	if last < 0 {
		return r.changeAt(files.Resolve(dir, filepath.FromSlash(pattern)))
	}
	end := filepath.FromSlash(pattern[strings.LastIndex(pattern, "..")+1:])
	end = end[strings.LastIndex(end, static.Unknown)+1:]
	end = strings.TrimRight(strings.TrimPrefix(end, "."+string(filepath.Separator)), string(filepath.Separator))
	fits := func(path string) bool {
		return strings.HasSuffix(path, end) || strings.Contains(path, end+string(filepath.Separator))
	}
	if isSettings(end) {
		return first(r.paths, fits)
	}
	known := files.Physical(files.Resolve(dir, folderOf(pattern)))
	mayBeIt := func(path string) bool {
		isFarProse := end == "" && folderOf(pattern) != "" && isProse(filepath.Base(path)) && !files.Within(known, path)
		return fits(path) && !isFarProse
	}
	return cmp.Or(first(r.loose, mayBeIt), r.ofLinks(known))
}

// folderOf gives the folder in which a path stops being known, or "".
func folderOf(pattern string) string {
	if i := strings.IndexAny(pattern, "*?[{"+static.Unknown); i >= 0 {
		pattern = pattern[:strings.LastIndexByte(pattern[:i], '/')+1]
	}
	return filepath.FromSlash(pattern)
}

// ofListing is for a pattern of fileset.
func (r *reader) ofListing(dir, pattern string) string {
	if strings.Contains(pattern, static.Unknown) {
		return r.ofPattern(dir, regexp.MustCompile(`[*?\]}]`).ReplaceAllString(pattern, static.Unknown))
	}
	top := files.Resolve(dir, folderOf(pattern))
	rest := pattern[len(folderOf(pattern)):]
	if rest == "" {
		return r.changeAt(top)
	}
	for _, top := range []string{filepath.Clean(top), files.Physical(top)} {
		fits := func(path string) bool {
			name, _ := filepath.Rel(top, path) // both are absolute
			matches, err := doublestar.Match(rest, filepath.ToSlash(name))
			// A link or a submodule may hold what fits.
			return files.Within(path, top) || files.Within(top, path) && (matches || err != nil || files.IsDir(path))
		}
		if r.at(top) != "" && first(r.paths, fits) != "" {
			return first(r.paths, fits)
		}
	}
	return r.ofLinks(top)
}

// ofTexts is for texts that may be a path, or a command with paths in it.
func (r *reader) ofTexts(dir string, texts []string) string {
	entries, _ := os.ReadDir(dir) // the engine reports it
	starts := map[string]bool{".": true, "..": true}
	for _, entry := range entries {
		starts[entry.Name()] = true
	}
	const longestPath = 4096
	for _, text := range texts {
		words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;,&|<>()", r) })
		words = slices.DeleteFunc(words, func(word string) bool { return !strings.Contains(word, "/") })
		for _, word := range append(words, text) {
			word = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(word, "@"), "file://"), "fileb://")
			if start, _, _ := strings.Cut(word, "/"); len(word) > longestPath || !starts[start] && !filepath.IsAbs(word) {
				continue
			}
			if path := r.ofName(dir, word); path != "" {
				return path
			}
		}
	}
	return ""
}

// ofName is for a path that a provider may be given. It may read all that is there, and all that this leads to.
func (r *reader) ofName(dir, name string) string {
	known := folderOf(name)
	path := files.Resolve(dir, known)
	switch {
	case known == "" || filepath.IsAbs(known) && !files.Within(r.top, files.Physical(path)):
		return ""
	case known != filepath.FromSlash(name):
		return r.ofListing(dir, strings.ReplaceAll(name, static.Unknown, "*")+"{,/**}")
	}
	return cmp.Or(r.changeAt(path), r.through(path, true))
}

// ofLinks finds a change in what the links in a folder lead to.
func (r *reader) ofLinks(dir string) string { return r.through(dir, false) }

// upwardPath fits a relative path that leaves its folder.
var upwardPath = regexp.MustCompile(`(?:\.\./)+[\pL\pN_.@+/-]*[\pL\pN_]`)

// through finds a change in what a file or a folder leads to: by links and, with
// mentions, by the relative paths in its files, as a chart or a kustomization has them.
func (r *reader) through(top string, mentions bool) string {
	top = files.Physical(top)
	key := fmt.Sprint(mentions, top)
	if found, met := r.beyond[key]; met || !files.Within(r.top, top) {
		return found
	}
	// A cycle ends here, and what was found within it may then be incomplete.
	r.beyond[key] = ""
	found := ""
	follow := func(path string) { found = cmp.Or(found, r.changeAt(path), r.through(path, mentions)) }
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case found != "":
			return fs.SkipAll
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == engine.DefaultDataDir):
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			follow(path)
		case mentions && entry.Type().IsRegular():
			for _, relative := range pathsIn(path) {
				follow(files.Resolve(filepath.Dir(path), filepath.FromSlash(relative)))
			}
		}
		return nil
	})
	if found != "" {
		maps.DeleteFunc(r.beyond, func(_, other string) bool { return other == "" })
	}
	r.beyond[key] = found
	return found
}

// pathsIn gives the upward paths in a file that a provider may act on.
func pathsIn(path string) []string {
	const largest = 1 << 20
	name := filepath.Base(path)
	info, err := os.Stat(path)
	if err != nil || info.Size() > largest || isProse(name) || isSettings(name) || strings.Contains(name, ".tfstate") || strings.Contains(path, "node_modules") {
		return nil
	}
	text, _ := os.ReadFile(path) // what cannot be read leads nowhere
	return upwardPath.FindAllString(string(text), -1)
}
