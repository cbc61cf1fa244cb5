package roots

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Filter says which roots are selected. The zero value selects them all.
type Filter struct {
	// Dirs keeps the roots in these folders, at any depth. DIR@VARIANT keeps one variant of those.
	Dirs []string
	// Variant keeps the roots of that variant, such as all of staging.
	Variant string
	// Exclude leaves out the roots in these folders. They can still lend their outputs.
	Exclude []string
	// ChangedSince is a git ref. It keeps the roots that the difference from the merge
	// base touches, uncommitted work included, and those that depend on them.
	ChangedSince string
}

// Flags declares -changed-since, -exclude and -variant.
func (f *Filter) Flags() []arguments.Flag {
	return []arguments.Flag{
		{Name: "changed-since", Argument: "REF", Value: flagvalue.String(&f.ChangedSince), Help: "Select only the roots that differ from the merge base with a git ref, and those that depend on them."},
		{Name: "exclude", Argument: "DIR", Value: flagvalue.List(&f.Exclude), Help: "Leave out the roots in this folder. Repeatable."},
		{Name: "variant", Argument: "NAME", Value: flagvalue.String(&f.Variant), Help: "Select only the roots of this variant."},
	}
}

// Query finds the roots under a folder, and selects among them. It runs no engine itself.
type Query struct {
	// Dir is the folder that names and relative paths start from. Empty means the current one.
	Dir string
	Filter
	// Env is for git, and for the TF_ variables that the runs will have. Nil means the process's.
	Env []string
	// Workspace, BackendConfig and Vars are what the runs will have besides their manifests.
	// They help to tell which state a root has or reads. The manifest's workspace wins.
	Workspace     string
	BackendConfig arguments.BackendConfig
	Vars          arguments.Vars
	// Workspaces names those of a root whose manifest takes its variants from them. It may be
	// called for several roots at once. Without it, such a root is refused. See all.WorkspacesOf.
	Workspaces func(context.Context, Root) ([]string, error)
	// Exact takes a folder in Dirs that has configuration as a root, and none below it. It leaves
	// that root's manifest unchecked against the configuration, which may be another commit's.
	Exact bool
}

// Selection is what a query found.
type Selection struct {
	// Roots holds the selected roots and, as ReadOnly, the others that they depend on.
	// Each comes after its dependencies.
	Roots []Root
	// Why says, by name, why each selected root is.
	Why map[string]string
	// Others holds the rest of the roots that were found.
	Others []Root
	// Deleted names the roots that the merge base has, and the working tree does not.
	Deleted []string
	// States identifies the state of each root, by name, if its settings tell.
	States map[string]backend.StateID
	// Unplaced lists the blocks of the selected roots that may read a root which they do not follow.
	Unplaced []Unplaced
	// NoRoots says why a folder of configuration is no root, unless it is plainly a module.
	NoRoots map[string]string
	// Warnings tells of what may be missing from the selection, such as a root that was deleted.
	Warnings diags.Diagnostics

	repository *repository
}

