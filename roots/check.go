package roots

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/suggest"
)

// check holds a root's manifest to the configurations that it speaks of. What does not parse is left to the engine.
func (r *repository) check(e *entry) {
	variables := declared(e.folder, "variable")
	given := map[string]bool{}
	for _, name := range slices.Concat(sortedKeys(e.Vars), sortedKeys(e.Secrets), sortedKeys(e.Inputs)) {
		if given[name] {
			r.refuse(e, "the variable %q is given twice", name)
		} else if !e.folder.Unparsable && !slices.Contains(variables, name) {
			r.refuse(e, "the root declares no variable %q%s", name, nearest(name, variables))
		}
		given[name] = true
	}
	for _, variable := range sortedKeys(e.Inputs) {
		r.checkOutput(e, r.byName[e.Inputs[variable].Root], e.Inputs[variable].Output)
	}
	for _, name := range sortedKeys(e.Placeholders) {
		r.checkOutput(e, e, name)
	}
	for _, name := range e.DependsOn {
		if !survey.HasConfiguration(r.byName[name].Dir) {
			r.refuse(e, "it depends on %s, which has no configuration", name)
		}
	}
	for _, path := range e.written.Files() {
		if !files.Exists(files.Resolve(e.Dir, path)) && !e.problems.HasErrors() {
			r.refuse(e, "there is no file %q", path)
		}
	}
	for _, other := range r.byDir[e.Dir] {
		if other.Variant != e.Variant && other.Workspace == e.Workspace && slices.Equal(other.BackendConfig, e.BackendConfig) && !e.state.id.Known() {
			r.refuse(e, `it has the same state as %s. Give each a "workspace" or a "backend_config" of its own`, other.Variant)
		}
	}
}

// checkDefaultVariables refuses a default value that no root below its manifest takes. It would be passed over in silence.
func (r *repository) checkDefaultVariables() (problems diags.Diagnostics) {
	below := map[string][]*survey.Folder{}
	for _, folder := range r.tree.Roots {
		for _, path := range r.byDir[folder.Dir][0].manifests.Paths {
			below[filepath.Dir(path)] = append(below[filepath.Dir(path)], folder)
		}
	}
	for _, dir := range sortedKeys(below) {
		path, names := r.tree.Manifests.DefaultVariables(dir)
		for _, name := range names {
			isWholeTree := files.Within(r.tree.Dir, dir) && !r.query.Exact
			if !isWholeTree || slices.ContainsFunc(below[dir], func(f *survey.Folder) bool { return f.Declares(name) }) {
				continue
			}
			var variables []string
			for _, folder := range below[dir] {
				variables = append(variables, declared(folder, "variable")...)
			}
			problems.Fail(&diags.InvalidConfigError{}, "Invalid manifest",
				fmt.Sprintf("%s: no root below it declares the variable %q%s.", r.tree.Rel(path), name, manifest.DidYouMean(name, variables)))
		}
	}
	return problems
}

func (r *repository) checkOutput(e, owner *entry, output string) {
	if outputs := declared(owner.folder, "output"); !owner.folder.Unparsable && !slices.Contains(outputs, output) {
		r.refuse(e, "%s declares no output %q%s", owner.Name, output, nearest(output, outputs))
	}
}

func nearest(name string, names []string) string {
	if meant := suggest.Nearest(name, names); meant != "" {
		return fmt.Sprintf(", but it has %q", meant)
	}
	return ""
}

// declared names a folder's variables or outputs, as either engine reads them.
func declared(folder *survey.Folder, kind string) (names []string) {
	for _, m := range folder.Readings {
		for _, block := range m.Blocks(kind, "name") {
			names = append(names, block.Labels[0])
		}
	}
	return names
}
