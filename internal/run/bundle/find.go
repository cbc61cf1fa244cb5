package bundle

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/facts"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/zclconf/go-cty/cty"
)

// found is what an apply may need besides the configuration. The paths are from the root module, with slashes.
type found struct {
	read, mayBeRead []string
	// access holds the files of providers and connections. They are credentials, which the apply must bring itself.
	access map[string]bool
	// builtOutside is a file with an absolute path that the plan has written, if there is one.
	builtOutside string
}

func findFiles(r Request) found {
	snapshot := r.Project
	values := r.Plan.Variables()
	variable := func(name string) (cty.Value, bool) {
		var value ctyjson.SimpleJSONValue
		if json.Unmarshal(values[name], &value) != nil {
			return cty.DynamicVal, true
		}
		return value.Value, true
	}
	reads := static.NewLibrary().Root(static.Input{Tree: snapshot.Tree, Workspace: r.Plan.Workspace, Variable: variable}).Reads()
	taken := slices.Concat(slices.Collect(maps.Keys(reads.Opened)), slices.Collect(maps.Keys(reads.Given)))
	named := slices.Collect(maps.Keys(reads.Named))

	f := found{access: map[string]bool{}}
	for _, name := range filesAt(snapshot.Dir, slices.Collect(maps.Keys(reads.Access))) {
		f.access[name] = true
	}
	for _, text := range slices.Concat(taken, named) {
		if !filepath.IsAbs(text) || files.Within(snapshot.Dir, text) || files.Within(snapshot.DataDir(), text) || reads.Access[text] {
			continue
		}
		if info, err := os.Stat(text); err == nil && info.Mode().IsRegular() && !info.ModTime().Before(r.Began) {
			f.builtOutside = text
		}
	}

	isComputed := func(text string) bool { return strings.Contains(text, static.Unknown) }
	computed := slices.DeleteFunc(slices.Clone(taken), func(text string) bool { return !isComputed(text) })
	listed := listedFiles(snapshot.Dir, reads.Listed)
	f.read = slices.Concat(slices.Sorted(maps.Keys(r.Plan.Note.Files)), filesAt(snapshot.Dir, slices.DeleteFunc(taken, isComputed)), listed)
	f.mayBeRead = filesAt(snapshot.Dir, slices.Concat(computed, named))
	dirs := code.Named(snapshot)
	if reads.Anything != "" || len(computed) > 0 || len(facts.Of(snapshot, snapshot.Tree, nil).Programs) > 0 {
		for _, m := range snapshot.Modules {
			if dir, err := filepath.Rel(snapshot.Dir, m.Dir); err == nil && !snapshot.Fetched[m] {
				dirs = append(dirs, dir)
			}
		}
	}
	for _, dir := range dirs {
		f.mayBeRead = append(f.mayBeRead, code.Below(snapshot.Dir, dir)...)
	}
	return f
}

// filesAt lists the files at those of the texts that are paths. A part that is not known may be any name.
func filesAt(root string, texts []string) (names []string) {
	var patterns []string
	for _, text := range texts {
		patterns = append(patterns, strings.ReplaceAll(text, static.Unknown, "*"))
	}
	for _, path := range code.Existing(root, patterns) {
		names = append(names, code.Below(root, path)...)
	}
	return names
}

// listedFiles gives what fileset finds. The engine asks it again during the apply.
func listedFiles(root string, patterns map[string]bool) (names []string) {
	for pattern := range patterns {
		if relative, err := filepath.Rel(root, pattern); err == nil {
			pattern = filepath.ToSlash(relative)
		}
		dir, rest := doublestar.SplitPattern(strings.ReplaceAll(pattern, static.Unknown, "*"))
		if filepath.IsAbs(dir) {
			continue
		}
		matches, _ := doublestar.Glob(os.DirFS(files.Resolve(root, dir)), rest, doublestar.WithFilesOnly(), doublestar.WithNoFollow()) // the engine has accepted it
		for _, match := range matches {
			isEnginesOwn := strings.Contains(match, ".tfstate") || strings.Contains("/"+match, "/"+engine.DefaultDataDir)
			if name := path.Join(dir, match); !isEnginesOwn && !files.IsDir(files.Resolve(root, name)) {
				names = append(names, name)
			}
		}
	}
	return names
}