// Select reports every mistake that it can see in the selected roots' manifests, and a cycle.
// With an error, the selection is empty.
func (q Query) Select(ctx context.Context) (Selection, error) {
	q.Env = environ.Or(q.Env)
	dataDir := engine.DataDir(q.Env)
	listed := &workspaceLists{list: q.Workspaces}
	r := newRepository(q, survey.New(cmp.Or(q.Dir, "."), dataDir), func(root Root) ([]string, error) { return listed.of(ctx, root) })
	places, problems := r.places()
	if problems.HasErrors() {
		return Selection{}, problems.Err()
	}
	candidates, problems := r.find(ctx, places)
	if problems.HasErrors() {
		return Selection{}, problems.Err()
	}
	r.link()
	r.owners = r.locateStates()
	r.linkRemoteStates()
	problems.AddError(r.checkOrder(candidates))
	r.traceSecrets()
	selection := Selection{Why: map[string]string{}, States: map[string]backend.StateID{}, NoRoots: r.noRoots(places), repository: r}
	for _, e := range r.entries {
		selection.States[e.Name] = e.state.id
	}
	problems.Add(r.warnOfUnits(places)...)
	problems.Add(r.checkDefaultVariables()...)
	if q.ChangedSince != "" && !problems.HasErrors() {
		var more diags.Diagnostics
		selection.Deleted, more = r.keepChanged(ctx, candidates, places)
		problems.Add(more...)
	}
	selected := slices.DeleteFunc(slices.Clone(candidates), func(e *entry) bool { return e.why == "" })
	for _, e := range selected {
		selection.Why[e.Name] = e.why
		if !q.Exact {
			r.check(e)
		}
	}
	problems.Add(r.checkApart(selected)...)
	selection.Unplaced = r.unplacedIn(selected)
	problems.Add(warnOfUnplaced(selection.Unplaced)...)
	needed := r.withDependencies(selected)
	isNeeded := map[*entry]bool{}
	for _, e := range needed {
		isNeeded[e] = true
		problems.Add(e.problems...)
	}
	// A manifest that cannot be read may hide the dependency that would select its root.
	for _, e := range candidates {
		if !isNeeded[e] && e.problems.HasErrors() {
			problems.Add(e.problems...)
		}
	}
	if problems.HasErrors() {
		return Selection{}, problems.Folded().Err() // many roots may share one manifest
	}
	unsorted := rootsOf(needed)
	for _, i := range NewGraph(unsorted, Forward).sorted() {
		selection.Roots = append(selection.Roots, unsorted[i])
	}
	selection.Others = rootsOf(slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool { return isNeeded[e] }))
	selection.Warnings = problems
	return selection, nil
}

// place is one of the query's Dirs.
type place struct {
	given, dir, variant string
	// exact says that the folder is one root.
	exact bool
}

func (p place) holds(root Root) bool {
	return files.Within(p.dir, root.Dir) && (!p.exact || p.dir == root.Dir) && (p.variant == "" || p.variant == root.Variant)
}

func (r *repository) places() (places []place, problems diags.Diagnostics) {
	if len(r.query.Dirs) == 0 {
		return []place{{given: ".", dir: r.tree.Dir}}, nil
	}
	for _, given := range r.query.Dirs {
		dir, variant, err := locate(r.tree.Dir, given)
		if err != nil {
			problems.Fail(&diags.InvalidArgumentsError{}, "No such folder", err.Error()+".")
		}
		places = append(places, place{given, dir, variant, r.query.Exact && survey.HasConfiguration(dir)})
	}
	return places, problems
}

// find adds the roots, and returns those in the places.
func (r *repository) find(ctx context.Context, places []place) (candidates []*entry, problems diags.Diagnostics) {
	problems = r.tree.Walk(ctx, r.tops(places), r.query.Exclude)
	if problems.HasErrors() {
		return nil, problems
	}
	r.listWorkspacesAhead()
	for _, folder := range r.tree.Roots {
		r.add(folder.Dir)
	}
	for _, p := range places {
		holds := func(e *entry) bool { return p.holds(e.Root) }
		if r.query.Exact && (p.exact || !slices.ContainsFunc(r.entries, holds)) {
			r.add(p.dir)
		}
		if !slices.ContainsFunc(r.entries, holds) && (p.variant != "" || r.query.ChangedSince == "") {
			problems.Fail(&diags.InvalidArgumentsError{}, "No root module found",
				fmt.Sprintf("%q has no root. A folder that another calls as a module, links to or tests with is one only if it has a backend, a state or a manifest.", p.given))
			problems.Add(r.warnOfUnits([]place{p})...)
		}
	}
	for _, e := range r.entries {
		i := slices.IndexFunc(places, func(p place) bool { return p.holds(e.Root) })
		// A root whose manifest cannot be read may have the variant.
		hasVariant := r.query.Variant == "" || r.query.Variant == e.Variant || e.Variant == "" && e.problems.HasErrors()
		if i >= 0 && hasVariant && !r.tree.IsExcluded(e.Dir) {
			e.why = "it is in " + places[i].given
			candidates = append(candidates, e)
		}
	}
	if r.query.Variant != "" && candidates == nil && !problems.HasErrors() {
		var variants []string
		for _, e := range r.entries {
			variants = append(variants, e.Variant)
		}
		others := slices.DeleteFunc(variants, func(name string) bool { return name == "" || name == r.query.Variant })
		problems.Fail(&diags.InvalidArgumentsError{}, "No such variant", fmt.Sprintf("No root here has the variant %q%s.", r.query.Variant, manifest.DidYouMean(r.query.Variant, others)))
	}
	return candidates, problems
}

