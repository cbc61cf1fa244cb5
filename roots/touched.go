package roots

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// keepChanged leaves selected only the candidates that the changes touch, or that depend on
// a root that they touch. It names the roots in the places that have been deleted.
func (r *repository) keepChanged(ctx context.Context, candidates []*entry, places []place) (deleted []string, problems diags.Diagnostics) {
	repo, err := openCheckout(ctx, places[0].dir, r.query.ChangedSince, r.query.Env)
	var paths []string
	if err == nil {
		paths, err = repo.changed(ctx)
	}
	if err != nil {
		problems.AddError(err)
		return nil, problems
	}
	c := newChanges(paths, r.tree)

	involved := r.withDependencies(candidates)
	why := map[string]string{}
	for _, i := range NewGraph(rootsOf(involved), Forward).sorted() {
		e := involved[i]
		why[e.Name] = r.whyTouched(e, c)
		if !files.Within(repo.top, e.Dir) && e.why != "" {
			why[e.Name] = "it is outside the git checkout, so its changes are not known"
		}
		for _, name := range e.Dependencies() {
			if why[e.Name] == "" && why[name] != "" {
				why[e.Name] = "it depends on " + name
			}
		}
	}
	touchesSome := slices.ContainsFunc(involved, func(e *entry) bool { return why[e.Name] != "" })
	for _, e := range candidates {
		e.why = why[e.Name]
		if e.why == "" && e.readsUnknownState && touchesSome {
			e.why = "it reads a state that may be a changed root's"
		}
	}
	return r.deletedRoots(ctx, repo, c, places)
}

// whyTouched names a change that touches the root itself, or gives "".
func (r *repository) whyTouched(e *entry, c *changes) (why string) {
	note := func(path, role string) {
		if path != "" && why == "" {
			why = r.tree.Rel(path) + " changed" + role
		}
	}
	// A link counts for itself and for what it leads to.
	at := func(path string) string {
		path = filepath.Clean(files.Resolve(e.Dir, path))
		return cmp.Or(c.at(path), c.at(files.Physical(path)))
	}
	note(c.owned[e.Dir], "")
	for _, dir := range e.folder.Modules {
		note(c.owned[dir], ", in a module that it uses")
		if c.below[dir] == "" {
			note(c.at(dir), ", which holds a module that it uses")
		}
		entries, _ := os.ReadDir(dir) // the engine reports it
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				note(at(filepath.Join(dir, entry.Name())), ", which it links to")
			}
		}
		if r.tree.Folders[dir].Unparsable {
			note(c.anyFile(), ", and its configuration cannot be read")
		}
	}
	for _, v := range append(e.OwnVars(), r.query.Vars...) {
		if v.Name == "" {
			note(at(v.Path), ", which gives it variables")
		}
	}
	for _, path := range backendFiles(slices.Concat(e.BackendConfig, r.query.BackendConfig)) {
		note(at(path), ", which configures its backend")
	}
	for dir := range ancestors(e.Dir) {
		for _, name := range pins.FileNames() {
			if path := filepath.Join(dir, name); c.is[path] {
				note(path, ", which may pin its engine")
			}
		}
	}
	r.eachModule(e, func(s *scope, x *expressions) {
		paths, complete := pathsRead(s, x)
		for _, path := range paths {
			note(at(path), ", which it may read")
		}
		if !complete {
			note(c.unowned, ", and it reads a file whose path is computed")
		}
		for _, name := range sortedKeys(s.module.Calls) {
			switch call := s.module.Calls[name]; {
			case call.Source == "":
				note(c.anyFile(), ", and the source of module "+name+" is computed")
			case call.Local():
				note(movedModule(s.module, call, c), ", which it calls as a module")
			}
		}
	})
	return why
}

// movedModule finds the change by which a local source leads elsewhere than before, or nowhere.
func movedModule(caller *config.Module, call *config.Call, c *changes) string {
	path := filepath.Join(caller.Dir, call.Path())
	if files.Exists(path) && files.Physical(path) == path {
		return ""
	}
	return c.at(path)
}

// pathsRead lists the files and folders that a module may read, from its root's folder. It is
// not complete if a function reads a file of whose path nothing is known.
func pathsRead(s *scope, x *expressions) (paths []string, complete bool) {
	complete = true
	for _, call := range x.fileCalls {
		path := knownPart(s, call.Args[0])
		complete = complete && path != ""
		if strings.HasSuffix(call.Name, "fileset") && len(call.Args) > 1 && path != "" {
			path = filepath.Join(path, beforeWildcard(knownPart(s, call.Args[1])))
		}
		paths = append(paths, path)
	}
	for _, text := range x.pathLike {
		paths = append(paths, beforeWildcard(knownPart(s, text)))
		paths = append(paths, pathsInCommand(s, text)...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), complete
}

// knownPart gives a path, or the folder in which it stops being known, or "".
func knownPart(s *scope, expr hclsyntax.Expression) string {
	if path, known := asText(s.value(expr)); known {
		return path
	}
	template, ok := expr.(*hclsyntax.TemplateExpr)
	if !ok {
		return ""
	}
	start := ""
	for _, part := range template.Parts {
		text, known := asText(s.value(part))
		if !known {
			break
		}
		start += text
	}
	return start[:strings.LastIndexByte(start, '/')+1]
}

func beforeWildcard(pattern string) string {
	if i := strings.IndexAny(pattern, "*?[{"); i >= 0 {
		return pattern[:strings.LastIndexByte(pattern[:i], '/')+1]
	}
	return pattern
}

// pathsInCommand picks the words of a text that lead out of a folder, as in "sh ../build.sh".
func pathsInCommand(s *scope, template *hclsyntax.TemplateExpr) []string {
	var text strings.Builder
	for _, part := range template.Parts {
		known, _ := asText(s.value(part))
		text.WriteString(cmp.Or(known, "*"))
	}
	var paths []string
	for _, word := range strings.FieldsFunc(text.String(), func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;", r) }) {
		if strings.Contains(word, "../") {
			paths = append(paths, beforeWildcard(word))
		}
	}
	return paths
}
