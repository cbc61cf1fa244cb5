package plans

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Changes are compared by their masked edits alone, so no group can tell whether two secrets are equal.

// cluster is the changes of one group.
type cluster struct {
	items []*item
	// beside is the cluster to which this one is an exception, and place is its own in the plan.
	beside *cluster
	place  int
}

// partition keeps the order in which the keys first occur.
func partition(items []*item, key func(*item) string) (parts [][]*item) {
	at := map[string]int{}
	for _, it := range items {
		k := key(it)
		i, met := at[k]
		if !met {
			i = len(parts)
			at[k] = i
			parts = append(parts, nil)
		}
		parts[i] = append(parts[i], it)
	}
	return parts
}

func (e Edit) key() string {
	parts := []string{e.Path, string(e.Kind), strconv.FormatBool(e.Forces), string(e.Before), string(e.After)}
	return strings.Join(append(parts, e.Lines...), "\x00")
}

func keyOf(edits []Edit) string {
	var key strings.Builder
	for _, e := range edits {
		key.WriteString(strconv.Itoa(len(e.Lines)) + e.key() + "\x01")
	}
	return key.String()
}

// family is the same for the changes of one action to the blocks of one type and name, in any module.
func (it *item) family() string {
	return string(it.Action) + " " + it.Type + it.block[max(0, strings.LastIndexByte(it.block, '.')):]
}

// signature is the same for the members of a group. Updates and moves are grouped across types.
func (it *item) signature() string {
	kind := it.Type
	if it.Action == Update && len(it.shared) > 0 || it.Action == NoOp {
		kind = ""
	}
	if it.isOutput() || len(it.own) > 0 {
		kind = it.family()
	}
	var causes []string
	for _, cause := range it.Causes {
		causes = append(causes, cause.key())
	}
	return fmt.Sprint(it.Action, it.Reason, it.CreateBeforeDestroy, it.Importing, it.PreviousAddress != "", it.Deposed != "", kind, causes) + keyOf(it.shared)
}

// divideEdits sorts the edits of a family's changes into shared, own and unknown.
func divideEdits(family []*item) {
	// values counts, for each path, how many changes have each edit of it.
	values := map[string]map[string]int{}
	for _, it := range family {
		for _, e := range it.allEdits() {
			if values[e.Path] == nil {
				values[e.Path] = map[string]int{}
			}
			values[e.Path][e.key()]++
		}
	}
	for _, it := range family {
		for _, e := range it.allEdits() {
			isCaused := len(e.Steps) == 0 || slices.ContainsFunc(it.Causes, func(c Cause) bool { return c.Attribute == e.Steps[0] })
			switch {
			case e.Kind == Unknown:
				e.Before = nil // which is another for each
				if e.Forces || isCaused {
					it.shared = append(it.shared, e)
				} else {
					it.unknown = append(it.unknown, e)
				}
			case len(values[e.Path]) > max(1, len(family)/2):
				it.own = append(it.own, e)
			default:
				it.shared = append(it.shared, e)
			}
		}
	}
}

// clustersOf groups the changes, and orders the groups by risk, each with its exceptions after it.
func clustersOf(items []*item) (clusters []*cluster) {
	for _, family := range partition(items, (*item).family) {
		divideEdits(family)
	}
	for i, alike := range partition(items, (*item).signature) {
		clusters = append(clusters, &cluster{items: alike, place: i})
	}
	findExceptions(clusters)
	slices.SortStableFunc(clusters, func(a, b *cluster) int {
		x, y := cmp.Or(a.beside, a), cmp.Or(b.beside, b)
		return cmp.Or(cmp.Compare(x.items[0].risk(), y.items[0].risk()), cmp.Compare(x.place, y.place), cmp.Compare(len(b.items), len(a.items)))
	})
	return clusters
}

// findExceptions puts a cluster beside a much larger one that has its family, or for updates one of its edits.
func findExceptions(clusters []*cluster) {
	const timesLarger = 3
	largest := map[string]*cluster{}
	for _, c := range slices.SortedStableFunc(slices.Values(clusters), func(a, b *cluster) int { return cmp.Compare(len(b.items), len(a.items)) }) {
		var traits []string
		for _, it := range c.items {
			traits = append(traits, it.family())
		}
		for _, e := range c.items[0].shared {
			if c.items[0].Action == Update && !c.items[0].isOutput() && e.Kind != Unknown && e.Kind != Hidden {
				traits = append(traits, e.key())
			}
		}
		for _, trait := range traits {
			if many := largest[trait]; c.beside == nil && many != nil && len(many.items) >= timesLarger*len(c.items) {
				c.beside = many
			}
		}
		for _, trait := range traits {
			if largest[trait] == nil && c.beside == nil {
				largest[trait] = c
			}
		}
	}
}
