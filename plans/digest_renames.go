package plans

import (
	"bytes"
	"strings"
)

// Rename is a deletion and a creation of objects that are alike in all that is known of the new one.
// `tfrun moves` can tell whether a move would save the object.
type Rename struct {
	Root string `json:"root,omitempty"`
	From string `json:"from"`
	To   string `json:"to"`
}

// renamesIn compares each deletion with each shape of creation, which is the list of the paths that have known values.
func renamesIn(items []*item) (renames []Rename) {
	const mostShapes = 20 // of one type, so that the time stays in proportion to the plan
	for _, ofType := range partition(items, func(it *item) string { return it.root + "\x00" + it.Type }) {
		var deleted, created []*item
		for _, it := range ofType {
			if it.Action == Delete && it.Deposed == "" && it.Reason != "" && !it.isOutput() {
				deleted = append(deleted, it)
			} else if it.Action == Create {
				created = append(created, it)
			}
		}
		if deleted == nil {
			continue
		}
		paired := map[*item]bool{}
		shapes := partition(created, func(it *item) string { return strings.Join(knownPaths(it), "\x00") })
		for _, shape := range shapes[:min(len(shapes), mostShapes)] {
			paths := knownPaths(shape[0])
			waiting := map[string][]*item{}
			for _, it := range shape {
				values := valuesAt(it, paths)
				waiting[values] = append(waiting[values], it)
			}
			for _, it := range deleted {
				if values := valuesAt(it, paths); !paired[it] && len(waiting[values]) > 0 {
					renames = append(renames, Rename{Root: it.root, From: it.Address, To: waiting[values][0].Address})
					waiting[values] = waiting[values][1:]
					paired[it] = true
				}
			}
		}
	}
	return renames
}

func knownPaths(created *item) (paths []string) {
	for _, e := range created.allEdits() {
		if e.Kind == Added && !bytes.Contains(e.After, []byte(NotKnown)) {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// valuesAt joins the masked values that a creation or a deletion has at the paths.
func valuesAt(it *item, paths []string) string {
	values := map[string]string{}
	for _, e := range it.allEdits() {
		values[e.Path] = string(e.Before) + string(e.After)
	}
	var text strings.Builder
	for _, path := range paths {
		text.WriteString(values[path] + "\x00")
	}
	return text.String()
}
