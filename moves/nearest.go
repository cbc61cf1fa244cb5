package moves

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/state"
)

// The search tries a pair whose values are not equal when the two are each other's nearest, since the cloud fills in
// values, providers respell them, and ignore_changes lets them drift. The engine's plan then decides.

const (
	// maxConflicts is how many configured values may differ in a pair that is worth a plan.
	maxConflicts = 3
	// maxCompared is how many wanted objects a stored one is compared with.
	maxCompared = 8
)

// distance counts the differences between a stored object and a wanted one, by how much they speak against the pair.
type distance struct {
	// conflicts are values that the configuration wants otherwise. Only a provider can call those equal.
	conflicts int
	// hidden are such values under ignore_changes, which the engine accepts whether or not the pair is right.
	hidden int
	// added are values that the configuration does not give.
	added int
}

func (d distance) compare(other distance) int {
	return cmp.Or(cmp.Compare(d.conflicts, other.conflicts), cmp.Compare(d.hidden, other.hidden), cmp.Compare(d.added, other.added))
}

func (s *snapshot) distance(stored, wanted *object) (d distance) {
	ignored := s.ignored[wanted.block()]
	s.walkDifferences(stored, wanted, func(path state.Path, want any, differs bool) {
		name, _ := path[0].AsString()
		switch {
		case !differs || name == "tags_all" && wanted.tree["tags"] != nil: // AWS repeats the tags there.
		case want == nil && !wanted.exact:
			d.added++
		case ignored.hides(path):
			d.hidden++
		default:
			d.conflicts++
		}
	})
	return d
}

// shareName reports whether the configuration gives the wanted object the name or the identifier that the stored one has.
func shareName(stored, wanted *object) bool {
	nameTag := func(o *object) any {
		tags, _ := o.tree["tags"].(map[string]any)
		return tags["Name"]
	}
	if name, ok := nameTag(wanted).(string); ok && name == nameTag(stored) {
		return true
	}
	arn, _ := stored.tree["arn"].(string)
	for attribute, value := range wanted.tree {
		text, ok := value.(string)
		if !ok || text == "" || text != stored.tree[attribute] {
			continue
		}
		if attribute == "name" || text == stored.tree["id"] || strings.HasSuffix(arn, ":"+text) || strings.HasSuffix(arn, "/"+text) {
			return true
		}
	}
	return false
}

// nearest holds the objects at the least distance from one object.
type nearest struct {
	distance distance
	objects  []*object
}

func (n nearest) with(o *object, d distance) nearest {
	switch {
	case n.objects == nil || d.compare(n.distance) < 0:
		return nearest{d, []*object{o}}
	case d.compare(n.distance) == 0:
		n.objects = append(n.objects, o)
	}
	return n
}

// proposeNearest pairs the objects that are each other's nearest, and notes where only a guess is possible.
func (s *search) proposeNearest() {
	s.tied = map[*object][]*object{}
	s.guessed = map[*object]*object{}
	similar := s.open.nearMisses(maxCompared, func(*object) bool { return true })
	best := map[*object]nearest{}
	for _, o := range s.open.stored {
		for _, w := range similar(o) {
			if _, withdrawn := s.withdrawn[Move{o.address, w.address}]; !withdrawn && s.pairs[o.address] == nil {
				d := s.last.distance(o, w)
				best[o] = best[o].with(w, d)
				best[w] = best[w].with(o, d)
			}
		}
	}
	for _, o := range s.open.stored {
		near := best[o]
		if near.objects == nil || slices.ContainsFunc(near.objects, func(w *object) bool { return w.change == o.change || w.fits(o) }) {
			continue
		}
		w := near.objects[0]
		d := near.distance
		switch {
		case d.conflicts > maxConflicts || d.conflicts > 0 && w.exact || !slices.Contains(best[w].objects, o):
		case len(near.objects) > 1 || len(best[w].objects) > 1:
			if d.conflicts == 0 {
				s.tied[o] = near.objects
				s.noteTwin(o, w)
			}
		case s.isTwin(o, w):
			s.tied[o] = near.objects
		case d.hidden > 0 && !shareName(o, w):
			if d.conflicts == 0 && !s.taken[w.address] {
				s.guessed[o] = w
			}
		case !s.hidesParent(o, w):
			s.add(&pair{to: w.address, stored: o, wanted: w, evidence: nearestValues})
		}
	}
}
