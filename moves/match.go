package moves

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

const (
	maxCandidates = 10
	maxNearMisses = 3
	// rare is how many objects can share a fact that still hints at a near miss.
	rare = 50
)

// matching relates stored objects to the wanted ones that they fit.
type matching struct {
	stored, wanted []*object
	// classes holds, for each stored object, the groups of wanted ones that it fits.
	classes map[*object][]*class
}

// class is the wanted objects that have the same facts. Comparing once for all of them keeps twins from taking
// quadratic time.
type class struct {
	wanted []*object
	fits   int
}

func match(stored, wanted []*object) *matching {
	m := &matching{stored: stored, wanted: wanted, classes: map[*object][]*class{}}
	table := factTable{}
	for _, o := range stored {
		table.fill(o, false)
	}
	holders := holdersOfFacts(stored)
	classes := map[string]*class{}
	for _, o := range wanted {
		table.fill(o, true)
		key := fmt.Sprint(o.facts)
		if c := classes[key]; c != nil {
			c.wanted = append(c.wanted, o)
			continue
		}
		c := &class{wanted: []*object{o}}
		classes[key] = c
		rarest := slices.MinFunc(o.facts, func(a, b int32) int { return cmp.Compare(len(holders[a]), len(holders[b])) })
		for _, candidate := range holders[rarest] {
			if o.fits(candidate) {
				c.fits++
				m.classes[candidate] = append(m.classes[candidate], c)
			}
		}
	}
	return m
}

func holdersOfFacts(objects []*object) map[int32][]*object {
	holders := map[int32][]*object{}
	for _, o := range objects {
		for _, fact := range o.facts {
			holders[fact] = append(holders[fact], o)
		}
	}
	return holders
}

// only returns the one wanted object that a stored one fits, provided that no other fits it too.
func (m *matching) only(stored *object) *object {
	if classes := m.classes[stored]; len(classes) == 1 && classes[0].isSingle() {
		return classes[0].wanted[0]
	}
	return nil
}

// surest picks, of several wanted objects that fit, the one with the fewest arguments that wait on other objects.
func (m *matching) surest(stored *object, waiting func(stored, wanted *object) int) *object {
	classes := m.classes[stored]
	if len(classes) < 2 || !slices.ContainsFunc(classes, (*class).isSingle) {
		return nil
	}
	var best *class
	least := math.MaxInt
	for _, c := range classes {
		n := waiting(stored, c.wanted[0])
		switch {
		case n < least:
			best = c
			least = n
		case n == least:
			best = nil
		}
	}
	if best == nil || !best.isSingle() {
		return nil
	}
	return best.wanted[0]
}

func (c *class) isSingle() bool { return c.fits == 1 && len(c.wanted) == 1 }

// candidates returns the first wanted objects that a stored one fits, and how many it fits in all.
func (m *matching) candidates(stored *object) (first []*object, total int) {
	for _, c := range m.classes[stored] {
		total += len(c.wanted)
		first = append(first, c.wanted[:min(len(c.wanted), maxCandidates-len(first))]...)
	}
	return first, total
}

// nearMisses returns a function that finds, among the wanted objects that pick chooses, those that share most with a stored one.
func (m *matching) nearMisses(most int, pick func(*object) bool) func(stored *object) []*object {
	holders := holdersOfFacts(m.wanted)
	return func(stored *object) []*object {
		shared := map[*object]int{}
		for _, fact := range stored.facts {
			if len(holders[fact]) > rare {
				continue
			}
			for _, o := range holders[fact] {
				if pick(o) {
					shared[o]++
				}
			}
		}
		near := slices.SortedFunc(maps.Keys(shared), func(a, b *object) int {
			return cmp.Or(shared[b]-shared[a], a.address.Compare(b.address))
		})
		return near[:min(len(near), most)]
	}
}