func (r *repository) isInPlaces(dir string, places []place) bool {
	return !r.tree.IsExcluded(dir) && slices.ContainsFunc(places, func(p place) bool { return files.Within(p.dir, dir) })
}

func (r *repository) noRoots(places []place) map[string]string {
	reasons := map[string]string{}
	for _, folder := range r.tree.Unused {
		if folder.WhyNoRoot != survey.AsModule && r.isInPlaces(folder.Dir, places) {
			reasons[r.tree.Rel(folder.Dir)] = folder.WhyNoRoot
		}
	}
	return reasons
}

// warnOfUnits tells of Terragrunt's units, since a change to one selects nothing.
func (r *repository) warnOfUnits(places []place) (problems diags.Diagnostics) {
	var names []string
	for _, dir := range r.tree.Units {
		if r.byDir[dir] == nil && r.isInPlaces(dir, places) && !r.tree.Manifests.Ignores(dir) {
			names = append(names, r.tree.Rel(dir))
		}
	}
	if names != nil {
		problems.Warn("Terragrunt's units are not run", fmt.Sprintf(
			"There is a %s in %s. tfrun does not read it, so it neither plans those folders nor tells whether a change touches them. Run Terragrunt with TG_TF_PATH=tfrun, or leave them out with -exclude.",
			survey.TerragruntFile, verdicttext.SomeOf(names)))
	}
	return problems
}

// tops gives the folders to walk. For a place in the query's folder that is all of that folder,
// since the rest may call the place's modules, or have the states that it reads.
func (r *repository) tops(places []place) (tops []string) {
	var all []string
	for _, p := range places {
		switch {
		case p.exact && r.query.ChangedSince == "" && r.query.Exclude == nil:
		case files.Within(r.tree.Dir, p.dir):
			all = append(all, r.tree.Dir)
		default:
			all = append(all, p.dir)
		}
	}
	slices.Sort(all)
	for _, dir := range all {
		if !slices.ContainsFunc(tops, func(top string) bool { return files.Within(top, dir) }) {
			tops = append(tops, dir)
		}
	}
	return tops
}

// checkOrder refuses a cycle among the candidates and what they depend on.
func (r *repository) checkOrder(candidates []*entry) error {
	cycle := Cycle(rootsOf(r.withDependencies(candidates)))
	if cycle == nil {
		return nil
	}
	var causes []string
	advice := ""
	for i, name := range cycle[:len(cycle)-1] {
		e := r.byName[name]
		readsNext := func(state RemoteState) bool { return state.Root == cycle[i+1] }
		read := slices.IndexFunc(e.RemoteStates, readsNext)
		if !slices.Contains(e.Dependencies(), cycle[i+1]) {
			causes = append(causes, fmt.Sprintf("%s comes after the variant of %s", name, cycle[i+1]))
			advice = ` To let one root go first, give its variant "after": "" in a tfrun.json of its own.`
			continue
		}
		if read < 0 {
			causes = append(causes, fmt.Sprintf("%s names %s", cmp.Or(r.manifestsOf(e), name), cycle[i+1]))
			continue
		}
		if r.query.Exact { // Roots that are named one by one may read each other's states.
			e.RemoteStates = slices.DeleteFunc(e.RemoteStates, readsNext)
			return r.checkOrder(candidates)
		}
		causes = append(causes, fmt.Sprintf("%s reads the state of %s in terraform_remote_state.%s", name, cycle[i+1], e.RemoteStates[read].Name))
		advice += ` To read a root's state without waiting for it, list it under "independent_of" in tfrun.json.`
	}
	return diags.Failure(&diags.InvalidConfigError{}, "The roots have no order",
		fmt.Sprintf("These roots depend on each other: %s.\n\n%s.%s", strings.Join(cycle, " -> "), strings.Join(causes, ";\n"), advice))
}
