package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Root is what the manifests say of one folder's root.
type Root struct {
	// Paths are those of the manifests, the nearest last. With none, no manifest speaks of the root.
	Paths []string
	// FromWorkspaces says that its variants are its workspaces, which [Root.Listings] must be given.
	FromWorkspaces bool

	dir      string
	declares func(variable string) bool
	layers   []layer
}

type layer struct {
	Layer
	isDefaults bool
}

// Listing is a root as one of its variants, or as itself if it has none.
type Listing struct {
	Settings
	// After names the variants that are applied first, at any distance.
	After []string
	// Err is a mistake that concerns this variant.
	Err error
}

// Listings gives each variant by its name, or the root itself under the name "".
func (r Root) Listings(workspaces []string) map[string]Listing {
	listings := map[string]Listing{}
	names := r.Declared()
	if r.FromWorkspaces {
		names = workspaces
	}
	for _, name := range names {
		listing := Listing{Settings: r.settingsOf(name)}
		listing.After, listing.Err = r.after(name)
		present, missing := r.defaultFiles(name)
		switch {
		case r.FromWorkspaces:
			listing.Workspace = name
			listing.Err = cmp.Or(listing.Err, checkVariantName(name))
		case present == nil && missing != nil:
			continue
		case missing != nil:
			listing.Err = fmt.Errorf("%s is there, and %s is not. A root has all the files of a default variant, or none", present[0], strings.Join(missing, " and "))
		}
		listings[name] = listing
	}
	if len(listings) == 0 {
		listings[""] = Listing{Settings: r.settingsOf("")}
	}
	return listings
}

// Declared names, in order, the variants that any of the manifests has an entry for. The root need not have them all.
func (r Root) Declared() (names []string) {
	for _, l := range r.layers {
		names = slices.AppendSeq(names, maps.Keys(l.Variants))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// VariantFiles lists the files whose presence decides which variants the root has.
func (r Root) VariantFiles() (paths []string) {
	for _, name := range r.Declared() {
		present, missing := r.defaultFiles(name)
		paths = slices.Concat(paths, present, missing)
	}
	return paths
}

// defaultFiles divides the files of a variant that only the defaults name. Files that roots share
// tell nothing of one root, so those outside its folder count only if the variant has no others.
func (r Root) defaultFiles(variant string) (present, missing []string) {
	var paths []string
	for _, l := range r.layers {
		entry, has := l.Variants[variant]
		if has && !l.isDefaults {
			return nil, nil
		}
		paths = append(paths, entry.Files()...)
	}
	hasOwn := slices.ContainsFunc(paths, filepath.IsLocal)
	for _, path := range paths {
		switch {
		case hasOwn && !filepath.IsLocal(path):
		case files.Exists(files.Resolve(r.dir, path)):
			present = append(present, path)
		default:
			missing = append(missing, path)
		}
	}
	return present, missing
}

// after follows the variants that a variant comes after.
func (r Root) after(variant string) (earlier []string, err error) {
	for name := variant; ; earlier = append(earlier, name) {
		previous := ""
		for _, l := range r.layers {
			previous = *cmp.Or(l.Variants[name].After, &previous)
		}
		switch {
		case previous == "":
			return earlier, nil
		case previous == variant || slices.Contains(earlier, previous):
			return nil, fmt.Errorf(`the variant %q comes "after" itself`, previous)
		case !r.FromWorkspaces && !slices.Contains(r.Declared(), previous):
			return nil, fmt.Errorf(`there is no variant %q for %q to come "after"%s`, previous, name, DidYouMean(previous, r.Declared()))
		}
		name = previous
	}
}

// settingsOf goes from the farthest manifest to the nearest, so that the nearer wins.
func (r Root) settingsOf(variant string) (all Settings) {
	for _, l := range r.layers {
		own := l.with(l.Variants[variant].Settings)
		if l.isDefaults {
			r.dropWhatDoesNotFit(&own)
		}
		all.dropVariables(func(name string) bool { return slices.Contains(own.variables(), name) })
		all = all.with(own)
	}
	return all
}

// dropWhatDoesNotFit takes from the defaults the variables that the root lacks, and its dependency on itself.
func (r Root) dropWhatDoesNotFit(defaults *Settings) {
	isItself := func(path string) bool { return files.Physical(files.Resolve(r.dir, path)) == r.dir }
	defaults.DependsOn = slices.DeleteFunc(defaults.DependsOn, isItself)
	maps.DeleteFunc(defaults.Inputs, func(_ string, input Input) bool { return input.Root != "" && isItself(input.Root) })
	defaults.dropVariables(func(name string) bool { return r.declares != nil && !r.declares(name) })
}

// variables names those that the settings give a value, in any way.
func (s Settings) variables() []string {
	return slices.AppendSeq(slices.AppendSeq(slices.Collect(maps.Keys(s.Vars)), maps.Keys(s.Secrets)), maps.Keys(s.Inputs))
}

func (s Settings) dropVariables(test func(name string) bool) {
	for _, name := range slices.DeleteFunc(s.variables(), func(name string) bool { return !test(name) }) {
		delete(s.Vars, name)
		delete(s.Secrets, name)
		delete(s.Inputs, name)
	}
}

// with adds other settings, which win. The result shares nothing with either.
func (s Settings) with(other Settings) Settings {
	return Settings{
		Workspace:     cmp.Or(other.Workspace, s.Workspace),
		Engine:        cmp.Or(other.Engine, s.Engine),
		State:         cmp.Or(other.State, s.State),
		BackendConfig: slices.Concat(s.BackendConfig, other.BackendConfig),
		VarFiles:      slices.Concat(s.VarFiles, other.VarFiles),
		DependsOn:     slices.Concat(s.DependsOn, other.DependsOn),
		IndependentOf: slices.Concat(s.IndependentOf, other.IndependentOf),
		Env:           merged(s.Env, other.Env),
		Vars:          merged(s.Vars, other.Vars),
		Secrets:       merged(s.Secrets, other.Secrets),
		Inputs:        merged(s.Inputs, other.Inputs),
		Placeholders:  merged(s.Placeholders, other.Placeholders),
	}
}

func merged[V any](common, own map[string]V) map[string]V {
	if len(common)+len(own) == 0 {
		return nil
	}
	all := map[string]V{}
	maps.Copy(all, common)
	maps.Copy(all, own)
	return all
}
