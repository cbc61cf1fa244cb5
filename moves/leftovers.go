package moves

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// Unpaired is an object that the plan destroys or replaces, and that was not paired.
type Unpaired struct {
	Address    state.Address `json:"address"`
	Candidates []Candidate   `json:"candidates"`
	// More counts the candidates that are not listed.
	More int `json:"more,omitempty"`
}

// leftovers sorts the unpaired objects into those that fit too much, and those that fit nothing for certain.
func (s *search) leftovers() (ambiguous, unmatched []Unpaired) {
	ambiguous, unmatched = []Unpaired{}, []Unpaired{}
	near := s.open.nearMisses(maxNearMisses, func(w *object) bool { return w.change.action == plans.Create })
	undecided := s.undecided()
	// What fits differs in nothing, so the comparison is the same for each twin.
	fitted := map[*object]Candidate{}
	for _, o := range s.open.stored {
		fitting, total := s.open.candidates(o)
		staying := slices.ContainsFunc(fitting, func(w *object) bool { return w.change == o.change })
		if staying || o.change.action == plans.Update {
			continue
		}
		list := &unmatched
		entry := Unpaired{Address: o.address, Candidates: []Candidate{}, More: total - len(fitting)}
		switch {
		case undecided[o]:
			list = &ambiguous
		case s.tied[o] != nil && total == 0:
			list = &ambiguous
			for _, w := range s.tied[o] {
				entry.Candidates = append(entry.Candidates, s.last.compare(o, w))
			}
		case o.change.action != plans.Delete:
			continue
		default:
			// These go first: they share values, where those that fit merely have none to differ in.
			entry.Candidates = s.closest(o, near(o))
		}
		for _, w := range fitting {
			if _, known := fitted[w]; !known {
				fitted[w] = s.last.compare(o, w)
			}
			candidate, withdrawn := s.withdrawn[Move{o.address, w.address}]
			if !withdrawn {
				candidate = fitted[w]
			}
			entry.Candidates = append(entry.Candidates, candidate)
		}
		*list = append(*list, entry)
	}
	for _, list := range [][]Unpaired{ambiguous, unmatched} {
		slices.SortFunc(list, func(a, b Unpaired) int { return a.Address.Compare(b.Address) })
	}
	return ambiguous, unmatched
}

// guesses lists the pairs that the engine would accept only because ignore_changes hides how they differ.
func (s *search) guesses() []Unpaired {
	list := []Unpaired{}
	for _, o := range s.open.stored {
		if w := s.guessed[o]; w != nil {
			list = append(list, Unpaired{Address: o.address, Candidates: []Candidate{s.last.compare(o, w)}})
		}
	}
	return list
}

// closest returns those of the wanted objects that do not fit, and differ in the fewest attributes.
func (s *search) closest(o *object, near []*object) []Candidate {
	best := []Candidate{}
	for _, w := range near {
		if w.fits(o) {
			continue
		}
		c := s.last.compare(o, w)
		switch {
		case len(best) == 0 || len(c.Differs) < len(best[0].Differs):
			best = []Candidate{c}
		case len(c.Differs) == len(best[0].Differs):
			best = append(best, c)
		}
	}
	return best
}

// undecided returns the ambiguous objects, and those that wait on one of them.
func (s *search) undecided() map[*object]bool {
	found := map[*object]bool{}
	ids := identifiers{}
	for before := -1; len(found) > before; {
		before = len(found)
		for _, o := range s.open.stored {
			if found[o] {
				continue
			}
			fitting, _ := s.open.candidates(o)
			if s.isAmbiguous(o, fitting) || slices.ContainsFunc(fitting, func(w *object) bool { return len(ids.references(o, w)) > 0 }) {
				found[o] = true
				ids.add(o.change)
			}
		}
	}
	return found
}

// isAmbiguous reports whether an object fits two instances of one block, or a settled one that it did not get. Any
// other fit is only that of a new object, whose arguments are not known yet.
func (s *search) isAmbiguous(o *object, fitting []*object) bool {
	blocks := map[string]bool{}
	for _, w := range fitting {
		if w.change == o.change {
			return false
		}
		_, withdrawn := s.withdrawn[Move{o.address, w.address}]
		if blocks[planjson.BlockOf(w.address)] || !withdrawn && s.waiting(o, w) == 0 {
			return true
		}
		blocks[planjson.BlockOf(w.address)] = true
	}
	return false
}
