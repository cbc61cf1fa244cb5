package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/tfrun-sdk/tfrun/internal/sys/wildcard"
)

// NoMatchError says that no query matched.
type NoMatchError struct {
	Queries []string
	// Nearest holds up to five things that exist and resemble a query, the closest first. They are addresses, with an
	// attribute path if the instance was found and the attribute was not.
	Nearest []string
}

func (e *NoMatchError) Error() string {
	text := "nothing in the state matches " + strings.Join(e.Queries, " or ")
	if len(e.Nearest) == 0 {
		return text
	}
	return text + "; the nearest are:\n  " + strings.Join(e.Nearest, "\n  ")
}

const maxNearest = 5

type suggestion struct {
	text     string
	distance int
}

func (s *State) noMatch(queries []string, patterns []*pattern) *NoMatchError {
	var all []suggestion
	for _, p := range patterns {
		if roots := p.roots(s); len(roots) > 0 {
			all = append(all, nearAttributes(roots[0], p.path)...)
		} else {
			all = append(all, s.nearAddresses(p, func(*Instance) bool { return true })...)
		}
	}
	return &NoMatchError{Queries: slices.Clone(queries), Nearest: closest(all)}
}

func closest(all []suggestion) []string {
	slices.SortStableFunc(all, func(a, b suggestion) int { return cmp.Compare(a.distance, b.distance) })
	var nearest []string
	for _, s := range all {
		if len(nearest) < maxNearest && !slices.Contains(nearest, s.text) {
			nearest = append(nearest, s.text)
		}
	}
	return nearest
}

// nearAddresses compares module, type and name each by itself, so a resource that moved to another module is near.
func (s *State) nearAddresses(p *pattern, keep func(*Instance) bool) []suggestion {
	var all []suggestion
	if p.output != "" {
		for _, name := range slices.Sorted(maps.Keys(s.Outputs)) {
			all = append(all, suggestion{"output." + name, distance(p.output, name)})
		}
		return all
	}
	var wanted []string
	for _, m := range p.modules {
		wanted = append(wanted, m.glob)
	}
	for _, r := range s.Resources {
		var calls []string
		for _, step := range r.Address.Module.Steps() {
			calls = append(calls, step.Name)
		}
		d := distance(strings.Join(wanted, "."), strings.Join(calls, "."))
		if !p.wholeModule {
			d = min(d, 4) + distance(p.typeGlob, r.Address.Type) + distance(p.resource.glob, r.Address.Name)
		}
		for _, inst := range r.Instances[:min(len(r.Instances), maxNearest)] {
			if inst.Deposed == "" && keep(inst) {
				all = append(all, suggestion{inst.Address.String(), d})
			}
		}
	}
	return all
}

// nearAttributes lists what lies at the last step of the path that exists.
func nearAttributes(root Match, steps []selector) []suggestion {
	tree := root.Value.tree()
	for i := len(steps) - 1; i >= 0; i-- {
		wanted, _ := steps[i].key.AsString()
		var all []suggestion
		walk(tree, append(slices.Clone(steps[:i]), selector{anything: true}), nil, func(path Path, _ any) {
			if !root.Value.hides(path[:i]) {
				root.Path = path
				all = append(all, suggestion{root.String(), distance(cmp.Or(wanted, steps[i].glob), path[i].name)})
			}
		})
		if len(all) > 0 {
			return all
		}
	}
	root.Path = nil
	return []suggestion{{text: root.String()}}
}

func distance(pattern, name string) int {
	if strings.Contains(pattern, "*") && wildcard.Match(pattern, name) {
		return 0
	}
	const enough = 100 // The comparison is quadratic.
	return levenshtein.Distance(pattern[:min(len(pattern), enough)], name[:min(len(name), enough)], nil)
}
