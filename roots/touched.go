package roots

import (
	"cmp"
	"context"
	"iter"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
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
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return !manifest.IsFileName(filepath.Base(path)) && r.tree.Manifests.Ignores(path)
	})
	settings := map[string]bool{}
	for _, e := range r.entries {
		for _, path := range r.evaluator.settingsOf(e) {
			settings[filepath.Clean(path)] = true
		}
	}
	c := &reader{changes: newChanges(paths, r.tree, settings), hasLinks: slices.ContainsFunc(paths, isLink), top: repo.top, beyond: map[string]string{}}
	why := r.spread(candidates, func(e *entry) string {
		if !files.Within(repo.top, e.Dir) && e.why != "" {
			return "it is outside the git checkout, so its changes are not known"
		}
		return r.whyTouched(e, c)
	})
	for _, e := range candidates {
		e.why = why[e]
	}
	return r.deletedRoots(ctx, repo, c.changes, places)
}

// spread says why each of the candidates is touched: by itself, or through the roots that it depends on or may read.
func (r *repository) spread(candidates []*entry, touched func(*entry) string) map[*entry]string {
	type follower struct {
		*entry
		why string
	}
	why := map[*entry]string{}
	followers := map[*entry][]follower{}
	var reached []*entry
	for queue := slices.Clone(candidates); len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		if _, met := why[e]; met {
			continue
		}
		if why[e] = touched(e); why[e] != "" {
			reached = append(reached, e)
			continue
		}
		follow := func(other *entry, reason string) {
			followers[other] = append(followers[other], follower{e, reason + other.Name})
			queue = append(queue, other)
		}
		for _, name := range e.Dependencies() {
			follow(r.byName[name], "it depends on ")
		}
		for _, read := range e.unplaced {
			for _, other := range slices.DeleteFunc(slices.Clone(read.candidates), e.isIndependentOf) {
				follow(other, "it may read the state of ")
			}
		}
	}
	for ; len(reached) > 0; reached = reached[1:] {
		for _, next := range followers[reached[0]] {
			if why[next.entry] == "" {
				why[next.entry] = next.why
				reached = append(reached, next.entry)
			}
		}
	}
	return why
}

// settingsOf lists the files of variables and of backend settings that a root is given.
func (ev *evaluator) settingsOf(e *entry) (paths []string) {
	for _, v := range append(e.OwnVars(), ev.query.Vars...) {
		if v.Name == "" {
			paths = append(paths, files.Resolve(e.Dir, v.Path))
		}
	}
	for _, path := range (manifest.Settings{BackendConfig: slices.Concat(e.BackendConfig, ev.query.BackendConfig)}).Files() {
		paths = append(paths, files.Resolve(e.Dir, path))
	}
	return paths
}

// whyTouched names a change that touches the root itself, or gives "".
func (r *repository) whyTouched(e *entry, c *reader) string {
	for path, role := range r.touches(e, c) {
		if path != "" {
			return r.tree.Rel(path) + " changed" + role
		}
	}
	return ""
}

// touches looks in one place after another, the cheapest first. It gives a changed file or "", with what that is to the root.
func (r *repository) touches(e *entry, c *reader) iter.Seq2[string, string] {
	return func(yield func(path, role string) bool) {
		stopped := false
		note := func(path, role string) { stopped = stopped || !yield(path, role) }
		note(first(c.owned[e.Dir], func(path string) bool { return r.isOwnFile(e, path) }), "")
		for _, dir := range e.folder.Modules {
			r.noteModule(r.tree.Folders[dir], dir == e.Dir, c, note)
		}
		for _, path := range r.evaluator.settingsOf(e) {
			note(c.changeAt(path), ", which gives it settings")
		}
		pinFiles := pins.Files()
		for dir := range ancestors(filepath.Join(e.Dir, "any")) {
			note(c.manifests[dir], ", which may give it settings")
			for _, file := range pinFiles {
				if path := filepath.Join(dir, file.Name); c.is[path] {
					note(path, ", which may pin its engine")
				}
			}
		}
		for i := 0; !stopped && len(c.paths) > 0 && i < len(r.evaluator.evaluate(e)); i++ {
			note(c.among(e.Dir, r.readsOf(e, r.evaluator.evaluate(e)[i])))
		}
	}
}

// isOwnFile reports whether a file in a root's folder counts without being named. A provider or a fetched module may read any that is there.
func (r *repository) isOwnFile(e *entry, path string) bool {
	isGivenTo := func(variant *entry) bool {
		return slices.ContainsFunc(r.evaluator.settingsOf(variant), func(given string) bool { return filepath.Clean(given) == path })
	}
	isForAll := filepath.Dir(path) == e.Dir && inputs.IsLoadedByItself(filepath.Base(path))
	isAnothers := !isForAll && !isGivenTo(e) && slices.ContainsFunc(r.byDir[e.Dir], isGivenTo)
	return !isProse(filepath.Base(path)) && !isAnothers
}

// noteModule looks for a change of a folder's configuration.
func (r *repository) noteModule(f *survey.Folder, isRoot bool, c *reader, note func(path, role string)) {
	note(first(c.owned[f.Dir], func(path string) bool { return filepath.Dir(path) == f.Dir && config.IsFileName(path) }), ", in a module that it uses")
	if c.below[f.Dir] == "" {
		note(c.at(f.Dir), ", which holds a module that it uses")
	}
	for _, link := range f.Links() {
		if isRoot && !isProse(filepath.Base(link)) || config.IsFileName(link) {
			note(c.changeAt(link), ", which it links to")
		}
	}
	if f.Unparsable {
		note(first(c.paths, nil), ", and its configuration cannot be read")
	}
	for _, m := range f.Readings {
		for _, name := range sortedKeys(m.Calls) {
			call := m.Calls[name]
			path := filepath.Join(f.Dir, call.Path())
			switch {
			case call.Source == "":
				note(first(c.paths, nil), ", and the source of module "+name+" is computed")
			case call.Local() && !f.CallsDirectly(path):
				note(cmp.Or(c.at(path), c.onTheWay(path)), ", which it calls as a module")
			case filepath.IsAbs(call.Source):
				note(c.changeAt(call.Source), ", in a module that it uses")
			}
		}
	}
}

// readsOf adds to a root's own reads the paths that it may be lent.
func (r *repository) readsOf(e *entry, evaluated *static.Root) static.Reads {
	reads := evaluated.Reads()
	for _, name := range e.Lenders() {
		for _, lender := range r.evaluator.evaluate(r.byName[name]) {
			for _, text := range lender.OutputTexts() {
				reads.Named[text] = true
			}
		}
	}
	return reads
}
