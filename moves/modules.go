package moves

import (
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// moduleMoves says where each module instance has gone, judged by the objects that their values have paired. It lets
// the search propose the rest of a module in one plan, and tell apart objects that are equal but for their module.
type moduleMoves struct {
	// to and from hold the destinations of each module, and the sources of each destination.
	to, from map[state.ModulePath]map[state.ModulePath]bool
	// shuffled holds the modules in which an instance takes another key, so that addresses there prove nothing.
	shuffled map[state.ModulePath]bool
	// disturbed holds the modules that an object leaves, or may be leaving.
	disturbed map[state.ModulePath]bool
}

func (s *search) moduleMoves() moduleMoves {
	type set = map[state.ModulePath]bool
	m := moduleMoves{map[state.ModulePath]set{}, map[state.ModulePath]set{}, set{}, set{}}
	link := func(links map[state.ModulePath]set, a, b state.ModulePath) {
		if links[a] == nil {
			links[a] = set{}
		}
		links[a][b] = true
	}
	for origin, p := range s.pairs {
		if p.evidence == sameModule {
			continue
		}
		m.disturbed[origin.Module] = m.disturbed[origin.Module] || origin.Module != p.to.Module
		for _, module := range enclosing(origin.Module) {
			rest := strings.TrimPrefix(origin.String(), string(module))
			destination, aligned := strings.CutSuffix(p.to.String(), rest)
			if !aligned && strings.Contains(rest, "[") {
				m.shuffled[module] = true
			}
			if !aligned && module == origin.Module {
				destination = string(p.to.Module)
			} else if !aligned {
				continue
			}
			if p.evidence != pinned {
				link(m.to, module, state.ModulePath(destination))
				link(m.from, state.ModulePath(destination), module)
			}
		}
	}
	for _, c := range s.first.changes {
		if c.action == plans.Replace || c.action == plans.Update && isCounted(c.address) {
			m.disturbed[c.address.Module] = true
		}
	}
	return m
}

// enclosing lists a module instance and those around it, from the innermost, without the root.
func enclosing(path state.ModulePath) (modules []state.ModulePath) {
	for steps := path.Steps(); len(steps) > 0; steps = steps[:len(steps)-1] {
		modules = append(modules, state.NewModulePath(steps...))
	}
	return modules
}

// destination gives where a module instance has gone, which may be where it was, or "" if that is not clear.
// byAddress says that its objects may be expected under their old names and keys.
func (m moduleMoves) destination(path state.ModulePath) (to state.ModulePath, byAddress bool) {
	for _, module := range enclosing(path) {
		if len(m.to[module]) == 0 {
			continue
		}
		destination := slices.Collect(maps.Keys(m.to[module]))[0]
		if destination == "" || len(m.to[module]) > 1 || len(m.from[destination]) > 1 || module != path && m.shuffled[module] {
			return "", false
		}
		return destination + path[len(module):], destination != module && !m.shuffled[module]
	}
	if m.disturbed[path] {
		return "", false
	}
	return path, false
}

// proposeByModule pairs an object with the same address in its module's destination, or else with the only equal one there.
func (s *search) proposeByModule() {
	moves := s.moduleMoves()
	wantedAt := map[state.Address]*object{}
	for _, w := range s.open.wanted {
		wantedAt[w.address] = w
	}
	// The objects are copied, since matching numbers their facts anew.
	stored := map[state.ModulePath][]*object{}
	for _, o := range s.open.stored {
		expected := o.address
		module, byAddress := moves.destination(o.address.Module)
		expected.Module = module
		if w := wantedAt[expected]; byAddress && w != nil {
			s.add(&pair{to: expected, stored: o, wanted: w, evidence: sameModule})
		}
		if module != "" && s.pairs[o.address] == nil {
			stored[module] = append(stored[module], o.clone())
		}
	}
	wanted := map[state.ModulePath][]*object{}
	for _, w := range s.open.wanted {
		if !s.taken[w.address] && stored[w.address.Module] != nil {
			wanted[w.address.Module] = append(wanted[w.address.Module], w.clone())
		}
	}
	for module, objects := range stored {
		within := match(objects, wanted[module])
		for _, o := range objects {
			if w := within.only(o); w != nil && s.waiting(o, w) == 0 {
				s.add(&pair{to: w.address, stored: o, wanted: w, evidence: sameModule})
			}
		}
	}
}
